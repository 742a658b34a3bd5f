import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Selector, Tool
from agent_tool_router.conversations import Call, Conversation, Turn, read_conversation
from agent_tool_router.evaluation import replay as replay_module
from agent_tool_router.evaluation.replay import Bill, Replay, Replayer
from agent_tool_router.evaluation.savings import summarise_replays
from agent_tool_router.selector import SEARCH_TOOL
from agent_tool_router.selector.deferred import Declared
from agent_tool_router.selector.offer_points import loaded_by
from tests.support.messages import calls, reply, result, user
from tests.support.office import OFFICE

TOOLS = [Tool(name) for name in "abcde"]


class OffersA:
    """Stands in for a selector: it offers `a`, the search tool, and whatever was found."""

    def select(self, messages, tools):
        self.seen = read_conversation(messages)
        found = [name for call in self.seen.calls for name in loaded_by(call)]
        return [Tool(name) for name in ("a", SEARCH_TOOL.name, *found)]

    def declare(self, messages, tools):
        return Declared(self.select([], tools), [])


@pytest.fixture
def round_sizes(monkeypatch):
    """A tool is 100 tokens, the search tool 20, and a message 10."""
    monkeypatch.setattr(replay_module, "estimate_tokens", lambda t: 100 if t in TOOLS else 20)
    monkeypatch.setattr(replay_module, "_tokens_of", lambda messages: 10 * len(messages))
    monkeypatch.setattr(replay_module, "SEARCH_RESULTS", 3)


def asking_for(*groups):
    return Conversation((Turn("go", [[*map(Call, group)] for group in groups]),))


def test_a_bill_writes_what_is_new_and_everything_after_a_change():
    bill, totals = Bill(), []
    for listed, tokens in [("ab", 100), ("ab", 140), ("ba", 200), ("ba", 200)]:
        bill.add(list(listed), tokens)
        totals.append(bill.total)
    assert totals == pytest.approx([125, 125 + 10 + 50, 185 + 250, 435 + 20])
    assert bill.changes == 1


def test_a_run_with_no_miss(round_sizes):
    replay = Replayer(OffersA(), TOOLS).replay(asking_for("a", "a"))
    assert replay.bill.total == pytest.approx(1.25 * 170 + 0.1 * (130 + 150))
    assert replay.bill_for_all.total == pytest.approx(1.25 * 550 + 0.1 * (510 + 530))
    assert (replay.first_calls, replay.bill.changes) == ([True], 0)
    assert replay.offers == [(1, pytest.approx(1 - 120 / 500))] * 3


@pytest.mark.parametrize(
    ("deferred", "bill", "changes"),
    [
        (False, 1.25 * (130 + 470) + 0.1 * 450, 1),
        (True, 1.25 * 470 + 0.1 * (130 + 450), 0),
    ],
)
def test_a_miss_costs_a_search(round_sizes, deferred, bill, changes):
    """The prompts are 130, then 450 with the search and three tools found, then 470."""
    replay = Replayer(OffersA(), TOOLS, deferred).replay(asking_for("b"))
    assert replay.bill.total == pytest.approx(bill)
    assert replay.bill_for_all.total == pytest.approx(1.25 * 530 + 0.1 * 510)
    assert (replay.first_calls, replay.bill.changes) == ([False], changes)


def test_each_tool_is_a_first_call_once():
    replay = Replayer(OffersA(), TOOLS).replay(asking_for("abbc", "ba"))
    assert (replay.first_calls, replay.bill.changes) == ([True, False, False], 2)


def test_a_tool_outside_the_catalog_is_no_miss():
    replay = Replayer(OffersA(), TOOLS).replay(asking_for("z", "a"))
    assert (replay.first_calls, replay.bill.changes, len(replay.offers)) == ([True], 0, 3)


def test_the_logs_own_searches_and_built_in_calls_are_left_out():
    logged = asking_for([SEARCH_TOOL.name], "b")
    logged.turns[0].groups.append([Call("web_search", built_in=True)])
    with_search = Replayer(OffersA(), [*TOOLS, Tool(SEARCH_TOOL.name)])
    assert with_search.replay(logged) == Replayer(OffersA(), TOOLS).replay(asking_for("b"))


def test_the_selector_sees_what_the_agent_saw():
    messages = [{"role": "system", "content": "Be brief."}, user("one")]
    messages += [calls(x="a") | {"content": "Looking."}, result("x", "no") | {"is_error": True}]
    messages += [calls(y="a"), result("y", "found"), reply("Here."), user("two")]
    conversation, selector = read_conversation(messages), OffersA()
    Replayer(selector, TOOLS).replay(conversation)
    for seen, logged in zip(selector.seen.turns, conversation.turns, strict=True):
        assert (seen.query, seen.answers) == (logged.query, logged.answers)
        for groups in range(len(logged.groups) + 1):
            assert seen.state_after(groups) == logged.state_after(groups)


@pytest.mark.parametrize("long", ["system", "query", "said", "result"])
def test_each_text_is_written_once(long):
    def bill(extra):
        texts = dict.fromkeys(["system", "query", "said", "result"], "x") | {long: "x" + extra}
        messages = [{"role": "system", "content": texts["system"]}, user(texts["query"])]
        messages += [calls(x="a") | {"content": texts["said"]}, result("x", texts["result"])]
        conversation = read_conversation([*messages, user("and"), user("then")])
        return Replayer(OffersA(), TOOLS).replay(conversation).bill_for_all.total

    reads = 3 if long in ("system", "query") else 2
    assert bill("x" * 4000) - bill("") == pytest.approx(1000 * (1.25 + 0.1 * reads))


CALLS = st.builds(
    Call,
    st.sampled_from([*(tool.name for tool in OFFICE[::9]), "retired", SEARCH_TOOL.name]),
    failed=st.booleans(),
    result=st.none() | st.text(),
    said=st.sampled_from(["", "One moment."]),
)
TURNS = st.builds(
    Turn,
    st.sampled_from(["refund the last charge", "commit it", "thanks"]),
    st.lists(st.lists(CALLS, min_size=1, max_size=2), max_size=2),
)
CONVERSATIONS = st.builds(Conversation, st.lists(TURNS, min_size=1, max_size=3).map(tuple))
WHOLE, NARROW = Selector(max_tools=len(OFFICE)), Selector(max_tools=3)


@given(CONVERSATIONS, st.booleans())
def test_a_whole_catalog_bills_exactly_one(conversation, deferred):
    replay = Replayer(WHOLE, OFFICE, deferred).replay(conversation)
    assert (replay.bill.total, replay.bill.changes) == (replay.bill_for_all.total, 0)
    assert all(replay.first_calls)
    assert set(replay.offers) == {(len(OFFICE), 0)}


@given(CONVERSATIONS)
def test_deferred_loading_never_changes_the_list(conversation):
    replay = Replayer(NARROW, OFFICE, deferred=True).replay(conversation)
    assert replay.bill.changes == 0
    assert replay.offers[-1][0] <= 3 + replay.first_calls.count(False)


def test_savings_weigh_each_run_by_its_bill():
    savings = summarise_replays(
        [
            Replay(Bill(100, 1), Bill(900), [True, True, True], [(4, 0.9), (6, 0.7)]),
            Replay(Bill(150, 2), Bill(100), [False], [(20, 0.2)]),
        ]
    )
    figures = dataclasses.asdict(savings)
    assert figures.pop("first_calls_on_offer") == {"mean": 0.75, "low": 0, "high": 1}
    assert figures == pytest.approx(
        {
            "runs": 2,
            "bill": 0.25,
            "worst_bill": 1.5,
            "costlier_runs": 0.5,
            "runs_with_no_miss": 0.5,
            "list_changes": 1.5,
            "tools_offered": 10,
            "tokens_saved": 0.6,
        }
    )
