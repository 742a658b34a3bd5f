"""When an offer is worth changing, and which tools then keep their places."""

import pytest

from agent_tool_router import Match, Selector
from agent_tool_router.ranking.matches import Ranking
from agent_tool_router.router import Router
from agent_tool_router.selector.rules import Evidence, Offer, Policy
from agent_tool_router.selector.sizing import Limits
from tests.support.agent_messages import assistant, called, names, user


@pytest.fixture
def scores(monkeypatch):
    """Each step's scores by name, in the order in which the steps are ranked."""
    steps = []

    def rank(router, *_, **__):
        return Ranking([Match(router.find(n), s, {}) for n, s in steps.pop(0).items()], 1.0)

    monkeypatch.setattr(Router, "rank", rank)
    return steps


@pytest.mark.parametrize(("call", "enters"), [("find_order", False), ("run_sql", True)])
def test_a_small_gain_is_taken_only_if_the_list_changes_anyway(call, enters, scores, tools):
    scores += [{"find_order": 0.9, "play_song": 0.01}, {"refund_order": 0.05, "play_song": 0.01}]
    offered = Selector(max_tools=2).select([user("my order"), *called(call)], tools)
    assert ("refund_order" in names(offered)) == enters


@pytest.mark.parametrize(("calls", "second"), [([], "refund_order"), (["run_sql"], "git_commit")])
def test_a_request_that_led_to_calls_gives_way_sooner(calls, second, scores, tools):
    scores += [{"refund_order": 0.9, "find_order": 0.1}] * (1 + len(calls))
    scores += [{"play_song": 0.9, "git_commit": 0.2}]
    messages = [user("my order"), *(m for name in calls for m in called(name))]
    offered = Selector(max_tools=2).select([*messages, assistant("Well?"), user("jazz")], tools)
    assert set(names(offered)) == {"play_song", second, *calls}


def revised(offer, scores, new_turn=False, prompt=0, searchable=True):
    policy = Policy(Limits(3), dict.fromkeys(range(9), 100), 9, searchable)
    return offer.revised(Evidence(scores, 3, prompt, new_turn), policy)


OFFER = revised(Offer(), {0: 0.9, 1: 0.2, 2: 0.01})


def test_only_a_clear_gain_changes_the_list():
    assert revised(OFFER, {1: 0.6, 5: 0.05, 0: 0.01}).order == (0, 1, 2)
    assert revised(OFFER, {5: 0.8, 1: 0.1}).order == (0, 1, 5)
    assert revised(OFFER, {5: 0.8, 1: 0.1}, new_turn=True).order == (5, 0, 1)
    assert revised(OFFER, {5: 0.001}, new_turn=True).order == (0, 1, 2)


def test_a_longer_conversation_takes_a_greater_gain():
    assert 5 in revised(OFFER, {5: 0.3}, prompt=500).order
    assert 5 not in revised(OFFER, {5: 0.3}, prompt=50_000).order
    assert 5 in revised(OFFER, {5: 0.9}, prompt=1_000_000).order


def test_with_no_search_to_recover_by_a_smaller_gain_is_enough():
    assert 5 not in revised(OFFER, {5: 0.3}, True, 50_000).order
    assert 5 in revised(OFFER, {5: 0.3}, True, 50_000, searchable=False).order
