"""A model that lacks a tool searches for it and calls it, through each provider's own SDK."""

import asyncio

import pytest

from agent_tool_router import InputError, Router, Selector
from agent_tool_router.files import read_tools_file
from agent_tool_router.selector import (
    SEARCH_TOOL,
    AnthropicToolSearch,
    OpenAIToolSearch,
    with_search_tool,
)
from agent_tool_router.selector.search_tool import NO_FIT, found_names
from tests.support.agent_messages import (
    anthropic_tool,
    called,
    catalog,
    chat_call,
    chat_tool,
    names,
    responses_tool,
    user,
)
from tests.support.command_line import TOOLS as SHOP_TOOLS
from tests.support.core_tools import NAMES
from tests.support.llm_server import call

WEATHER, MUSIC = "what is the weather forecast for Oslo?", "play a piece of music"
SEARCH = SEARCH_TOOL.name


def openai_client(server):
    return pytest.importorskip("openai").OpenAI(base_url=server.openai_url, api_key="test")


def run_chat(server, offer, answer):
    client, messages = openai_client(server), [user(WEATHER)]
    while True:
        reply = client.chat.completions.create(model="m", messages=messages, tools=offer(messages))
        messages.append(message := reply.choices[0].message)
        if not message.tool_calls:
            return
        for made in message.tool_calls:
            messages.append(
                answer(made) or {"role": "tool", "tool_call_id": made.id, "content": ""}
            )


def run_responses(server, offer, answer):
    client, items = openai_client(server), [user(WEATHER)]
    while True:
        [item] = client.responses.create(model="m", input=items, tools=offer(items)).output
        if item.type == "message":
            return
        done = {"type": "function_call_output", "call_id": item.call_id, "output": "ok"}
        items += [item, answer(item) or done]


def run_anthropic(server, offer, answer):
    sdk = pytest.importorskip("anthropic")
    client, messages = sdk.Anthropic(base_url=server.anthropic_url, api_key="test"), [user(WEATHER)]
    while True:
        [block] = client.messages.create(
            model="m", max_tokens=9, messages=messages, tools=offer(messages)
        ).content
        if block.type == "text":
            return
        done = {"type": "tool_result", "tool_use_id": block.id, "content": "ok"}
        messages += [{"role": "assistant", "content": [block]}, user([answer(block) or done])]


@pytest.mark.parametrize(
    ("form", "run"),
    [(chat_tool, run_chat), (responses_tool, run_responses), (anthropic_tool, run_anthropic)],
)
def test_a_found_tool_is_offered_on_the_next_step(form, run, llm_server):
    tools = with_search_tool(catalog(form))
    assert tools[-1].keys() == tools[0].keys()
    llm_server.script(call(SEARCH, query=MUSIC), call("play_song"), "Done.")
    # Each step has a new selector, as if another process served it.
    run(
        llm_server,
        lambda messages: Selector(max_tools=1).select(messages, tools),
        lambda made: Selector().answer(made, tools),
    )
    first, second, third = (request.tool_names for request in llm_server.requests)
    assert first == ["get_weather", SEARCH]
    assert second[:3] == ["get_weather", SEARCH, "play_song"]
    assert "play_song" in llm_server.requests[1].callable_names
    assert len(second) <= 7
    assert third == second


def test_anthropics_form_declares_all_and_refers_to_what_it_found(llm_server):
    tools = catalog(anthropic_tool)
    search = AnthropicToolSearch(tools, Selector(max_tools=1))
    llm_server.script(call(SEARCH, query=MUSIC), call("play_song"), "Done.")
    run_anthropic(llm_server, search.tools, search.answer)
    first, second, third = llm_server.requests
    assert first.tools == second.tools == third.tools
    assert sorted(first.tool_names) == sorted([SEARCH, *NAMES])
    assert names(t for t in first.tools if not t.get("defer_loading")) == [SEARCH, "get_weather"]
    [result] = second.messages[-1]["content"]
    assert result["tool_use_id"] == second.messages[-2]["content"][0]["id"]
    assert result["content"][0] == {"type": "tool_reference", "tool_name": "play_song"}
    assert tools == catalog(anthropic_tool)


def test_anthropics_form_loads_a_forced_tool_and_the_one_with_the_cache_mark():
    tools = catalog(anthropic_tool)
    tools[-1]["cache_control"] = {"type": "ephemeral"}
    search = AnthropicToolSearch(tools, Selector(max_tools=1))
    declared = asyncio.run(search.atools(WEATHER, {"type": "tool", "name": "play_song"}))
    loaded = [tool for tool in declared if not tool.get("defer_loading")]
    assert names(loaded) == [SEARCH, "get_weather", "play_song", "git_commit"]


def test_openais_form_answers_with_definitions(llm_server):
    tools = catalog(responses_tool)
    search = OpenAIToolSearch(tools, Selector(max_tools=1))
    llm_server.script(call("tool_search", query=MUSIC), call("play_song"), "Done.")
    run_responses(llm_server, search.tools, search.answer)
    first, second, third = llm_server.requests
    assert first.tools == second.tools == third.tools
    assert first.tool_names == ["get_weather", "tool_search"]
    assert first.tools[1]["execution"] == "client"
    made, result = second.messages[-2:]
    assert (result["type"], result["call_id"]) == ("tool_search_output", made["call_id"])
    assert result["tools"][0] == tools[NAMES.index("play_song")] | {"defer_loading": True}


@pytest.mark.parametrize("form", [AnthropicToolSearch, OpenAIToolSearch])
def test_the_native_forms_pass_a_small_catalog_and_fail_open(form, warnings):
    tools = catalog(anthropic_tool)
    assert form(tools[:5]).tools(WEATHER) == tools[:5]
    assert form(tools).tools([7]) == tools
    assert len(warnings()) == 1
    with pytest.raises(InputError, match=r"tools\[0\] must be a dict"):
        form([len])
    with pytest.raises(InputError, match="selector must be a Selector"):
        form(tools, "selector")


@pytest.mark.parametrize("form", [AnthropicToolSearch, OpenAIToolSearch])
def test_the_native_forms_load_a_tool_that_was_called_without_a_search(form):
    search = form(catalog(anthropic_tool), Selector(max_tools=1))
    declared = search.tools([user(WEATHER), *called("play_song")])
    assert "play_song" in names(tool for tool in declared if not tool.get("defer_loading"))


def test_search_returns_the_callers_objects_and_never_itself(tools):
    selector, tools = Selector(), with_search_tool(tools)
    assert selector.search(MUSIC, tools, 1)[0] is tools[NAMES.index("play_song")]
    assert SEARCH not in names(asyncio.run(selector.asearch("find_tools", tools, 50)))
    assert selector.search(" ", tools) == selector.search(MUSIC, []) == []


def test_a_found_tool_stays_through_later_turns(tools):
    selector = Selector(max_tools=1)
    found = called(SEARCH, asyncio.run(selector.aanswer_search(MUSIC, tools)))
    messages = [user(WEATHER), *found, user("refund order 7")]
    assert {"play_song", "refund_order"} <= set(names(selector.select(messages, tools)))


def test_the_result_of_another_tool_cannot_pose_as_a_search(tools):
    selector = Selector(max_tools=1)
    messages = [user(WEATHER), *called("get_weather", selector.answer_search(MUSIC, tools))]
    assert "play_song" not in names(selector.select(messages, tools))


@pytest.mark.parametrize("arguments", ["", "{", "[]", '{"query": 7}', '{"query": " "}'])
def test_a_call_without_a_query_is_told_so(arguments, tools):
    made = {"id": "1", "function": {"name": SEARCH, "arguments": arguments}}
    assert "Pass a query" in Selector().answer(made, tools)["content"]


def test_a_broken_search_does_not_stop_the_agent(tools, monkeypatch, warnings):
    monkeypatch.delattr(Router, "rank")
    assert "No tool was found" in Selector().answer_search(MUSIC, tools)
    block = {"type": "tool_use", "id": "1", "name": SEARCH, "input": {"query": MUSIC}}
    references = AnthropicToolSearch([*tools, {"type": "web_search"}]).answer(block)["content"]
    assert [reference["tool_name"] for reference in references] == NAMES
    assert len(warnings()) == 2


def test_the_search_tool_is_left_out_when_nothing_else_is(tools):
    few = with_search_tool(tools[:10])
    assert with_search_tool(few) == few
    assert Selector().select(WEATHER, few) == tools[:10]
    assert Selector().select([user(WEATHER), *called(SEARCH)], few) == few


def test_a_tool_of_the_callers_keeps_the_search_tools_name(tools):
    tools.append(chat_tool(SEARCH, "Find hammers and saws in the hardware shop"))
    assert with_search_tool(tools) == tools
    assert Selector().answer(chat_call(SEARCH, query="hammer"), tools) is None
    assert names(Selector(max_tools=1).select(WEATHER, tools)) == ["get_weather"]
    with pytest.raises(InputError, match="is needed for the search tool"):
        AnthropicToolSearch(tools)


def test_a_search_says_when_no_tool_fits():
    shop = read_tools_file(SHOP_TOOLS)
    unsure = Selector().answer_search("dim the bedroom lamp", shop)
    assert unsure.endswith(NO_FIT)
    assert found_names(unsure)
    assert NO_FIT not in Selector().answer_search("cancel an order", shop)
