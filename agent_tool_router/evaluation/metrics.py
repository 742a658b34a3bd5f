"""Ranking metrics as pure functions, and their intervals."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from agent_tool_router.evaluation.cases import Case

Gold = Sequence[Sequence[str]]
DEPTH = 10
"""How many tools a ranking must hold for every metric in `METRICS`."""


def first_ranks(ranking: Sequence[str], gold: Gold) -> list[float]:
    """For each need, the 1-based rank of the first tool that meets it; infinite if none does."""
    positions = {name: position for position, name in reversed(list(enumerate(ranking, 1)))}
    return [min(positions.get(name, math.inf) for name in need) for need in gold]


def top(ranking: Sequence[str], gold: Gold, k: int) -> float:
    """1 if some needed tool is among the first k."""
    return float(min(first_ranks(ranking, gold)) <= k)


def recall(ranking: Sequence[str], gold: Gold, k: int) -> float:
    """The share of the needs that the first k tools meet."""
    return sum(position <= k for position in first_ranks(ranking, gold)) / len(gold)


def reciprocal_rank(ranking: Sequence[str], gold: Gold, k: int) -> float:
    """One over the rank of the first needed tool, or 0 if it is not in the top k."""
    return 1 / min(first_ranks(ranking[:k], gold))


def ndcg(ranking: Sequence[str], gold: Gold, k: int) -> float:
    """Normalised discounted gain. A need counts once, however many of its tools are ranked."""
    gain = sum(1 / math.log2(position + 1) for position in set(first_ranks(ranking[:k], gold)))
    return gain / sum(1 / math.log2(position + 2) for position in range(min(k, len(gold))))


METRICS: dict[str, Callable[[Sequence[str], Gold], float]] = {
    "top-1": partial(top, k=1),
    "top-3": partial(top, k=3),
    "top-5": partial(top, k=5),
    "recall@5": partial(recall, k=5),
    "recall@10": partial(recall, k=10),
    "mrr@10": partial(reciprocal_rank, k=10),
    "ndcg@10": partial(ndcg, k=10),
}


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean with its 95% bootstrap interval."""

    mean: float
    low: float
    high: float


def estimate(values: Sequence[float], tasks: Sequence[str], resamples: int = 1000) -> Estimate:
    """Resample whole tasks, because the steps of one task succeed and fail together."""
    _, task_numbers = np.unique(np.array(tasks, dtype=object), return_inverse=True)
    sums, sizes = np.bincount(task_numbers, values), np.bincount(task_numbers)
    generator = np.random.default_rng(0)
    draws = (generator.integers(len(sums), size=len(sums)) for _ in range(resamples))
    low, high = np.quantile([sums[d].sum() / sizes[d].sum() for d in draws], [0.025, 0.975])
    return Estimate(float(np.mean(values)), float(low), float(high))


def summarise(rankings: Sequence[Sequence[str]], cases: Sequence[Case]) -> dict[str, Estimate]:
    """Every metric, over cases that each need at least one tool."""
    tasks = [case.task or (*case.context, case.query)[0] for case in cases]
    pairs = list(zip(rankings, cases, strict=True))
    return {
        name: estimate([metric(ranking, case.gold) for ranking, case in pairs], tasks)
        for name, metric in METRICS.items()
    }
