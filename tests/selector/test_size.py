"""By default the size of the offer follows the task, and a catalog may be sent whole."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_tool_router import Router, Selector
from agent_tool_router.selector import with_search_tool
from agent_tool_router.selector.search_tool import result_text
from agent_tool_router.selector.sizing import FEWEST_TOOLS, MOST_TOOLS, list_size
from agent_tool_router.tools import estimate_tokens, read_tool
from tests.support.agent_messages import assistant, called, catalog, chat_tool, names, user
from tests.support.deferred_runs import LARGE_CHAT_TOOLS

PLAIN = "what is the weather forecast for Oslo?"
LONG = (
    "A customer wrote in about a parcel that never came. Find her mail and the order, see where "
    "the shipment is, and refund it if it is lost. Then check what is left in the warehouse, put "
    "a recount on my calendar for Monday, write it all up in a file and tell her in Czech."
)
SEARCHABLE = with_search_tool(LARGE_CHAT_TOOLS)


def wordy(tools):
    """The same tools, with schemas of the length that real servers have."""
    fields = {f"option_{n}": {"type": "string", "maxLength": 100 + n} for n in range(14)}
    schema = {"type": "object", "properties": fields}
    return [tool | {"function": tool["function"] | {"parameters": schema}} for tool in tools]


def test_a_plain_request_gets_a_handful_and_a_long_task_some_tens():
    plain, long = (names(Selector().select(query, SEARCHABLE)) for query in (PLAIN, LONG))
    assert "get_weather" in plain
    assert len(plain) <= 8
    assert {"find_order", "refund_order", "create_event", "write_file"} <= set(long)
    assert 20 < len(long) <= MOST_TOOLS + 1


@pytest.mark.parametrize("query", [PLAIN, LONG])
def test_more_are_offered_when_the_model_cannot_search(query):
    with_search, without = (Selector().select(query, t) for t in (SEARCHABLE, LARGE_CHAT_TOOLS))
    assert len(with_search) - 1 < len(without) < len(LARGE_CHAT_TOOLS)


def test_a_catalog_of_few_tokens_is_sent_whole_without_a_model(tools, monkeypatch):
    monkeypatch.delattr(Router, "from_tools")
    assert Selector().select(PLAIN, with_search_tool(tools)) == tools


def test_a_middling_catalog_is_narrowed_for_a_plain_request_but_not_for_a_long_task():
    tools = wordy(LARGE_CHAT_TOOLS[:60])
    assert len(Selector().select(PLAIN, with_search_tool(tools))) <= 8
    assert Selector().select(LONG, with_search_tool(tools)) == tools


def test_once_a_change_costs_more_than_the_catalog_it_is_sent_whole_for_good():
    tools = wordy(LARGE_CHAT_TOOLS[:60])
    selector, searchable = Selector(), with_search_tool(tools)
    messages = [user(PLAIN), *called("get_weather", "12 C, " * 30_000), assistant("Mild.")]
    assert len(selector.select(messages, searchable)) <= 8
    for text in ("play some jazz music", PLAIN):
        messages.append(user(text))
        assert selector.select(messages, searchable) == tools


def test_more_tools_than_openai_accepts_are_never_sent_whole():
    tiny = [chat_tool(f"t{number}", "") for number in range(129)]
    assert len(Selector().select(LONG, tiny)) < 128


@settings(max_examples=20)
@given(st.sampled_from([PLAIN, LONG, "hi"]), st.integers(1, 24), st.none() | st.integers(30, 900))
def test_a_limit_that_is_given_is_hard(query, max_tools, budget):
    for tools in (catalog(), LARGE_CHAT_TOOLS):
        for limit in (max_tools, None):
            offered = Selector(max_tools=limit, token_budget=budget).select(query, tools)
            assert len(offered) <= (limit or len(tools))
            assert sum(estimate_tokens(read_tool(tool)) for tool in offered) <= (budget or 1e9)


@given(st.lists(st.floats(0, 1), max_size=100), st.floats(0.7, 5))
def test_any_chances_give_a_size_within_bounds(chances, length):
    assert FEWEST_TOOLS <= list_size(chances, length, searchable=True) <= MOST_TOOLS


def test_searches_never_grow_the_list_past_what_openai_accepts():
    every, messages = names(LARGE_CHAT_TOOLS), [user(LONG)]
    for found in (every[25:85], every[85:]):
        messages += called("find_tools", result_text(found))
    offered = names(Selector().select(messages, SEARCHABLE))
    assert len(offered) == 128
    assert {*every[85:], "find_order", "find_tools"} <= set(offered)
