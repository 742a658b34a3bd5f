"""Several steps: the list holds still, and depends on nothing but the messages and the tools."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_tool_router import Router, Selector
from agent_tool_router.selector import with_search_tool
from tests.support.agent_messages import assistant, called, catalog, names, user
from tests.support.core_tools import NAMES, REQUESTS
from tests.support.deferred_runs import LARGE_CHAT_TOOLS

CALENDAR = [
    ("list my upcoming calendar events", "list_events"),
    ("add a dentist event to the calendar on Friday", "create_event"),
    ("remove the Monday event from the calendar", "delete_event"),
    ("add another event on Sunday", "create_event"),
    ("list the events again", "list_events"),
]


def turns(pairs):
    return [m for text, name in pairs for m in (user(text), *called(name), assistant("Done."))]


def test_a_short_answer_keeps_the_open_requests_tool(tools):
    messages = [user("book a table"), assistant("For how many?"), user("four")]
    assert "book_table" in names(Selector(max_tools=3).select(messages, tools))
    messages += [assistant("When?"), user("tomorrow at eight")]
    assert "book_table" in names(Selector(max_tools=3).select(messages, tools))


def test_a_new_topics_tools_come_first(tools):
    messages = [*turns(CALENDAR), user("translate this text into Czech: good morning")]
    picked = names(Selector(max_tools=3).select(messages, tools))
    assert picked[0] == "translate_text"
    assert {name for _, name in CALENDAR} <= set(picked)


def test_two_steps_of_a_turn_have_the_same_bytes():
    selector, messages = Selector(), [user("find order 1182 and refund it")]
    first = json.dumps(selector.select(messages, LARGE_CHAT_TOOLS))
    for name in ("find_order", "refund_order"):
        messages += called(name)
        assert json.dumps(selector.select(messages, copy.deepcopy(LARGE_CHAT_TOOLS))) == first


def test_a_tool_that_must_be_added_goes_behind_what_is_cached(tools):
    selector, messages = Selector(max_tools=2), [user("find order 1182 and refund it")]
    first = selector.select(messages, tools)
    missing = next(name for name in NAMES if name not in names(first))
    second = selector.select([*messages, *called(missing, "Error: unknown tool")], tools)
    assert names(second) == [*names(first), missing]


@pytest.mark.parametrize("again", ["weather forecast for Bergen?", "and in Bilbao?", "thanks"])
@pytest.mark.parametrize("tools", [LARGE_CHAT_TOOLS, with_search_tool(LARGE_CHAT_TOOLS)])
def test_a_second_request_of_a_kind_leaves_the_list_alone(again, tools):
    selector, messages = Selector(), turns([("weather in Porto", "get_weather")])
    before = selector.select(messages[:1], tools)
    assert len(before) < 12
    assert selector.select([*messages, user(again)], tools) == before


def test_a_new_topic_changes_the_list_however_long_the_conversation():
    messages = [user("weather in Porto"), *called("get_weather", "12 C, " * 100_000)]
    messages.append(user("translate this text into Czech: good morning"))
    offered = Selector().select(messages, with_search_tool(LARGE_CHAT_TOOLS))
    assert names(offered)[0] == "translate_text"


conversations = st.lists(
    st.sampled_from([[user(text)] for text in (*REQUESTS, "thanks", "four")])
    | st.sampled_from(NAMES).map(called),
    max_size=6,
).map(lambda parts: [[user("hello")], *parts])
WARM = Selector(max_tools=4)


@settings(max_examples=15)
@given(conversations)
def test_each_step_keeps_the_order_and_the_limit_and_survives_a_restart(parts):
    tools, messages, before, used = catalog(), [], [], set()
    for part in parts:
        messages += part
        used |= {call["function"]["name"] for call in part[0].get("tool_calls", ())}
        picked = names(WARM.select(messages, tools))
        assert used <= set(picked)
        assert len(picked) == len(set(picked)) <= 4 + len(used)
        assert [n for n in picked if n in before] == [n for n in before if n in picked]
        before = picked
    assert names(Selector(max_tools=4).select(messages, tools)) == before


def test_conversations_at_once_do_not_affect_each_other(tools):
    # They open alike and end alike, and differ only in between.
    chats = [[user("hi"), *turns([pair]), user("do that again")] for pair in REQUESTS.items()]
    alone = [names(Selector(max_tools=3).select(chat, tools)) for chat in chats]
    shared = Selector(max_tools=3)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda chat: names(shared.select(chat, catalog())), chats * 3))
    assert together == alone * 3


def test_a_long_conversation_takes_bounded_work_and_survives_a_restart(tools, monkeypatch):
    ranked, rank = [], Router.rank
    monkeypatch.setattr(Router, "rank", lambda *a, **k: ranked.append(a) or rank(*a, **k))
    messages = [user("hi"), *called("git_commit"), *turns(CALENDAR * 21), user("weather in Oslo")]
    messages += called("get_weather") * 100
    picked = names(Selector(max_tools=3).select(messages, tools))
    assert {"git_commit", "get_weather", "list_events"} <= set(picked)
    assert len(ranked) < 64

    running = Selector(max_tools=3)
    for end in range(len(messages) - 260, len(messages) - 190, 3):
        running.select(messages[:end], tools)
    assert names(running.select(messages, tools)) == picked
