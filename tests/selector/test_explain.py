"""One call, and a debug line, tell what is offered and why."""

import logging

import pytest

from agent_tool_router import Selector, TraceError
from agent_tool_router.selector import with_search_tool
from agent_tool_router.selector.search_tool import result_text
from tests.support.agent_messages import called, names, user

WEATHER = "what is the weather forecast for Oslo?"


def test_each_offered_tool_has_its_reason(tools):
    selector = Selector(max_tools=1, always=["run_sql"])
    tools = with_search_tool([*tools, {"type": "web_search"}])
    found = called("find_tools", result_text(["play_song"]))
    step = [user("hello"), *found, *called("read_file"), user(WEATHER)], tools, "git_commit"
    explanation = selector.explain(*step)
    assert {tool.name: tool.reason for tool in explanation.offered} == {
        "get_weather": "picked",
        "run_sql": "always",
        "web_search": "provider's",
        "find_tools": "search",
        "play_song": "found",
        "read_file": "called",
        "git_commit": "forced",
    }
    selected = [tool.get("function", {}).get("name") for tool in selector.select(*step)]
    assert [tool.name for tool in explanation.offered] == [n or "web_search" for n in selected]
    assert explanation.offered[0].score > 0.5
    assert explanation.decision.startswith("the list changes")
    assert 0 < explanation.tokens < explanation.catalog_tokens


def test_a_whole_catalog_says_why(tools):
    explanation = Selector().explain(WEATHER, tools)
    assert [tool.name for tool in explanation.offered] == names(tools)
    assert "would save too little" in str(explanation)


def test_it_raises_where_select_would_fail_open(tools):
    with pytest.raises(TraceError, match=r"messages\[0\]"):
        Selector().explain([7], tools)


def test_the_debug_line_has_the_tools_and_none_of_the_users_text(tools, caplog, warnings):
    selector = Selector(max_tools=2)
    selector.select(WEATHER, tools)
    assert not caplog.records
    with caplog.at_level(logging.DEBUG, "agent_tool_router.selector"):
        selector.select(WEATHER, tools)
        selector.declare(WEATHER, with_search_tool(tools))
    assert len(caplog.messages) == 2
    assert all("get_weather (picked" in line and "Oslo" not in line for line in caplog.messages)
    assert not warnings()


def test_it_explains_a_list_with_deferred_loading_too(tools):
    messages = [user(WEATHER), *called("get_weather"), user("play some jazz")]
    explanation = Selector(max_tools=1).explain(messages, with_search_tool(tools), deferred=True)
    assert [tool.name for tool in explanation.offered] == ["get_weather", "find_tools"]
    assert "stays as it is" in explanation.decision
