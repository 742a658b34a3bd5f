import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.metrics import (
    METRICS,
    Estimate,
    estimate,
    ndcg,
    recall,
    summarise,
)
from agent_tool_router.evaluation.no_tool import auc
from agent_tool_router.evaluation.results import MethodResult, recall_curve, token_curve

NAMES = list("abcdefghijkl")
RANKINGS = st.lists(st.sampled_from(NAMES), unique=True)
GOLD = st.lists(st.lists(st.sampled_from(NAMES), min_size=1, max_size=3), min_size=1, max_size=4)


def test_a_worked_example():
    gold = [("b", "c"), ("g",), ("absent",)]
    assert {name: metric(NAMES, gold) for name, metric in METRICS.items()} == pytest.approx(
        {
            "top-1": 0,
            "top-3": 1,
            "top-5": 1,
            "recall@5": 1 / 3,
            "recall@10": 2 / 3,
            "mrr@10": 1 / 2,
            "ndcg@10": (1 / math.log2(3) + 1 / 3) / (1 + 1 / math.log2(3) + 1 / 2),
        }
    )


@pytest.mark.parametrize("ranking", [[], NAMES])
def test_a_tool_past_the_tenth_place_or_unranked_scores_nothing(ranking):
    assert {metric(ranking, [("k",)]) for metric in METRICS.values()} == {0}


def test_a_perfect_ranking_has_full_gain():
    assert ndcg(NAMES, [("b",), ("a", "c")], 10) == pytest.approx(1)


@given(RANKINGS, GOLD)
def test_metrics_are_shares_that_a_wrong_first_tool_cannot_raise(ranking, gold):
    for metric in METRICS.values():
        assert 0 <= metric(["wrong", *ranking], gold) <= metric(ranking, gold) <= 1 + 1e-9


@given(st.lists(st.tuples(RANKINGS, GOLD), min_size=1, max_size=5))
def test_the_curve_is_mean_recall_at_each_k(pairs):
    curve = recall_curve([r for r, _ in pairs], [Case("", gold) for _, gold in pairs], 6)
    means = [sum(recall(*pair, k) for pair in pairs) / len(pairs) for k in range(1, 7)]
    assert curve == pytest.approx(means)


def test_tokens_add_up_along_the_ranking():
    assert token_curve([["a", "b"], ["b"], []], {"a": 30, "b": 60}, 2) == [30, 50]


def test_nineteen_of_twenty_reaches_the_target():
    rankings = [["a"]] * 19 + [["b", "a"]]
    curve = recall_curve(rankings, [Case("", (("a",),))] * 20, 2)
    assert MethodResult(rankings, {}, curve, []).k_for_target == 1
    assert MethodResult(rankings, {}, [0.5, 0.949], []).k_for_target is None


def test_the_interval_matches_the_binomial_one():
    found = estimate([0, 1] * 200, list(map(str, range(400))))
    assert (found.low, found.mean, found.high) == pytest.approx((0.451, 0.5, 0.549), abs=0.008)


def test_copies_within_a_task_do_not_narrow_the_interval():
    values, tasks = [0, 1] * 10, list(map(str, range(20)))
    assert estimate(values * 30, tasks * 30) == estimate(values, tasks)


def test_summarise_gives_every_metric():
    cases = [Case("one", (("a",),)), Case("two", (("b",),))]
    found = summarise([["a"], ["a", "b"]], cases)
    assert list(found) == list(METRICS)
    assert (found["top-1"], found["top-3"]) == (Estimate(0.5, 0, 1), Estimate(1, 1, 1))


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1, max_size=8))
def test_auc_is_the_share_of_pairs_in_order(rows):
    found = auc(*zip(*rows, strict=True), list(map(str, range(len(rows)))))
    wins = [(a > b) + (a == b) / 2 for a, needs in rows if needs for b, other in rows if not other]
    assert (found and found.mean) == (pytest.approx(sum(wins) / len(wins)) if wins else None)
