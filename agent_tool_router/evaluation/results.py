"""What a benchmark found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.metrics import METRICS, Estimate, estimate, first_ranks
from agent_tool_router.evaluation.settings import Comparison
from agent_tool_router.hints import Hints
from agent_tool_router.tools import Tool

ROUTER, FITTED, UNHINTED = "router", "fitted router", "without hints"
MAX_K = 50
TARGET_RECALL = 0.95


@dataclass(frozen=True)
class MethodResult:
    """One method's figures. `recall` and `tokens` are means, for k from 1."""

    rankings: Sequence[Sequence[str]]
    metrics: Mapping[str, Estimate]
    recall: Sequence[float]
    tokens: Sequence[float]
    no_tool_auc: Estimate | None = None

    @property
    def k_for_target(self) -> int | None:
        """The smallest k that reaches `TARGET_RECALL`, if one does."""
        return next((k for k, r in enumerate(self.recall, 1) if reaches(r, TARGET_RECALL)), None)

    def figure(self, name: str) -> float:
        """A metric, or `recall@K` for any K up to `MAX_K`."""
        if name in self.metrics:
            return self.metrics[name].mean
        return self.recall[min(int(name.removeprefix("recall@")), len(self.recall)) - 1]


@dataclass(frozen=True)
class Evaluation:
    tools: Mapping[str, Tool]
    tokens: Mapping[str, int]
    """What each tool costs in a prompt."""
    cases: Sequence[Case]
    """The cases that need a tool, in the same order as each result's rankings."""
    no_tool_cases: int
    duplicates: int
    traces: int
    """How many distinct traces the logs hold; 0 for labelled rows."""
    folds: int
    """How many routers were fitted."""
    results: Mapping[str, MethodResult]
    """The fitted router if there is one, the router as given and without hints, the baselines."""
    missing: Counter[str]
    """How many cases need each tool that is not in the catalog."""
    warnings: Sequence[str]
    selection: Comparison | None = None
    """For logs, their replay through the selector."""
    hints: Hints = field(default_factory=Hints)
    """Those of the router."""

    @property
    def routers(self) -> list[str]:
        return [name for name in self.results if name in (FITTED, ROUTER)]

    @property
    def subject(self) -> str:
        """The router that the report's headline and `--fail-under` refer to."""
        return self.routers[0]

    @property
    def tasks(self) -> list[str]:
        return [case.task or "" for case in self.cases]

    def values(self, method: str, metric: str) -> list[float]:
        pairs = zip(self.results[method].rankings, self.cases, strict=True)
        return [METRICS[metric](ranking, case.gold) for ranking, case in pairs]

    def gain(self, method: str, over: str, metric: str) -> Estimate:
        """The paired per-case difference, whose interval is far narrower than either method's."""
        gains = np.subtract(self.values(method, metric), self.values(over, metric))
        return estimate(gains.tolist(), self.tasks)

    def kinds(self) -> Counter[str]:
        return Counter(case.kind for case in self.cases)

    def by_kind(self, method: str, metric: str) -> dict[str, float]:
        values, kinds = np.array(self.values(method, metric)), [case.kind for case in self.cases]
        return {kind: float(values[[k == kind for k in kinds]].mean()) for kind in self.kinds()}


def reaches(value: float, target: float) -> bool:
    """Allows for rounding: 19 of 20 is 95%."""
    return value >= target - 1e-9


def recall_curve(rankings: Sequence[Sequence[str]], cases: Sequence[Case], k: int) -> list[float]:
    met = np.zeros(k)
    for ranking, case in zip(rankings, cases, strict=True):
        for position in first_ranks(ranking, case.gold):
            if position <= k:
                met[int(position) - 1] += 1 / len(case.gold)
    return [min(1.0, float(share)) for share in met.cumsum() / len(cases)]


def token_curve(
    rankings: Sequence[Sequence[str]], tokens: Mapping[str, int], k: int
) -> list[float]:
    spent = np.zeros(k)
    for ranking in rankings:
        spent[: len(ranking)] += [tokens[name] for name in ranking[:k]]
    return [float(mean) for mean in spent.cumsum() / len(rankings)]
