"""A loop of one's own finishes on models that refuse a changed list, and keeps their cache."""

import functools

import pytest

from agent_tool_router import Selector
from agent_tool_router.selector import AnthropicToolSearch, OpenAIToolSearch, with_search_tool
from agent_tool_router.selector.models import binds_thinking, claude_defers, gpt_defers
from tests.support import deferred_runs
from tests.support.agent_messages import (
    anthropic_tool,
    assistant,
    catalog,
    names,
    responses_tool,
    user,
)
from tests.support.agent_runs import SEARCH, WEATHER
from tests.support.deferred_runs import (
    BINDING_CLAUDE,
    DEFERRING_GPT,
    LARGE_CHAT_TOOLS,
    LARGE_TOOLS,
    MUSIC,
    assert_finished_on_one_list,
)
from tests.support.llm_server import call

CLAUDE_TOOLS = [anthropic_tool(*pair) for pair in LARGE_TOOLS]


def run_claude(server, offer, answer):
    client = pytest.importorskip("anthropic").Anthropic(base_url=server.anthropic_url, api_key="k")
    create = functools.partial(client.messages.create, model=BINDING_CLAUDE, max_tokens=99)
    messages, ran = [], []
    for text in (WEATHER, MUSIC):
        new = text
        while new:
            messages.append(user(new))
            content = create(messages=messages, tools=offer(messages)).content
            messages.append({"role": "assistant", "content": content})
            calls = [block for block in content if block.type == "tool_use"]
            ran += [block.name for block in calls if block.name != SEARCH]
            done = {"type": "tool_result", "content": "ok"}
            new = [answer(block) or done | {"tool_use_id": block.id} for block in calls]
    return ran


@pytest.mark.parametrize("model", [None, BINDING_CLAUDE])
def test_select_and_answer_load_by_reference(model, llm_server):
    tools = with_search_tool(CLAUDE_TOOLS)
    llm_server.script(*deferred_runs.script())
    ran = run_claude(
        llm_server,
        lambda messages: Selector().select(messages, tools, model=model),
        lambda block: Selector().answer(block, tools, model=model),
    )
    assert_finished_on_one_list(llm_server, ran)
    assert tools[:-1] == [anthropic_tool(*pair) for pair in LARGE_TOOLS]


def test_anthropics_own_form(llm_server):
    search = AnthropicToolSearch(CLAUDE_TOOLS)
    llm_server.script(*deferred_runs.script())
    assert_finished_on_one_list(llm_server, run_claude(llm_server, search.tools, search.answer))


def test_a_call_of_a_tool_that_claude_was_not_shown_does_not_change_the_list(llm_server):
    tools, search = with_search_tool(CLAUDE_TOOLS), AnthropicToolSearch(CLAUDE_TOOLS)
    for offer in (search.tools, lambda messages: Selector().select(messages, tools)):
        llm_server.script(call("run_sql"), "Done.", "Done.")
        assert run_claude(llm_server, offer, search.answer) == ["run_sql"]
    assert not llm_server.refused


def test_with_no_search_tool_a_binding_model_gets_every_tool(llm_server):
    llm_server.script(call("get_weather"), "Done.", call("play_song"), "Done.")
    offer = functools.partial(Selector().select, tools=CLAUDE_TOOLS, model=BINDING_CLAUDE)
    assert run_claude(llm_server, offer, lambda _: None) == ["get_weather", "play_song"]
    assert all(request.tools == CLAUDE_TOOLS for request in llm_server.requests)


def test_a_limit_holds_where_the_list_can_neither_change_nor_be_added_to():
    selector, tools = Selector(max_tools=3), with_search_tool(LARGE_CHAT_TOOLS)
    first, later = (
        names(selector.select(messages, tools, model="anthropic/claude-opus-5.6"))
        for messages in ([user(WEATHER)], [user(WEATHER), assistant("Mild."), user(MUSIC)])
    )
    assert first == later
    assert len(first) == 3
    assert SEARCH not in first


def test_another_model_behind_the_messages_api_is_answered_in_text():
    tools = with_search_tool(CLAUDE_TOOLS)
    block = {"type": "tool_use", "id": "call_7", "name": SEARCH, "input": {"query": MUSIC}}
    messages = [user(WEATHER), {"role": "assistant", "content": [block]}]
    messages.append(user([Selector().answer(block, tools)]))
    assert CLAUDE_TOOLS[names(CLAUDE_TOOLS).index("play_song")] in Selector().select(
        messages, tools
    )


REFERENCE = {"type": "tool_reference", "tool_name": "play_song"}
OWN_SEARCH = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "lookup"}]},
    user([{"type": "tool_result", "tool_use_id": "1", "content": [REFERENCE]}]),
]
HOSTED_SEARCH = [
    {
        "role": "assistant",
        "content": [
            {"type": "server_tool_use", "id": "1", "name": "tool_search_tool_bm25"},
            {
                "type": "tool_search_tool_result",
                "tool_use_id": "1",
                "content": {
                    "type": "tool_search_tool_search_result",
                    "tool_references": [REFERENCE],
                },
            },
        ],
    }
]


@pytest.mark.parametrize("earlier", [OWN_SEARCH, HOSTED_SEARCH], ids=["own", "hosted"])
@pytest.mark.parametrize("prepare", [list, with_search_tool])
def test_a_tool_that_any_search_referred_to_stays_declared(earlier, prepare):
    messages = [user(WEATHER), *earlier, user("refund order 7")]
    offered = Selector(max_tools=1).select(messages, prepare(catalog(anthropic_tool)))
    assert "play_song" in names(offered)


def namespaced(**marks):
    tools = [responses_tool(*pair) for pair in LARGE_TOOLS]
    own = [tool | marks for tool in tools[1:25]]
    return [
        tools[0],
        {"type": "namespace", "name": "home", "description": "At home", "tools": own},
        {"type": "namespace", "name": "depot", "description": "Stock", "tools": tools[25:]},
    ]


def test_select_ranks_within_a_namespace():
    tools = namespaced()
    [home] = Selector(max_tools=1).select(MUSIC, tools)
    assert home == tools[1] | {"tools": [responses_tool("play_song", "Play a piece of music")]}
    assert tools == namespaced()
    assert Selector(max_tools=200).select(MUSIC, tools)[1] is tools[1]


def test_openais_form_reaches_into_a_deferred_namespace(llm_server):
    client = pytest.importorskip("openai").OpenAI(base_url=llm_server.openai_url, api_key="k")
    search, items, ran = OpenAIToolSearch(namespaced(defer_loading=True)), [], []
    llm_server.script(*deferred_runs.script("tool_search"))
    for text in (WEATHER, MUSIC):
        new = [user(text)]
        while new:
            items += new
            reply = client.responses.create(
                model=DEFERRING_GPT, input=items, tools=search.tools(items)
            )
            items += reply.output
            calls = [item for item in reply.output if item.type.endswith("_call")]
            ran += [item.name for item in calls if item.type == "function_call"]
            done = {"type": "function_call_output", "output": "ok"}
            new = [search.answer(item) or done | {"call_id": item.call_id} for item in calls]
    assert_finished_on_one_list(llm_server, ran)


@pytest.mark.parametrize(
    ("model", "binds", "defers"),
    [
        ("claude-opus-5-6", True, True),
        ("openrouter/anthropic/claude-sonnet-5.5", True, False),
        ("us.anthropic.claude-fable-5-1-20260801-v1:0", True, True),
        ("claude-opus-5-20260701", False, True),
        ("claude-haiku-4-5@20251001", False, True),
        ("claude-sonnet-4-20250514", False, False),
        ("claude-3-5-haiku-20241022", False, False),
        ("gpt-5.4-mini", False, True),
        ("gpt-5.4-nano", False, False),
        ("gpt-5-2025-08-07", False, False),
        ("gpt-35-turbo", False, False),
        (None, False, False),
    ],
)
def test_what_a_models_name_says(model, binds, defers):
    assert (binds_thinking(model), claude_defers(model) or gpt_defers(model)) == (binds, defers)


def loaded(messages, tools=None, tool_choice=None, selector=None, model=BINDING_CLAUDE):
    tools = tools or with_search_tool(CLAUDE_TOOLS)
    offered = (selector or Selector()).select(messages, tools, tool_choice, model=model)
    return names(tool for tool in offered if not tool.get("defer_loading"))


def test_a_conversation_that_opens_with_a_picture_keeps_its_list():
    opening = [user([{"type": "image", "source": {"type": "url", "url": "cat.png"}}])]
    assert loaded([*opening, assistant("A cat."), user(WEATHER)]) == loaded(opening)
    assert len(loaded([assistant("How can I help?"), user(WEATHER)])) < 12


def test_the_list_is_chosen_for_all_the_messages_of_the_first_request():
    opening = [user("Context: I am on the Lisbon team."), user(MUSIC)]
    assert "play_song" in loaded(opening)
    assert loaded([*opening, assistant("Playing."), user(WEATHER)]) == loaded(opening)


def test_a_tool_that_is_forced_later_is_declared_but_not_loaded():
    messages, choice = [user(WEATHER), assistant("Mild."), user("go")], {"name": "run_sql"}
    assert loaded(messages, tool_choice=choice) == loaded(messages[:1])
    offered = Selector().select(
        messages, with_search_tool(CLAUDE_TOOLS), choice, model=BINDING_CLAUDE
    )
    assert "run_sql" in names(offered)


def test_a_deployments_name_defers_and_a_gateways_does_not():
    messages = [user(WEATHER), assistant("Mild."), user(MUSIC)]
    assert loaded(messages, model="prod-assistant") == loaded(messages[:1])
    assert loaded(messages, model="anthropic/claude-opus-5.6") == names(CLAUDE_TOOLS)


@pytest.mark.parametrize("max_tools", [3, None])
def test_the_cache_mark_survives_on_the_search_tool(max_tools):
    tools = with_search_tool(LARGE_CHAT_TOOLS)
    tools[-1]["cache_control"] = {"type": "ephemeral"}
    offered = Selector(max_tools=max_tools).select(WEATHER, tools, model=BINDING_CLAUDE)
    assert offered[-1] is tools[-1]
    assert len(offered) == (max_tools or len(LARGE_TOOLS)) + 1


def test_one_conversation_cannot_change_the_fixed_list_of_another():
    answers = iter([None, ["play_song"]])
    selector = Selector(strategy=lambda _: next(answers))
    first = loaded([user(WEATHER)], selector=selector)
    loaded([user(WEATHER)], selector=selector)
    assert loaded([user(WEATHER), assistant("Mild."), user("thanks")], selector=selector) == first


def test_a_referenced_tool_is_declared_beside_a_list_that_cannot_change():
    selector, messages = Selector(max_tools=1), [user(WEATHER), *OWN_SEARCH]
    assert names(selector.select(messages, CLAUDE_TOOLS, model=BINDING_CLAUDE))[1:] == ["play_song"]
    assert loaded(messages, CLAUDE_TOOLS, selector=selector) == ["get_weather"]


@pytest.mark.parametrize(
    "choice",
    [
        {"type": "function", "name": "home.run_sql"},
        {"type": "allowed_tools", "tools": [{"type": "namespace", "name": "home"}]},
    ],
)
def test_a_forced_tool_in_a_namespace_is_kept(choice):
    [home] = Selector(max_tools=1).select(MUSIC, namespaced(), choice)
    assert {"play_song", "run_sql"} <= set(names(home["tools"]))
