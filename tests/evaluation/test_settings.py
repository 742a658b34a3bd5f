"""The comparison of the selector's settings, and the advice that follows from it."""

import pytest

from agent_tool_router import Router, Selector, Tool
from agent_tool_router.conversations import Call, Conversation, Turn
from agent_tool_router.evaluation.advice import advise
from agent_tool_router.evaluation.metrics import Estimate
from agent_tool_router.evaluation.replay import Replayer
from agent_tool_router.evaluation.savings import Savings, summarise_replays
from agent_tool_router.evaluation.settings import (
    DEFAULT,
    DEFERRED,
    Comparison,
    Setting,
    compare_settings,
    settings_for,
)
from agent_tool_router.selector import SEARCH_TOOL
from tests.support.office import OFFICE

TOOLS = [Tool(t.name, f"{t.description}. {'Mind the limits. ' * 30}", t.parameters) for t in OFFICE]
REFUND = Turn(
    "refund Ada's last charge",
    [[Call("billing__list_charges", result="ch_1")], [Call("billing__create_refund", result="ok")]],
)
RUNS = [
    Conversation((REFUND, Turn("now tell the team", [[Call("git__git_log")]]))),
    Conversation((Turn("what is on today?", [[Call("calendar__list_events")]]),)),
]
NO = "You do not need selection."


@pytest.fixture(scope="module")
def router():
    return Router.from_tools(TOOLS)


@pytest.mark.parametrize(
    ("tools", "limits"), [(7, []), (8, [4]), (30, [4, 8]), (60, [4, 8, 16]), (600, [8, 16, 32])]
)
def test_the_limits_follow_the_catalogs_size(tools, limits):
    assert settings_for(tools) == [DEFAULT, DEFERRED, *map(Setting, limits)]


def test_the_figures_are_those_of_a_plain_selector(router):
    comparison = compare_settings(router, RUNS)
    assert (comparison.runs, comparison.runs_without_results) == (2, 1)
    for setting, savings in comparison.savings.items():
        replayer = Replayer(Selector(router, max_tools=setting.max_tools), TOOLS, setting.deferred)
        assert savings == summarise_replays([replayer.replay(run) for run in RUNS])


def test_a_step_is_ranked_once_for_all_settings(router, monkeypatch):
    rank, ranked = Router.rank, []

    def counting(self, query, k, history, **options):
        ranked.append((query, *history))
        return rank(self, query, k, history, **options)

    monkeypatch.setattr(Router, "rank", counting)
    compare_settings(router, RUNS)
    assert 0 < len(ranked) == len(set(ranked))


def test_there_is_no_comparison_without_a_call_of_the_catalog(router):
    run = Conversation((Turn("go", [[Call("retired"), Call(SEARCH_TOOL.name)]]),))
    assert compare_settings(router.with_tools([SEARCH_TOOL]), [run]) is None
    assert compare_settings(router, []) is None


def advice_for(default, deferred=(1, 1), limited=(1, 1), tools=60, offered=12, **options):
    """Each setting is its bill and its share of first calls on offer."""
    figures = {DEFAULT: default, DEFERRED: deferred, Setting(8): limited}
    savings = {
        setting: Savings(9, bill, bill, 0, Estimate(hits, hits, hits), hits, 0, offered, 0)
        for setting, (bill, hits) in figures.items()
    }
    return advise(Comparison(savings, tools, **options))


@pytest.mark.parametrize(
    ("default", "limited", "headline"),
    [
        ((0.9, 0.95), (1, 1), "Use Selector()."),
        ((0.91, 1), (1, 1), NO),
        ((0.3, 0.65), (1, 1), "Use Selector()."),
        ((0.3, 0.64), (1, 1), NO),
        ((0.5, 0.9), (0.46, 0.9), "Use Selector()."),
        ((0.5, 0.9), (0.44, 0.9), "Use Selector(max_tools=8)."),
        ((0.5, 0.9), (0.3, 0.8), "Use Selector()."),
        ((1.1, 0.9), (0.7, 0.9), "Use Selector(max_tools=8)."),
    ],
)
def test_the_rule(default, limited, headline):
    assert advice_for(default, limited=limited).headline == headline


def test_deferred_loading_is_advised_only_if_nothing_else_pays():
    assert advice_for((0.7, 0.9), deferred=(0.3, 0.9)).setting == "default"
    advice = advice_for((1, 0.9), deferred=(0.3, 0.9))
    assert (advice.setting, advice.selector) == ("deferred loading", "Selector()")
    assert "otherwise send every tool" in advice.headline


def test_a_router_of_ones_own_is_in_the_line():
    advice = advice_for((1, 1), limited=(0.5, 1), own_router=True)
    assert advice.selector == "Selector(router, max_tools=8)"


def test_the_reason_for_no_selection():
    whole = advice_for((1, 1), limited=(0.5, 1), offered=60)
    assert (whole.headline, whole.selector) == (NO, None)
    assert "whole catalog" in whole.reason
    assert advice_for((0.95, 1)).reason == "No setting saves 10% of the bill."
    assert "misses too many" in advice_for((0.5, 0.5)).reason
    assert "more than 128 tools" in advice_for((0.5, 0.5), tools=129).reason
