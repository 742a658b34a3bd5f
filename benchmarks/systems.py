"""Run a router or a baseline over labelled requests."""

from collections.abc import Callable, Sequence
from typing import Any

from agent_tool_router import Router
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.metrics import DEPTH, summarise

Rankings = list[list[str]]


def routed(
    router: Router, cases: Sequence[Case], context: bool = True, history: bool = True
) -> Rankings:
    return [
        router.route(
            c.query,
            DEPTH,
            c.history if history else (),
            context=c.context if context else (),
            state=c.state,
        )
        for c in cases
    ]


def each(baseline: Callable[[Case, int], list[str]], cases: Sequence[Case]) -> Rankings:
    return [baseline(case, DEPTH) for case in cases]


def scored(systems: dict[str, Rankings], cases: Sequence[Case]) -> dict[str, Any]:
    """For each system and metric: the mean, and the ends of its 95% interval."""
    return {
        "requests": len(cases),
        "systems": {
            system: {
                name: [e.mean, e.low, e.high] for name, e in summarise(rankings, cases).items()
            }
            for system, rankings in systems.items()
        },
    }
