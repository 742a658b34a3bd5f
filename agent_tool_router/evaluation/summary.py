"""An evaluation in words, and as JSON. Neither holds the text of a request."""

from dataclasses import asdict
from typing import Any

from agent_tool_router.evaluation.advice import advise
from agent_tool_router.evaluation.metrics import METRICS, Estimate
from agent_tool_router.evaluation.mistakes import confusions, worst_tools
from agent_tool_router.evaluation.results import FITTED, ROUTER, UNHINTED, Evaluation
from agent_tool_router.evaluation.settings import Comparison

SELECTION_COLUMNS = (
    "setting",
    "bill against all tools",
    "first calls on offer",
    "runs with no miss",
    "list changes a run",
    "tools on offer",
)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def interval(estimate: Estimate) -> str:
    return f"{estimate.low * 100:.0f}-{estimate.high * 100:.0f}"


def describe(evaluation: Evaluation) -> str:
    """What was scored, and how."""
    cases = counted(len(evaluation.cases), "step" if evaluation.traces else "request")
    tasks = f" of {counted(len(set(evaluation.tasks)), 'task')}" if evaluation.traces else ""
    sentences = [f"{cases}{tasks}, against {counted(len(evaluation.tools), 'tool')}."]
    if evaluation.folds:
        sentences.append(
            f"The logs have {counted(evaluation.traces, 'trace')}, split by task "
            f"({counted(evaluation.folds, 'fold')}): no step is scored by a router fitted on it."
        )
    if evaluation.no_tool_cases:
        outcome = "led to no call" if evaluation.traces else "needed no tool"
        sentences.append(f"{counted(evaluation.no_tool_cases, 'other request')} {outcome}.")
    if evaluation.duplicates:
        sentences.append(f"{counted(evaluation.duplicates, 'duplicate')} left out.")
    return " ".join(sentences)


def describe_replay(comparison: Comparison) -> str:
    """What was replayed, and what makes its bill less sure."""
    sentences = [
        f"{counted(comparison.runs, 'conversation')} replayed through the selector. The bill is "
        "for input with a prompt cache, and includes a search for each tool that was not on offer."
    ]
    if bare := comparison.runs_without_results:
        which = "them" if bare == comparison.runs else f"{bare:,} of them"
        sentences.append(
            f"The logs hold no results for {which}, so their length is understated, "
            "and selection looks cheaper than it is."
        )
    if not comparison.described:
        sentences.append("The tools have no descriptions, so their cost is understated.")
    return " ".join(sentences)


def selection_rows(comparison: Comparison) -> list[list[str]]:
    """A row of `SELECTION_COLUMNS` for each setting."""
    return [
        [
            setting.name,
            f"{savings.bill:.2f}",
            f"{savings.first_calls_on_offer.mean:.0%} ({interval(savings.first_calls_on_offer)})",
            f"{savings.runs_with_no_miss:.0%}",
            f"{savings.list_changes:.1f}",
            f"{savings.tools_offered:,.1f}",
        ]
        for setting, savings in comparison.savings.items()
    ]


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    def gains(method: str, over: str) -> dict[str, Any]:
        metrics = METRICS if {method, over} <= evaluation.results.keys() else {}
        return {metric: asdict(evaluation.gain(method, over, metric)) for metric in metrics}

    return {
        "tools": len(evaluation.tools),
        "catalog_tokens": sum(evaluation.tokens.values()),
        "cases": len(evaluation.cases),
        "kinds": evaluation.kinds(),
        "tasks": len(set(evaluation.tasks)),
        "no_tool_cases": evaluation.no_tool_cases,
        "duplicates": evaluation.duplicates,
        "traces": evaluation.traces,
        "folds": evaluation.folds,
        "methods": {name: _method(evaluation, name) for name in evaluation.results},
        "gain_from_fitting": gains(FITTED, ROUTER),
        "gain_from_hints": gains(ROUTER, UNHINTED),
        "missing_tools": evaluation.missing,
        "worst_tools": [asdict(tool) for tool in worst_tools(evaluation)],
        "confusions": [
            {"needed": pair.needed, "chosen": pair.chosen, "counts": pair.counts}
            for pair in confusions(evaluation)
        ],
        "warnings": evaluation.warnings,
        "selection": evaluation.selection and _selection(evaluation.selection),
    }


def _selection(comparison: Comparison) -> dict[str, Any]:
    return {
        "runs": comparison.runs,
        "runs_without_results": comparison.runs_without_results,
        "settings": {s.name: asdict(s) | asdict(saved) for s, saved in comparison.savings.items()},
        "recommendation": asdict(advise(comparison)),
    }


def _method(evaluation: Evaluation, name: str) -> dict[str, Any]:
    result = evaluation.results[name]
    return {
        "metrics": {metric: asdict(estimate) for metric, estimate in result.metrics.items()},
        "by_kind": {metric: evaluation.by_kind(name, metric) for metric in METRICS},
        "no_tool_auc": result.no_tool_auc and asdict(result.no_tool_auc),
        "recall_by_k": result.recall,
        "tokens_by_k": result.tokens,
        "k_for_95": result.k_for_target,
    }
