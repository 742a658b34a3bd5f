"""How well a router's confidence tells requests that need a tool from those that need none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.evaluation.metrics import Estimate


def auc(
    confidences: Sequence[float], needs_tool: Sequence[bool], tasks: Sequence[str]
) -> Estimate | None:
    """The chance that a request that needs a tool has the higher confidence; a tie counts half.

    The interval resamples whole tasks. There is no AUC unless there are requests of both kinds.
    """
    needs = np.array(needs_tool, bool)
    if needs.all() or not needs.any():
        return None
    _, levels = np.unique(confidences, return_inverse=True)
    names, task_numbers = np.unique(np.array(tasks, dtype=object), return_inverse=True)

    def weighted(weights: NDArray[Any]) -> float:
        needing, idle = np.bincount(levels, weights * needs), np.bincount(levels, weights * ~needs)
        return float(needing @ (idle.cumsum() - idle / 2) / (needing.sum() * idle.sum()))

    generator, size = np.random.default_rng(0), len(names)
    draws = (np.bincount(generator.integers(size, size=size), minlength=size) for _ in range(1000))
    resamples = (draw[task_numbers] for draw in draws)
    values = [weighted(w) for w in resamples if w[needs].any() and w[~needs].any()]
    low, high = np.quantile(values, [0.025, 0.975])
    return Estimate(weighted(np.ones(len(needs))), float(low), float(high))
