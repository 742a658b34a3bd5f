"""One step: what is picked, what is kept on top, and what is refused."""

import asyncio
import copy
import threading
from types import SimpleNamespace

import pytest

from agent_tool_router import InputError, Router, Selector, Tool
from agent_tool_router.selector import with_search_tool
from agent_tool_router.tools import estimate_tokens, read_tool
from tests.support.agent_messages import (
    anthropic_tool,
    called,
    catalog,
    chat_tool,
    names,
    responses_tool,
    user,
)
from tests.support.core_tools import NAMES, TOOLS

WEATHER = "what is the weather forecast for Oslo?"
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def cost(tools):
    return sum(estimate_tokens(read_tool(tool)) for tool in tools)


@pytest.mark.parametrize("form", [chat_tool, responses_tool, anthropic_tool])
def test_the_callers_own_objects_come_back_unchanged(form):
    tools, messages = catalog(form), [user(WEATHER)]
    picked = Selector(max_tools=4).select(messages, tools)
    assert picked[0] is tools[NAMES.index("get_weather")]
    assert len(picked) <= 4
    assert {id(tool) for tool in picked} <= {id(tool) for tool in tools}
    assert (tools, messages) == (catalog(form), [user(WEATHER)])


@pytest.mark.parametrize(
    "messages",
    [
        WEATHER,
        [user([IMAGE, {"type": "text", "text": WEATHER}])],
        [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": WEATHER}]}],
        [user(WEATHER), user([IMAGE])],
        [{"role": "system", "content": "Send email. " * 50}, user(WEATHER)],
        [user("1 2 3 " * 200_000 + f"\n{WEATHER}"), user(WEATHER)],
        [user("\ud83d " + WEATHER)],
    ],
    ids=["text", "parts", "responses", "image last", "system", "long context", "surrogate"],
)
def test_the_users_text_is_found(messages, tools):
    picked = names(Selector(max_tools=3).select(messages, tools))
    assert "get_weather" in picked
    assert len(picked) == 3


def test_a_very_long_message_is_routed_by_its_ends(tools):
    message = f"{WEATHER}\n" + "0 1 2 3 " * 200_000
    picked = names(Selector(max_tools=5).select([user(message)], tools))
    assert "get_weather" in picked
    assert len(picked) <= 5


@pytest.mark.parametrize("messages", [[], [user([IMAGE])], called("read_file")])
def test_with_no_request_to_go_by_all_tools_pass(messages, tools):
    assert Selector(max_tools=3).select(messages, with_search_tool(tools)) == tools


def test_with_no_request_to_go_by_the_budget_still_holds(tools):
    selector, tools = Selector(token_budget=cost(tools[:2])), with_search_tool(tools)
    assert selector.select([user([IMAGE])], tools) == [*tools[:2], tools[-1]]
    picked = selector.select(called("play_song"), tools, "git_commit")
    assert names(picked) == [*NAMES[:2], "play_song", "git_commit", "find_tools"]
    assert len(Selector(token_budget=1).select([], tools[:-1], "required")) == 1


def test_it_offers_more_when_it_is_unsure(tools):
    selector = Selector(max_tools=16)
    assert len(selector.select("get_weather", tools)) < 16
    assert len(selector.select("thanks, that is all", tools)) == 16


def test_a_catalog_that_fits_passes_whole_in_its_order_without_a_model(tools, monkeypatch):
    monkeypatch.delattr(Router, "from_tools")
    few = tools[::-1][:11]
    assert Selector().select(WEATHER, few[:10]) == few[:10]
    assert Selector(always=names(few[3:4])).select(WEATHER, few) == few
    assert Selector(token_budget=cost(few[:10])).select(WEATHER, few[:10]) == few[:10]
    assert Selector().select(WEATHER, []) == Selector().select(WEATHER, None) == []


def test_a_few_tools_that_are_over_the_budget_are_selected_among(tools):
    assert names(Selector(token_budget=cost(tools[:1])).select(WEATHER, tools[:4])) == NAMES[:1]


@pytest.mark.parametrize(("budget", "fits"), [(200, False), (1400, True)])
def test_the_budget_holds_with_one_huge_schema(tools, budget, fits):
    tools[0]["function"]["parameters"]["examples"] = [f"city {n}" for n in range(400)]
    assert 1200 < cost(tools[:1]) < 1400
    picked = Selector(token_budget=budget).select(WEATHER, tools)
    assert ("get_weather" in names(picked)) == fits
    assert 0 < cost(picked) <= budget


def test_always_is_kept_on_top_of_the_limits(tools):
    selector = Selector(max_tools=1, always=["play_song", chat_tool("git_commit", ""), "absent"])
    assert names(selector.select(WEATHER, tools)) == ["get_weather", "play_song", "git_commit"]


def test_a_bare_name_in_always_keeps_that_tool_of_every_server(tools):
    twins = [chat_tool(f"{server}__create_issue", "Open an issue") for server in ("git", "jira")]
    picked = Selector(max_tools=1, always=["create_issue"]).select(WEATHER, tools + twins)
    assert picked == [tools[0], *twins]


@pytest.mark.parametrize(
    "choice",
    [
        "play_song",
        {"type": "function", "function": {"name": "play_song"}},
        {"type": "function", "name": "play_song"},
        {"type": "tool", "name": "play_song"},
        {"type": "allowed_tools", "tools": [{"type": "function", "name": "play_song"}]},
        {"type": "allowed_tools", "allowed_tools": {"tools": [chat_tool("play_song", "")]}},
        SimpleNamespace(name="play_song"),
    ],
)
def test_a_forced_tool_is_kept_for_that_step(choice, tools):
    selector = Selector(max_tools=1)
    assert names(selector.select(WEATHER, tools, choice)) == ["get_weather", "play_song"]
    assert names(selector.select(WEATHER, tools, "auto")) == ["get_weather"]


@pytest.mark.parametrize(
    "earlier",
    [
        called("play_song"),
        called("play_song", "Error: no speaker"),
        [{"type": "function_call", "name": "play_song", "call_id": "1", "arguments": "{}"}],
        [{"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "play_song"}]}],
    ],
)
def test_a_tool_that_was_called_is_kept(earlier, tools):
    picked = Selector(max_tools=1).select([user("hello"), *earlier, user(WEATHER)], tools)
    assert names(picked) == ["get_weather", "play_song"]


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "web_search"},
        {"type": "web_search_20250305", "name": "web_search"},
        {"type": "namespace", "name": "crm", "description": "Customers", "tools": []},
        {"type": "function", "function": {"description": "It has no name"}},
        {"type": "function", "function": {"name": " "}},
        {"name": "odd", "parameters": 7},
        {"googleSearch": {}},
        {"name": "later", "description": "The provider loads it", "defer_loading": True},
        SimpleNamespace(name="code_interpreter"),
        lambda: None,
        "text",
        None,
    ],
)
def test_a_built_in_or_unreadable_entry_is_passed_through(entry, tools):
    assert Selector(max_tools=1).select(WEATHER, [entry, *tools]) == [tools[0], entry]


def test_the_cache_mark_is_kept_and_stays_last():
    tools = catalog(anthropic_tool)
    tools[-1]["cache_control"] = {"type": "ephemeral"}
    picked = Selector(max_tools=1).select([user(WEATHER), *called("play_song")], tools)
    assert picked[-1] is tools[-1]
    assert "play_song" in names(picked)


def test_the_list_is_never_empty_where_a_provider_would_refuse_that(tools):
    selector = Selector(token_budget=1)
    assert selector.select(WEATHER, tools) == []
    assert len(selector.select(WEATHER, tools, "required")) == 1
    assert len(selector.select([user("hi"), *called("removed_since"), user("thanks")], tools)) == 1
    assert Selector().select([user("hi"), *called("removed_since"), user("thanks")], tools)


def test_two_tools_of_one_name_are_each_ranked(tools):
    twins = [chat_tool("create", "Open a bug report"), chat_tool("create", "Bake a birthday cake")]
    [picked] = Selector(max_tools=1).select("bake a birthday cake", [*twins, *tools])
    assert picked is twins[1]


def test_any_form_of_tool_can_be_mixed():
    def get_tides(harbour: str):
        """High and low tide times at a harbour."""

    tools = [get_tides, *TOOLS[:10], *(Tool(*pair) for pair in TOOLS[10:])]
    selector = Selector(max_tools=1)
    assert selector.select("when is high tide in Brest harbour?", tools) == [get_tides]
    assert selector.select(WEATHER, tools) == [TOOLS[0]]


def test_key_reads_objects_of_an_unknown_form():
    tools = [SimpleNamespace(spec=pair) for pair in (*TOOLS, None)]
    picked = Selector(max_tools=1).select(WEATHER, tools, key=lambda tool: tool.spec)
    assert picked == [tools[0], tools[-1]]


def test_it_fails_open_with_a_warning_and_then_recovers(tools, monkeypatch, warnings):
    def broken(*_, **__):
        raise RuntimeError("the encoder is broken")

    selector = Selector(max_tools=3)
    with monkeypatch.context() as patch:
        patch.setattr(Router, "rank", broken)
        assert selector.select(WEATHER, tools) == tools
        assert asyncio.run(selector.aselect(WEATHER, tools)) == tools
    assert selector.select([7], tools) == tools
    assert ["the encoder is broken" in warning for warning in warnings()] == [True, True, False]
    assert not any("Oslo" in warning for warning in warnings())
    assert len(selector.select(WEATHER, tools)) == 3


@pytest.mark.parametrize("strategy", [None, lambda shortlist: None])
def test_the_async_form_routes_off_the_event_loop(tools, monkeypatch, strategy):
    expected, threads, rank = Selector(max_tools=4).select(WEATHER, tools), set(), Router.rank

    def recording(*arguments, **options):
        threads.add(threading.current_thread())
        return rank(*arguments, **options)

    monkeypatch.setattr(Router, "rank", recording)
    assert asyncio.run(Selector(max_tools=4, strategy=strategy).aselect(WEATHER, tools)) == expected
    assert threads
    assert threading.current_thread() not in threads


def test_a_copied_agent_shares_its_selector():
    agent = {"selector": Selector()}
    assert copy.deepcopy(agent)["selector"] is agent["selector"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"router": "my-router"}, "router must be a Router"),
        ({"max_tools": 0}, "max_tools must be"),
        ({"token_budget": 1.5}, "token_budget must be"),
        ({"always": "get_weather"}, "always must be a list"),
        ({"always": [7]}, "no name"),
        ({"llm": "some-model"}, "llm must be a client"),
        ({"strategy": "top"}, "strategy must be a function"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Selector(**options)


@pytest.mark.parametrize("bad", ["get_weather", {"server": []}, 7])
def test_tools_that_are_not_a_list_are_refused(bad):
    with pytest.raises(InputError, match="tools must be a list"):
        Selector().select(WEATHER, bad)
