import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.gateway.patterns import Patterns
from agent_tool_router.tools.names import server_prefixes, tool_names

NAMES = st.lists(
    st.text("a_. é-", max_size=4) | st.text("ab_", max_size=2).map(lambda end: "x" * 70 + end),
    unique=True,
    max_size=8,
)


@given(NAMES, NAMES)
def test_names_are_valid_distinct_and_tell_their_server(servers, tools):
    prefixes = server_prefixes(servers)
    offered = [(p, name) for p in prefixes.values() for name in tool_names(p, tools).values()]
    assert len({name for _, name in offered}) == len(servers) * len(tools)
    for prefix, name in offered:
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
        assert name.partition("__")[0] == prefix


@given(NAMES)
def test_the_order_of_a_list_does_not_matter(names):
    assert tool_names("s", names) == tool_names("s", names[::-1])


def test_a_valid_name_is_kept():
    assert server_prefixes(["My Notes", "git"]) == {"My Notes": "My_Notes", "git": "git"}
    assert tool_names("s", ["a.b", "a_b"])["a_b"] == "s__a_b"


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("My_Notes__page_delete", True),
        ("My Notes__page.delete", True),
        ("page.delete", True),
        ("My Notes", True),
        ("*delete*", True),
        ("My*__page*", True),
        ("delete", False),
        ("git", False),
        ("git__page_delete", False),
    ],
)
def test_patterns(pattern, matches):
    patterns = Patterns([pattern], "deny", server_prefixes(["My Notes", "git"]))
    assert patterns.match("My Notes", "page.delete", "My_Notes__page_delete") == matches
    assert patterns.unused() == ([] if matches else [pattern])
