"""A model or a function chooses from the shortlist."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Selector, Tool
from agent_tool_router.llm import AnthropicClient, Completion, OpenAIClient
from agent_tool_router.selector.llm_filter import read_names
from tests.support.agent_messages import assistant, called, names, user
from tests.support.core_tools import NAMES
from tests.support.llm_server import Reply

ORDER = "find order 1182 and refund it"
BOTH = ["refund_order", "find_order"]


@pytest.fixture
def client(llm_server):
    pytest.importorskip("openai")
    return OpenAIClient("small", api_key="test", base_url=llm_server.openai_url, timeout=60)


@pytest.mark.parametrize(
    "answer",
    [
        '{"tools": ["refund_order", "find_order"]}',
        '```json\n["refund_order",\n "find_order"]\n```',
        '{"why": "not track_parcel", "tools": ["refund_order", "made_up", "find_order"]}',
        '{"rejected": ["track_parcel"], "tools": ["refund_order", "find_order"]}',
        '{"no": {"tools": ["track_parcel"]}, "tools": ["refund_order", "find_order"]}',
        '{"tools": ["refund_order", "find_order"]} If none did, it would be {"tools": []}',
        '{"tools": [{"name": "refund_order"}, {"name": "find_order"}]}',
        '{"tools": ["refund_order", "find_order", "trac',
        "- refund_order: unlike track_parcel, it pays back\n- find_order",
        "1. **Refund_Order**\n2. functions.find_order",
        "Use `refund_order` after `find_order`.",
        "<think>maybe track_parcel</think>refund_order, find_order, refund_order",
    ],
)
def test_a_readable_answer_is_followed(answer, tools, client, llm_server):
    llm_server.script(answer)
    assert names(Selector(llm=client).select(ORDER, tools)) == BOTH


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "[]",
        "I cannot help.",
        '["made_up"]',
        '{"tools": [], "rejected": ["find_order"]}',
        Reply(status=500),
        Reply(body={}),
    ],
)
def test_any_other_answer_leaves_the_local_ranking(answer, tools, client, llm_server, warnings):
    llm_server.default = answer
    selector, local = Selector(max_tools=4, llm=client), Selector(max_tools=4).select(ORDER, tools)
    assert selector.select(ORDER, tools) == local
    assert asyncio.run(selector.aselect(ORDER, tools)) == local
    assert ["local ranking is used" in warning for warning in warnings()] == [True, True]


def test_a_model_that_is_slow_is_given_up_on_for_the_turn(tools, llm_server, warnings):
    pytest.importorskip("anthropic")
    llm_server.default = Reply(json.dumps(BOTH), delay=600)
    client = AnthropicClient(
        "small", api_key="test", base_url=llm_server.anthropic_url, timeout=0.2
    )
    selector = Selector(llm=client)
    for messages in ([user(ORDER)], [user(ORDER), *called("find_order")]):
        assert selector.select(messages, tools) == Selector().select(messages, tools)
    assert len(warnings()) == 1


def test_the_model_sees_a_shortlist_and_cannot_exceed_the_limit(tools, client, llm_server):
    llm_server.script(json.dumps(BOTH + NAMES))
    messages = [user("I am Dana"), *called("read_file", "a private result"), user(ORDER)]
    picked = Selector(max_tools=2, llm=client, always=["play_song"]).select(messages, tools)
    assert sorted(names(picked)) == sorted([*BOTH, "play_song", "read_file"])
    [request] = llm_server.requests
    facts = json.loads(request.messages[-1]["content"])
    assert 2 < len(facts["tools"]) < len(tools)
    assert (facts["request"], facts["earlier_messages"]) == (ORDER, ["I am Dana"])
    assert "a private result" not in json.dumps(request.body)


def test_the_model_is_asked_once_a_turn_and_never_about_a_small_catalog(tools, client, llm_server):
    llm_server.script(json.dumps(BOTH), '["get_weather"]')
    selector, messages = Selector(llm=client), [user(ORDER)]
    assert selector.select(messages, tools[:5]) == tools[:5]
    for name in reversed(BOTH):
        assert names(asyncio.run(selector.aselect(messages, tools))) == BOTH
        messages += called(name)
    messages += [assistant("Done."), user("weather in Oslo?")]
    assert names(selector.select(messages, tools)) == ["get_weather", *BOTH]
    assert len(llm_server.requests) == 2


def test_a_new_message_changes_the_list_only_for_a_tool_that_is_not_in_it(tools):
    answers = iter(
        [BOTH, BOTH[::-1], BOTH[1:], ["find_order", "play_song", "refund_order"], ["run_sql"]]
    )
    selector, messages, lists = Selector(strategy=lambda _: next(answers)), [], []
    for number in range(5):
        messages.append(user(f"request {number}"))
        lists.append(names(selector.select(messages, tools)))
    assert lists == [BOTH, BOTH, BOTH, ["play_song", *BOTH], ["run_sql"]]


def test_any_object_with_complete_is_a_client(tools):
    class Own:
        def complete(self, messages, *, tools=(), schema=None):
            return Completion("refund_order")

    assert names(Selector(llm=Own()).select(ORDER, tools)) == ["refund_order"]
    assert names(asyncio.run(Selector(llm=Own()).aselect(ORDER, tools))) == ["refund_order"]


def test_a_plain_word_in_a_sentence_is_not_a_choice():
    tools = [Tool("search"), Tool("web__fetch"), Tool("a__list"), Tool("b__list")]
    assert read_names("I would search for it and fetch nothing", tools) == []
    assert read_names("search\nfetch\nlist", tools) == ["search", "web__fetch"]


@given(st.lists(st.sampled_from([*NAMES[:3], *'[]{}",:`*-\n ']) | st.text(max_size=5)).map("".join))
def test_whatever_the_answer_only_shortlisted_tools_are_read_once_each(answer):
    read = read_names(answer, [Tool(name) for name in NAMES[:2]])
    assert len(read) == len(set(read))
    assert set(read) <= set(NAMES[:2])


def best_two_reversed(shortlist):
    return shortlist.matches[1::-1]


async def later(shortlist):
    await asyncio.sleep(0)
    return [match.name for match in best_two_reversed(shortlist)]


@pytest.mark.parametrize("strategy", [best_two_reversed, later])
def test_a_strategy_of_ones_own_chooses(strategy, tools):
    expected = Selector(max_tools=2).select(ORDER, tools)[::-1]
    assert Selector(strategy=strategy).select(ORDER, tools) == expected
    assert asyncio.run(Selector(strategy=strategy).aselect(ORDER, tools)) == expected


@pytest.mark.parametrize("strategy", [lambda s: 1 / 0, lambda s: "find_order", lambda s: ["nope"]])
def test_a_broken_strategy_leaves_the_local_ranking(strategy, tools, warnings):
    assert Selector(strategy=strategy).select(ORDER, tools) == Selector().select(ORDER, tools)
    assert len(warnings()) == 1
