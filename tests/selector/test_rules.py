"""When an offer is worth changing, and which tools then keep their places."""

import pytest

from agent_tool_router import Match, Selector
from agent_tool_router.ranking.matches import Ranking
from agent_tool_router.router import Router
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
