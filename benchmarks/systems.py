"""Run a router or a baseline over labelled requests."""

from collections.abc import Callable, Sequence
from typing import Any

from agent_tool_router import Router
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.metrics import DEPTH, summarise
from benchmarks.classic import Classic, embed

Rankings = list[list[str]]


def routed(
    router: Router, cases: Sequence[Case], context: bool = True, history: bool = True
) -> Rankings:
    return [
        router.route(
            c.query, DEPTH, c.history if history else (), context=c.context if context else ()
        )
        for c in cases
    ]


def each(baseline: Callable[[Case, int], list[str]], cases: Sequence[Case]) -> Rankings:
    return [baseline(case, DEPTH) for case in cases]


def by_classic(
    classic: Classic,
    cases: Sequence[Case],
    alpha: float = 1,
    joined: bool = False,
    dense: float = 0.5,
) -> Rankings:
    """`joined` reads the context and the query as one text. `dense` is the encoder's weight."""
    queries = [" ".join((*case.context, case.query)) if joined else case.query for case in cases]
    rankings = []
    for case, query, vector in zip(cases, queries, embed(classic.model, queries), strict=True):
        lexical, cosines = classic.halves(query, vector)
        scores = (1 - dense) * lexical + dense * cosines
        rankings.append(classic.rerank(scores, case.history, alpha, DEPTH))
    return rankings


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
