"""Split logs by task, so that no step is scored by a router that was fitted on it."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case, position, step_cases
from agent_tool_router.evaluation.dataset import distinct, wording

FOLDS = 5
FIRST_CALL, LATER_CALL = "first call", "later call"


@dataclass(frozen=True)
class Fold:
    cases: list[Case]
    training: list[Trace]
    """The traces of other tasks, except any with the same wording as one of the cases."""


def make_folds(traces: Sequence[Trace], max_steps: int) -> list[Fold]:
    """Hold out the tasks one fifth at a time, stopping once `max_steps` steps are held out.

    So a small log is cross-validated, and a large one is split once.
    """
    by_task = defaultdict(list)
    for trace in traces:
        by_task[trace.conversation].append(trace)
    tasks = sorted(by_task, key=position)
    held_out: list[Case] = []
    for task in tasks:
        if len(held_out) < max_steps:
            held_out += (case for trace in by_task[task] for case in _cases(trace))
    fold_of = {task: index * FOLDS // len(tasks) for index, task in enumerate(tasks)}
    by_fold = defaultdict(list)
    for case in distinct(held_out)[0]:
        by_fold[fold_of[case.task or ""]].append(case)
    folds = []
    for number, cases in by_fold.items():
        said = set(map(wording, cases))
        others = (t for task in tasks if fold_of[task] != number for t in by_task[task])
        folds.append(Fold(cases, [trace for trace in others if wording(trace) not in said]))
    return folds


def _cases(trace: Trace) -> Iterator[Case]:
    if not trace.calls:
        yield Case(trace.query, (), trace.context, trace.history, task=trace.conversation)
    for number, case in enumerate(step_cases([trace])):
        yield dataclasses.replace(case, kind=LATER_CALL if number else FIRST_CALL, trace=trace)
