"""Which tool follows which: a first-order Markov table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from agent_tool_router.ranking.cache import Vectors

_HALF_EVIDENCE = 3.0
_MOST_WEIGHT = 0.7
_TEXT_EXPONENT = 0.4


@dataclass(frozen=True, eq=False)
class Transitions:
    counts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def after(self, name: str) -> Mapping[str, float]:
        return self.counts.get(name, {})

    def added(self, more: Mapping[str, Mapping[str, float]]) -> "Transitions":
        summed = {name: Counter(self.after(name)) + Counter(more[name]) for name in more}
        return Transitions({**self.counts, **summed})


def blend(scores: Vectors, counts: Vectors, asked: float) -> Vectors:
    """Raise the successors of the last tool, by as much as their counts bear out.

    No score falls. `asked` is the chance that the request asks for something else.
    """
    total = float(counts.sum())
    if not total:
        return scores
    prior = counts * (scores + 1e-3) ** _TEXT_EXPONENT
    weight = _MOST_WEIGHT * (1 - asked) ** 2 * total / (total + _HALF_EVIDENCE)
    return np.asarray(scores + (1 - scores) * prior * (weight / prior.sum()), np.float32)
