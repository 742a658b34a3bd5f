"""Labelled requests, and splits that keep a task on one side."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.conversations.traces import Trace, read_trace
from agent_tool_router.errors import TraceError


@dataclass(frozen=True, slots=True)
class Case:
    """A labelled request. `gold` has one need for each required tool: the names that satisfy it."""

    query: str
    gold: tuple[tuple[str, ...], ...]
    context: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    kind: str = ""
    task: str | None = None
    state: AgentState | None = field(default=None, compare=False)
    later: tuple[str, ...] = field(default=(), compare=False)
    """For one step of a run, the tools that were called after it for the same request."""
    trace: Trace | None = field(default=None, compare=False, repr=False)
    """For a held-out step, the whole request that it is a step of."""


def read_case(row: Mapping[str, Any]) -> Case:
    """Read a row that has `query` and `gold`."""
    try:
        trace = read_trace({**row, "calls": row.get("gold")})
    except TraceError as error:
        raise TraceError(str(error).replace("'calls'", "'gold'")) from None
    kind = str(row.get("kind") or "")
    return Case(trace.query, trace.calls, trace.context, trace.history, kind, trace.task)


def request_cases(traces: Iterable[Trace]) -> list[Case]:
    """One case per request, whose gold is every tool that the request led to."""
    return [
        Case(t.query, tuple((name,) for name in t.tools), t.context, t.history, task=t.conversation)
        for t in traces
        if t.calls
    ]


def step_cases(traces: Iterable[Trace]) -> list[Case]:
    """One case per step, whose gold is the tools called next, given the calls so far."""
    return [
        Case(
            s.query, tuple(zip(s.tools)), s.context, s.history, "", t.conversation, s.state, s.later
        )
        for t in traces
        for s in t.steps()
    ]


def position(task: str) -> float:
    """Hash a task to a number in [0, 1), for splits that are reproducible without a seed."""
    digest = hashlib.sha256(task.encode(errors="replace")).digest()
    return int.from_bytes(digest[:6], "big") / 2**48
