"""Whether fitting helped, and how the new router compares with the one that it would replace.

Two routers are compared only on tasks that neither was fitted on, or else on tasks that both were.
"""

import dataclasses
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.baselines import routed
from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.evaluation.folds import FOLDS, Fold, make_folds
from agent_tool_router.evaluation.metrics import METRICS, Estimate, estimate
from agent_tool_router.evaluation.run import fitted_on
from agent_tool_router.evaluation.seen import fitted_tasks, in_hints
from agent_tool_router.evaluation.settings import Progress
from agent_tool_router.router import Router

METRIC, LEAST_TASKS = "top-1", 20
MARGIN = 0.02
"""How far below zero the whole interval must lie. It allows for the fifth that is held out."""

_MOST_TASKS, _STEPS_A_TASK = 300, 4
_CROSS_VALIDATED_STEPS = 10_000
"""Further folds are fitted only while the sample's steps, once for each, come to no more."""

_STAGE = "Checking"


@dataclass(frozen=True, slots=True)
class Difference:
    """`METRIC` of two routers on the same steps. With too few tasks there are no figures."""

    tasks: int
    held_out: bool = True
    """Whether neither router was fitted on the tasks. If not, both were."""
    before: float | None = None
    after: float | None = None
    gain: Estimate | None = None

    @property
    def verdict(self) -> str:
        if self.gain is None:
            return "too few tasks"
        if self.gain.high < -MARGIN:
            return "worse"
        return "better" if self.gain.low > 0 else "unclear"


class FitCheck(NamedTuple):
    fitting: Difference
    replacing: Difference | None


def check_fit(
    base: Router,
    new: Router,
    old: Router | None,
    traces: Sequence[Trace],
    progress: Progress = lambda stage, done, total: None,
) -> FitCheck:
    """`new` is `base` fitted on logs, of which `traces` is a sample. `old` is what it replaces."""
    unfitted = base.for_tools(new.tools).with_hints(new.hints, warn=False)
    folds = _folds(traces)
    cases = [case for fold in folds for case in fold.cases]
    known_to_base = fitted_tasks(base, cases)
    fresh = _unhinted([case for case in cases if case.task not in known_to_base], new)
    scored: dict[Case, float] = {}
    if _tasks(fresh) >= LEAST_TASKS:
        for number, fold in enumerate(folds):
            progress(_STAGE, number, len(folds))
            fitted = fitted_on(unfitted, fold, _STAGE, lambda stage, done, total: None)
            scored.update(zip(fold.cases, _scores(fitted, fold.cases), strict=True))
        progress(_STAGE, len(folds), len(folds))

    def against(rival: Router, some: list[Case]) -> Difference:
        some = _answerable(some, rival, new)
        if _tasks(some) < LEAST_TASKS:
            return Difference(_tasks(some))
        return _difference(some, _scores(rival, some), [scored[case] for case in some])

    fitting = against(unfitted, fresh)
    if old is None:
        return FitCheck(fitting, None)
    known_to_old = fitted_tasks(old, cases)
    replacing = against(old, _unhinted([c for c in fresh if c.task not in known_to_old], old))
    if replacing.gain is None:
        shared = _on_shared_tasks(old, new, [c for c in cases if c.task in known_to_old])
        replacing = shared or replacing
    return FitCheck(fitting, replacing)


def _on_shared_tasks(old: Router, new: Router, known_to_old: list[Case]) -> Difference | None:
    """When the logs hold little that is new to the old router, both are flattered alike."""
    shared = fitted_tasks(new, known_to_old)
    # `new` learned nothing from a request for a tool that it lacks, and that loss must count.
    cases = [c for c in known_to_old if c.task in shared or not _can_answer(new, c)]
    cases = _answerable(_unhinted(_unhinted(cases, old), new), old, new)
    if _tasks(cases) < LEAST_TASKS:
        return None
    difference = _difference(cases, _scores(old, cases), _scores(new, cases))
    return dataclasses.replace(difference, held_out=False)


def _folds(traces: Sequence[Trace]) -> list[Fold]:
    """The folds of `bench`, but with a few steps from each of many tasks."""
    steps = Counter[str]()
    for trace in traces:
        steps[trace.conversation] += len(trace.calls)
    fits = min(FOLDS, max(1, _CROSS_VALIDATED_STEPS // max(1, steps.total())))
    count = min(_MOST_TASKS, max(2 * LEAST_TASKS, len(steps) * fits // FOLDS))
    held_out = sum(steps[task] for task in sorted(steps, key=position)[:count])
    return [Fold(_thinned(fold.cases), fold.training) for fold in make_folds(traces, held_out)]


def _thinned(cases: Sequence[Case]) -> list[Case]:
    by_task = defaultdict(list)
    for case in cases:
        by_task[case.task].append(case)
    return [c for own in by_task.values() for c in own[:: math.ceil(len(own) / _STEPS_A_TASK)]]


def _unhinted(cases: Sequence[Case], router: Router) -> list[Case]:
    return [case for case, hinted in zip(cases, in_hints(router, cases), strict=True) if not hinted]


def _answerable(cases: Sequence[Case], *routers: Router) -> list[Case]:
    return [case for case in cases if any(_can_answer(router, case) for router in routers)]


def _can_answer(router: Router, case: Case) -> bool:
    return any(router.find(name) for need in case.gold for name in need)


def _scores(router: Router, cases: Sequence[Case]) -> list[float]:
    """Each router reads the logs' names in its own catalog, and misses a tool that it lacks."""

    def own(name: str) -> str:
        return tool.name if (tool := router.find(name)) else name

    rank = routed(router)
    return [METRICS[METRIC](rank(c, 1), [list(map(own, need)) for need in c.gold]) for c in cases]


def _difference(cases: Sequence[Case], before: list[float], after: list[float]) -> Difference:
    gain = estimate(np.subtract(after, before).tolist(), [case.task or "" for case in cases])
    return Difference(_tasks(cases), True, float(np.mean(before)), float(np.mean(after)), gain)


def _tasks(cases: Sequence[Case]) -> int:
    return len({case.task for case in cases})
