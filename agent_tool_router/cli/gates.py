"""The `--fail-under` option."""

import re
from dataclasses import dataclass

import typer

from agent_tool_router.evaluation.metrics import METRICS
from agent_tool_router.evaluation.results import MAX_K, MethodResult, reaches

GATE_FAILED = 3
"""The exit status when a router scores too low."""

DEFAULT_METRIC = "recall@5"
_GATE = re.compile(r"(?:(?P<metric>.+?) *= *)?(?P<number>[0-9]*\.?[0-9]+)(?P<percent>%?)")


@dataclass(frozen=True, slots=True)
class Gate:
    metric: str
    least: float

    def passes(self, result: MethodResult) -> bool:
        return reaches(result.figure(self.metric), self.least)


def read_gate(text: str) -> Gate:
    """Parse a gate. 0.9, 90 and 90% are the same, since a 0.9% gate would always pass."""
    if not (parts := _GATE.fullmatch(text.strip().lower())):
        raise _refusal(f"{text!r} is neither a number such as 90 nor a gate such as top-1=80")
    metric, number = parts["metric"] or DEFAULT_METRIC, float(parts["number"])
    if metric not in METRICS and metric not in (f"recall@{k + 1}" for k in range(MAX_K)):
        raise _refusal(f"{metric!r} is not {', '.join(METRICS)} or recall@K for K up to {MAX_K}")
    if number > 100:
        raise _refusal(f"{text!r} is over 100 per cent")
    return Gate(metric, number / 100 if parts["percent"] or number > 1 else number)


def _refusal(cause: str) -> typer.BadParameter:
    return typer.BadParameter(cause, param_hint="'--fail-under'")
