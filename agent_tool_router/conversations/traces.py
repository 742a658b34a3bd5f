"""The `Trace` type: one request and the calls that answered it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.errors import TraceError

# Bounds on what a step holds, so that a very long run takes linear time.
_CALLS_BEHIND, _GROUPS_AHEAD = 64, 16


@dataclass(frozen=True, slots=True)
class Step:
    """One decision of an agent: what it knew, and the tools that it then called together."""

    query: str
    context: tuple[str, ...]
    history: tuple[str, ...]
    previous: tuple[str, ...]
    """The tools of the step before; several if they were called in parallel."""
    tools: tuple[str, ...]
    later: tuple[str, ...]
    """The tools called after this step, for the same request."""
    state: AgentState | None = None


@dataclass(frozen=True, slots=True)
class Trace:
    """A request and its calls. Each item of `calls` is a group of tools called in no order.

    `context` and `history` are the user's messages and the calls that came before, oldest first.
    Traces with the same `task` stay on one side of a train/test split.
    """

    query: str
    calls: tuple[tuple[str, ...], ...]
    context: tuple[str, ...] = ()
    history: tuple[str, ...] = ()
    task: str | None = None
    states: tuple[AgentState, ...] = field(default=(), compare=False)
    """For a trace that was read from messages, what the agent had before it at each step."""

    def __post_init__(self) -> None:
        """Validate and normalise: lists become tuples, and a bare name becomes a group of one."""
        if not isinstance(self.query, str):
            raise TraceError(f"'query' must be text, got {type(self.query).__name__}")
        calls = _as_list(self.calls, "calls")
        groups = [_names([call] if isinstance(call, str) else call, "calls") for call in calls]
        context = tuple(_as_list(self.context or (), "context"))
        if not all(isinstance(message, str) for message in context):
            raise TraceError("'context' must be a list of texts")
        object.__setattr__(self, "calls", tuple(filter(None, groups)))
        if groups:
            # States that are not one for each group are left from calls that were replaced.
            states = self.states if len(self.states) == len(groups) else ()
            object.__setattr__(self, "states", tuple(compress(states, groups)))
        object.__setattr__(self, "context", context)
        object.__setattr__(self, "history", _names(self.history or (), "history"))
        object.__setattr__(self, "task", None if self.task is None else str(self.task))

    @property
    def conversation(self) -> str:
        """The task, or else the first message, which all traces of a conversation share."""
        return self.task or " ".join((*self.context, self.query)[0].casefold().split())

    @property
    def tools(self) -> tuple[str, ...]:
        """Every tool called, once each, in order."""
        return tuple(dict.fromkeys(name for group in self.calls for name in group))

    def steps(self) -> Iterator[Step]:
        """One step for each group of calls."""
        history, previous = self.history[-_CALLS_BEHIND:], self.history[-1:]
        for position, group in enumerate(self.calls):
            tools = tuple(dict.fromkeys(group))
            ahead = (
                name
                for rest in self.calls[position + 1 : position + _GROUPS_AHEAD]
                for name in rest
            )
            later = tuple(name for name in dict.fromkeys(ahead) if name not in tools)
            state = self.states[position] if self.states else None
            yield Step(self.query, self.context, history, previous, tools, later, state)
            history, previous = (history + tools)[-_CALLS_BEHIND:], tools

    def to_dict(self) -> dict[str, Any]:
        """The trace in our JSON format."""
        calls = [group[0] if len(group) == 1 else list(group) for group in self.calls]
        optional = {"context": list(self.context), "history": list(self.history), "task": self.task}
        return {"query": self.query, "calls": calls} | {k: v for k, v in optional.items() if v}


def read_trace(row: Trace | Mapping[str, Any]) -> Trace:
    """Read one trace in our format."""
    if isinstance(row, Trace):
        return row
    if not isinstance(row, Mapping):
        raise TraceError(f"expected an object with 'query' and 'calls', got {type(row).__name__}")
    fields: list[Any] = [row.get(key) for key in ("query", "calls", "context", "history", "task")]
    return Trace(*fields)


def _as_list(value: Any, key: str) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise TraceError(f"'{key}' must be a list, got {type(value).__name__}")
    return value


def _names(value: Any, key: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(
        isinstance(name, str) and name.strip() for name in value
    ):
        raise TraceError(f"'{key}' must hold tool names, got {value!r:.80}")
    return tuple(value)
