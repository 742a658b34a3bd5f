"""Accuracy on the dev data in the repository must match `benchmarks/results/dev.json`."""

import pytest

from benchmarks.dev import score
from benchmarks.record import load_result, model_checksum
from benchmarks.suites import suites_for_gate
from benchmarks.tables import DEV_METRICS

RECORDED = load_result("dev")
# Another CPU rounds differently, which reorders a few near ties. Adding to every embedding the most
# noise seen between AVX-512 and AVX2 moved a suite by at most 4 cases, and the mean by 0.0027.
TOLERANCE_IN_CASES = 5
TOLERANCE_OF_MEAN = 0.003
RENEW = (
    "If that is intended, run `python -m benchmarks.dev --record`, and `python -m benchmarks` for "
    "the other published figures."
)


@pytest.fixture(scope="module")
def measured():
    return dict(score(suites_for_gate()))


def sizes(results):
    return {name: (result["tools"], result["cases"]) for name, result in results.items()}


def test_the_figures_were_recorded_with_the_bundled_model():
    assert RECORDED["produced_by"]["model"] == model_checksum(), f"The model changed. {RENEW}"


def test_the_figures_were_recorded_on_these_suites(measured):
    assert sizes(measured) == sizes(RECORDED["suites"]), f"The suites changed. {RENEW}"


@pytest.mark.parametrize("suite", RECORDED["suites"])
def test_each_suite_scores_as_recorded(measured, suite):
    now, then = measured[suite], RECORDED["suites"][suite]
    moved = [
        f"{metric} {'rose' if now[metric] > then[metric] else 'FELL'} "
        f"from {then[metric]:.1%} to {now[metric]:.1%}"
        for metric in DEV_METRICS
        if round(abs(now[metric] - then[metric]) * then["cases"], 1) > TOLERANCE_IN_CASES
    ]
    assert not moved, f"{suite}: {', '.join(moved)}. {RENEW}"


@pytest.mark.parametrize("metric", DEV_METRICS)
def test_the_mean_over_all_cases_is_as_recorded(measured, metric):
    """This finds a change that is within the tolerance of each suite, but shared by them."""

    def pooled(results):
        total = sum(result[metric] * result["cases"] for result in results.values())
        return total / sum(result["cases"] for result in results.values())

    now, then = pooled(measured), pooled(RECORDED["suites"])
    assert abs(now - then) <= TOLERANCE_OF_MEAN, f"{metric} was {then:.1%}, is {now:.1%}. {RENEW}"


def test_fitting_improves_on_the_unfitted_router(measured):
    """This holds whatever was recorded, so recording again cannot hide a broken `fit`."""
    assert measured["Names only, fitted"]["ndcg@10"] > measured["Names only"]["ndcg@10"]
    numbered = measured["Numbered tools, fitted"]
    chance = 5 / numbered["tools"]
    assert numbered["recall@5"] > 10 * chance
