"""Which tool follows which: a first-order Markov table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from agent_tool_router.encoding.vectors import Vectors

_HALF_EVIDENCE = 3.0
_MAX_WEIGHT = 0.95
_TEXT_EXPONENT = 0.3


@dataclass(frozen=True, eq=False)
class Transitions:
    counts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def after(self, name: str) -> Mapping[str, float]:
        return self.counts.get(name, {})

    def added(self, more: Mapping[str, Mapping[str, float]]) -> "Transitions":
        summed = {name: Counter(self.after(name)) + Counter(more[name]) for name in more}
        return Transitions({**self.counts, **summed})


def blend(scores: Vectors, counts: Vectors, familiar: Vectors | float, others: Vectors) -> Vectors:
    """Raise the scores of the last tool's successors by their counts. No score falls.

    The boost is strong only if the request resembles the successor's logged requests (`familiar`,
    from 0 to 1), or if no other tool scores well (`others` holds those tools' scores).
    """
    total = float(counts.sum())
    if not total:
        return scores
    gate = np.maximum(
        familiar * (1 - others.max(initial=0)) ** 0.5, (1 - min(others.sum(), 1)) ** 3
    )
    prior = counts * (scores + 1e-3) ** _TEXT_EXPONENT
    weight = _MAX_WEIGHT * total / (total + _HALF_EVIDENCE) / prior.sum()
    return np.asarray(scores + (1 - scores) * prior * gate * weight, np.float32)
