"""Which tool follows which: a first-order Markov table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, eq=False)
class Transitions:
    counts: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def after(self, name: str) -> Mapping[str, float]:
        return self.counts.get(name, {})

    def added(self, more: Mapping[str, Mapping[str, float]]) -> "Transitions":
        summed = {name: Counter(self.after(name)) + Counter(more[name]) for name in more}
        return Transitions({**self.counts, **summed})
