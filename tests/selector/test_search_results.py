"""What the search tool says of the catalog, and what one search brings."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Selector, Tool
from agent_tool_router.files import read_tools_file
from agent_tool_router.selector import SEARCH_TOOL, AnthropicToolSearch, with_search_tool
from agent_tool_router.selector.groups import MOST_TOKENS
from agent_tool_router.selector.search_tool import NO_FIT, found_names, search_description
from agent_tool_router.tools.tokens import text_tokens
from tests.support.agent_messages import anthropic_tool
from tests.support.command_line import TOOLS as SHOP_TOOLS
from tests.support.core_tools import NAMES
from tests.support.deferred_runs import LARGE_CHAT_TOOLS
from tests.support.office import OFFICE


def test_the_description_names_each_server_and_what_it_is_about():
    description = search_description(OFFICE)
    assert all(f" {server}" in description for server in {tool.server for tool in OFFICE})
    assert re.search(r"billing \([^)]*(customer|subscription|invoice)", description)
    assert description == search_description(OFFICE[::-1])


def test_tools_with_no_server_are_described_by_their_topics():
    description = with_search_tool(LARGE_CHAT_TOOLS[:25])[-1]["function"]["description"]
    assert {"weather", "file", "event", "order"} <= set(re.findall(r"\w+", description))


def test_servers_past_the_bound_are_counted():
    tools = [Tool(f"branch{number}office__get_rota") for number in range(900)]
    assert re.search(r" and \d+ more\.$", search_description(tools))


@given(st.lists(st.text(min_size=1, max_size=60).filter(str.strip), max_size=200))
def test_any_names_stay_within_the_bound_and_on_one_line(names):
    description = search_description([{"name": f"{name}__{name}"} for name in names])
    assert text_tokens(description) <= text_tokens(SEARCH_TOOL.description) + MOST_TOKENS + 6
    assert description.startswith(SEARCH_TOOL.description)
    assert "\n" not in description


@pytest.mark.parametrize("wording", ["{}", "select:{}", "I need these to finish the job: {}"])
@pytest.mark.parametrize("joint", [", ", " ", ","])
def test_every_name_that_is_asked_for_is_found(wording, joint):
    result = Selector().answer_search(wording.format(joint.join(NAMES[:7])), LARGE_CHAT_TOOLS)
    assert found_names(result)[:7] == NAMES[:7]
    assert NO_FIT not in result


def test_a_plain_word_is_a_name_only_in_a_list(tools):
    tools = [*tools, Tool("play", "Stage a drama"), Tool("shell", "Run a command")]
    assert Selector().search("play, shell", tools) == tools[-2:]
    assert Selector().search("play shell", tools) == tools[-2:]
    assert Selector().search("play, shell, teleport", tools)[:2] == tools[-2:]
    assert Selector().search("play a piece of music", tools)[0] is tools[NAMES.index("play_song")]


def test_a_search_brings_the_look_up_for_an_id_that_its_tool_requires():
    needs_id = {"type": "object", "required": ["kennel_id"]}
    scrubbers = [
        Tool(f"{verb}_floor", f"{verb} the floor with soap", needs_id)
        for verb in ("scrub", "mop", "wash", "rinse", "clean", "polish")
    ]
    tools = [*scrubbers, Tool("list_kennels"), Tool("delete_kennel"), Tool("list_vets")]
    found = found_names(Selector().answer_search("scrub the floor with soap", tools))
    assert found[0] == "scrub_floor"
    assert "list_kennels" in found
    assert "delete_kennel" not in found


def test_a_search_says_how_many_more_may_fit():
    broad = Selector().answer_search("handle a pallet", LARGE_CHAT_TOOLS)
    assert int(re.search(r"(\d+) more may fit", broad)[1]) >= 3
    assert "more may fit" not in Selector().answer_search("git_commit", LARGE_CHAT_TOOLS)


def test_claude_is_told_when_nothing_fits_and_can_still_load_a_tool_by_name():
    search = AnthropicToolSearch(
        [anthropic_tool(tool.name, tool.description) for tool in read_tools_file(SHOP_TOOLS)]
    )

    def answer(query):
        block = {"type": "tool_use", "id": "1", "name": "find_tools", "input": {"query": query}}
        return search.answer(block)["content"]

    assert answer("dim the bedroom lamp").startswith("Probably no tool fits")
    assert answer("cancel_order") == [{"type": "tool_reference", "tool_name": "cancel_order"}]
