"""Score a router on a data set, beside the baselines and, given logs, a fitted copy of itself."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.errors import InputError
from agent_tool_router.evaluation.baselines import Method, baselines, routed
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.dataset import Dataset, distinct, wording
from agent_tool_router.evaluation.folds import LATER_CALL, Fold, make_folds
from agent_tool_router.evaluation.metrics import Estimate, summarise
from agent_tool_router.evaluation.no_tool import auc
from agent_tool_router.evaluation.results import (
    FITTED,
    MAX_K,
    ROUTER,
    UNHINTED,
    Evaluation,
    MethodResult,
    recall_curve,
    token_curve,
)
from agent_tool_router.evaluation.sample import MAX_STEPS
from agent_tool_router.evaluation.seen import in_hints
from agent_tool_router.evaluation.settings import Progress
from agent_tool_router.hints import read_hints
from agent_tool_router.router import Router
from agent_tool_router.tools import Tool, estimate_tokens

_FEW_TASKS = 30


def evaluate(
    router: Router,
    dataset: Dataset,
    *,
    fit: bool = True,
    max_steps: int = MAX_STEPS,
    progress: Progress = lambda stage, done, total: None,
) -> Evaluation:
    """Score every labelled case or, for logs, whole tasks until there are `max_steps` steps."""
    if not router.tools:
        raise InputError("there are no tools to rank")
    folds, duplicates = _folds(router, dataset, max_steps)
    cases = [case for fold in folds for case in fold.cases]
    needing = [case for case in cases if case.gold]
    if not needing:
        raise InputError("there is nothing to score: no request needs a tool")

    tools = {tool.name: tool for tool in router.tools}
    tokens = {name: estimate_tokens(tool) for name, tool in tools.items()}
    depth = min(MAX_K, len(tools))
    fitting = fit and any(trace.calls for fold in folds for trace in fold.training)
    rankings: dict[str, list[list[str]]] = {}
    confidences: dict[str, list[float]] = {}

    def score(name: str, method: Method, some: Sequence[Case]) -> None:
        done = rankings.setdefault(name, [])
        for case in some:
            if case.gold:
                done.append(method(case, depth))
                progress(f"Scoring {name}", len(done), len(needing))

    def score_router(name: str, scored: Router, some: Sequence[Case]) -> None:
        score(name, routed(scored), some)
        if len(needing) < len(cases):
            confidences.setdefault(name, []).extend(_confidences(scored, some))

    for number, fold in enumerate(folds if fitting else ()):
        fitted = fitted_on(router, fold, f"Fitting fold {number + 1} of {len(folds)}", progress)
        score_router(FITTED, fitted, fold.cases)
    score_router(ROUTER, router, cases)
    hints, unhinted = read_hints(router.hints), router.with_hints({})
    if hints.names:
        score_router(UNHINTED, unhinted, cases)
    for name, method in baselines(unhinted).items():
        score(name, method, cases)

    results = {
        name: MethodResult(
            ranked,
            summarise(ranked, needing),
            recall_curve(ranked, needing, depth),
            token_curve(ranked, tokens, depth),
            _no_tool_auc(confidences[name], cases) if name in confidences else None,
        )
        for name, ranked in rankings.items()
    }
    missing = Counter(
        need[0] for case in needing for need in case.gold if not tools.keys() & set(need)
    )
    unsplit = bool(fit and dataset.traces and not fitting)
    return Evaluation(
        tools,
        tokens,
        needing,
        no_tool_cases=len(cases) - len(needing),
        duplicates=duplicates,
        traces=len(dataset.traces),
        folds=len(folds) if fitting else 0,
        results=results,
        missing=missing,
        warnings=list(_warnings(router, needing, missing, unsplit)),
        hints=hints,
    )


def with_logged_tools(router: Router, dataset: Dataset) -> Router:
    """Add the tools that the logs declare or call, for when there is no other catalog."""
    called = (name for trace in dataset.traces for name in trace.tools)
    return router.with_tools(list(({n: Tool(n) for n in called} | dict(dataset.tools)).values()))


def _folds(router: Router, dataset: Dataset, max_steps: int) -> tuple[list[Fold], int]:
    """The folds and the duplicate count. Resolving names to the catalog's may add duplicates."""
    written = {name for case in dataset.cases for need in case.gold for name in need}
    written |= {name for trace in dataset.traces for name in trace.tools}
    names = {name: tool.name for name in written if (tool := router.find(name))}
    if dataset.traces:
        traces, duplicates = distinct(
            dataclasses.replace(trace, calls=_renamed(trace.calls, names))
            for trace in dataset.traces
        )
        return make_folds(traces, max_steps), dataset.duplicates + duplicates
    cases, duplicates = distinct(
        dataclasses.replace(c, gold=_renamed(c.gold, names), task=c.task or wording(c)[0])
        for c in dataset.cases
    )
    return [Fold(cases, [])], dataset.duplicates + duplicates


def _renamed(
    groups: Sequence[Sequence[str]], names: Mapping[str, str]
) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(names.get(name, name) for name in group) for group in groups)


def fitted_on(router: Router, fold: Fold, label: str, progress: Progress) -> Router:
    """Fit on a fold. Unknown tools are dropped first, or `fit` would warn once for every fold."""
    called = {name for trace in fold.training for name in trace.tools}
    known = set(filter(router.find, called))

    def in_catalog(trace: Trace) -> Trace:
        groups = (tuple(name for name in group if name in known) for group in trace.calls)
        return dataclasses.replace(trace, calls=tuple(groups))

    def report(stage: str, done: int, total: int) -> None:
        progress(label, done, total)

    traces = [trace for trace in map(in_catalog, fold.training) if trace.calls]
    return router.fit(traces, progress=report) if traces else router


def _confidences(router: Router, cases: Sequence[Case]) -> Iterator[float]:
    for case in _before_first_call(cases):
        yield router.rank(
            case.query, 1, case.history, context=case.context, state=case.state
        ).confidence


def _before_first_call(cases: Sequence[Case]) -> list[Case]:
    """The cases before a request's first call, where it is still open whether it needs a tool."""
    return [case for case in cases if case.kind != LATER_CALL]


def _no_tool_auc(confidences: Sequence[float], cases: Sequence[Case]) -> Estimate | None:
    asked = _before_first_call(cases)
    return auc(confidences, [bool(c.gold) for c in asked], [c.task or "" for c in asked])


def _warnings(
    router: Router, cases: Sequence[Case], missing: Counter[str], unsplit: bool
) -> Iterator[str]:
    if missing:
        examples = ", ".join(f"{name!r} ({count})" for name, count in missing.most_common(5))
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        yield f"needed tools that are not in the catalog count as misses: {examples}{more}"
    if any(source["name"] == "logs" for source in router.sources):
        yield "the model was itself fitted on logs: if they held these requests, it scores too high"
    if hinted := len({wording(case) for case in compress(cases, in_hints(router, cases))}):
        yield (
            f"the hints hold {hinted:,} of the scored requests, so the router scores too high: "
            "judge hints on requests that they were not taken from"
        )
    if unsplit:
        yield "no router was fitted, because the logs hold too few different tasks to split"
    if (tasks := len({case.task for case in cases})) < _FEW_TASKS:
        yield f"with so few tasks ({tasks}), the figures and their intervals are rough"
    if not any(tool.description for tool in router.tools):
        yield "the catalog has no descriptions, so BM25 and the token counts rest on names alone"
