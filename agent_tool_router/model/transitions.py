"""Which tool follows which: a first-order Markov table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from agent_tool_router.encoding.vectors import Vectors

_HALF_EVIDENCE = 3.0
_MOST_WEIGHT = 0.95
_TEXT_EXPONENT = 0.3


@dataclass(frozen=True, eq=False)
class Transitions:
    counts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def after(self, name: str) -> Mapping[str, float]:
        return self.counts.get(name, {})

    def added(self, more: Mapping[str, Mapping[str, float]]) -> "Transitions":
        summed = {name: Counter(self.after(name)) + Counter(more[name]) for name in more}
        return Transitions({**self.counts, **summed})


def blend(scores: Vectors, counts: Vectors, familiar: Vectors | float, asked: Vectors) -> Vectors:
    """Raise the successors of the last tool, by as much as their counts bear out. No score falls.

    A habit counts if the request is like those that the successor served (`familiar`, from 0
    to 1), or if it asks for nothing else (`asked` holds the other tools' scores).
    """
    total = float(counts.sum())
    if not total:
        return scores
    room = np.maximum(familiar * (1 - asked.max(initial=0)) ** 0.5, (1 - min(asked.sum(), 1)) ** 3)
    prior = counts * (scores + 1e-3) ** _TEXT_EXPONENT
    weight = _MOST_WEIGHT * total / (total + _HALF_EVIDENCE) / prior.sum()
    return np.asarray(scores + (1 - scores) * prior * room * weight, np.float32)
