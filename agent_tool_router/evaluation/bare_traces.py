"""Rebuild conversations from traces that hold only requests and the names of tools."""

from collections.abc import Iterable, Iterator

from agent_tool_router.conversations import Call, Conversation, Turn
from agent_tool_router.conversations.traces import Trace


def conversations_of(traces: Iterable[Trace]) -> Iterator[Conversation]:
    """A trace continues the one before it if its context and history take up where that ended."""
    turns: list[Turn] = []
    called: list[str] = []
    for trace in traces:
        if turns and not _continues(trace, turns, called):
            yield Conversation(tuple(turns))
            turns, called = [], []
        turns += map(Turn, trace.context[len(turns) :])
        # A history does not say which message each call was for, so the latest is assumed.
        turns = turns or [Turn(trace.query)]
        unlogged = trace.history[len(called) :]
        turns[-1].groups += ([Call(name)] for name in unlogged)
        if len(turns) == len(trace.context):
            turns.append(Turn(trace.query))
        turns[-1].groups += ([*map(Call, group)] for group in trace.calls)
        called += (*unlogged, *(name for group in trace.calls for name in group))
    if turns:
        yield Conversation(tuple(turns))


def _continues(trace: Trace, turns: list[Turn], called: list[str]) -> bool:
    messages = [*trace.context, trace.query]
    if messages[: len(turns)] != [turn.query for turn in turns]:
        return False
    if not trace.history:  # Some logs keep the context alone.
        return len(messages) > len(turns)
    return sorted(trace.history[: len(called)]) == sorted(called)
