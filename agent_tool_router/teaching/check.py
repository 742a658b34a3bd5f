"""Measure new hints on some of their own requests, which are held back for that."""

from dataclasses import dataclass
from statistics import mean

from agent_tool_router.evaluation.cases import Case, position, request_cases
from agent_tool_router.evaluation.metrics import recall
from agent_tool_router.hints import Hints, ToolHints
from agent_tool_router.router import Router

K = 5
_LEAST_REQUESTS, _MOST_EXAMPLES, _MOST_TASKS, _TASK_SHARE = 10, 300, 100, 0.2


@dataclass(frozen=True, slots=True)
class Gain:
    """Recall@`K` on the held-back requests, with no hints and with the rest of them."""

    requests: int
    before: float
    after: float


def measure(router: Router, hints: Hints, new: Hints) -> Gain | None:
    """`new` is the part of `hints` from which requests are held back. None if it has too few."""
    cases = [
        Case(min(own.examples, key=position), ((name,),))
        for name, own in new.tools.items()
        if len(own.examples) > 1
    ]
    cases = sorted(cases, key=lambda case: position(case.gold[0][0]))[:_MOST_EXAMPLES]
    cases += request_cases(t for t in new.tasks if position(t.query) < _TASK_SHARE)[:_MOST_TASKS]
    if len(cases) < _LEAST_REQUESTS:
        return None
    held_back = {case.query for case in cases}
    tools = {
        name: ToolHints(tuple(text for text in own.examples if text not in held_back), own.needs)
        for name, own in hints.tools.items()
    }
    rest = Hints(tools, tuple(task for task in hints.tasks if task.query not in held_back))
    before, after = (
        mean(recall(each.route(case.query, K), case.gold, K) for case in cases)
        for each in (router, router.with_hints(rest.to_dict(), warn=False))
    )
    return Gain(len(cases), before, after)
