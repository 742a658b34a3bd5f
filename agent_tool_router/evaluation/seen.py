"""Which cases a router has already been told the answer to, by its hints or by its logs."""

from collections.abc import Sequence
from itertools import compress

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.hints import read_hints
from agent_tool_router.hints.hints import example_key
from agent_tool_router.router import Router


def in_hints(router: Router, cases: Sequence[Case]) -> list[bool]:
    """Whether each case's query is an example or a task of the router's hints."""
    hints = read_hints(router.hints)
    texts = (*(text for _, text in hints.examples), *(task.query for task in hints.tasks))
    keys = set(map(example_key, texts))
    return [example_key(case.query) in keys for case in cases]


def fitted_tasks(router: Router, cases: Sequence[Case]) -> set[str | None]:
    """The tasks of which the router was fitted on some request."""
    known = router.was_fitted_on([(case.query, case.context) for case in cases])
    return {case.task for case in compress(cases, known)}
