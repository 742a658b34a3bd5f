"""Put the spans of each trace together into conversations."""

import dataclasses
import logging
from bisect import bisect_right
from collections import Counter, defaultdict
from functools import partial
from itertools import chain
from typing import Any

from agent_tool_router.conversations import Call, Conversation, read_conversation
from agent_tool_router.errors import TraceError
from agent_tool_router.logs.layouts import Run
from agent_tool_router.logs.message_rows import Groups
from agent_tool_router.logs.scratch import DiskGroups, Scratch
from agent_tool_router.logs.span_copies import distinct_executions, with_choices_made
from agent_tool_router.logs.spans import Span, read_span

_Recorded = list[tuple[Span, Conversation]]
_NO_REQUEST = (
    "the trace has tool calls, but no span before them holds the user's message; "
    "turn on content capture, so that spans have it in 'gen_ai.input.messages'"
)
_log = logging.getLogger(__name__)


class Spans:
    """Spans arrive in any order, and those of one trace may be in several files."""

    def __init__(self, scratch: Scratch) -> None:
        self._groups = DiskGroups(scratch, "spans")
        self._first_passed_over: str | None = None
        self._has_gen_ai = False

    def add(self, location: str, row: dict[str, Any]) -> list[Any]:
        """Returns the tools that the span declares."""
        if (found := read_span(location, row)) is None:
            self._first_passed_over = self._first_passed_over or location
            return []
        self._has_gen_ai = True
        trace_id, span, declared = found
        # Parse now, so that a bad span is reported at its own line.
        read_conversation(chain(span.messages, *span.choices))
        self._groups.add(
            trace_id, [getattr(span, field.name) for field in dataclasses.fields(span)]
        )
        # Raised after storing it: a call with no span would be learned as a success.
        if span.failed is None:
            raise TraceError("the span's status does not say whether the call succeeded")
        return declared

    def groups(self) -> Groups:
        if self._first_passed_over and not self._has_gen_ai:
            _log.warning(
                "%s: no span was read, because none has 'gen_ai.*' attributes",
                self._first_passed_over,
            )
        for values in self._groups.groups():
            # An exporter that retries may send a span twice.
            spans = {span.id: span for span in (Span(*value) for value in values)}
            ordered = sorted(spans.values(), key=lambda span: span.start)
            yield ordered[0].location, partial(_runs, ordered)


def _runs(spans: list[Span]) -> list[Run]:
    spans = with_choices_made(spans)
    models = [span for span in spans if not span.tool and not span.is_agent]
    # Agent spans repeat their model spans, so they are only a fallback.
    recorded = _conversations(models) or _conversations([span for span in spans if span.is_agent])
    if any(conversation.history and not conversation.query for _, conversation in recorded):
        raise TraceError(_NO_REQUEST)
    called = {call.name for _, conversation in recorded for call in conversation.calls}
    unmatched = _mark_failures(recorded, distinct_executions(spans, called))
    _attach(unmatched, recorded, [span.start for span in models])
    task = next((span.task for span in spans if span.task), None)
    return [Run(conversation, task=span.task or task) for span, conversation in recorded]


def _conversations(spans: list[Span]) -> _Recorded:
    recorded: _Recorded = []
    so_far: dict[str, list[Any]] = {}
    for span in spans:
        messages = span.messages
        conversation = read_conversation(messages)
        if messages and not conversation.query:
            # The span holds only what is new since the last one.
            messages = so_far.get(span.parent, []) + messages
            conversation = read_conversation(messages)
        if conversation.turns:
            so_far[span.parent] = messages
            if not recorded or _outline(conversation) != _outline(recorded[-1][1]):
                recorded.append((span, conversation))
    return recorded


def _outline(conversation: Conversation) -> list[Any]:
    """A key that is equal for a retried request, and for steps whose calls were not recorded."""
    return [(turn.query, turn.groups) for turn in conversation.turns]


def _asked_before(span: Span, recorded: _Recorded) -> Conversation | None:
    count = bisect_right(recorded, span.start, key=lambda item: item[0].start)
    return recorded[count - 1][1] if count else None


def _mark_failures(recorded: _Recorded, executions: list[Span]) -> list[Span]:
    """Flag the calls whose execution failed. Returns the executions that match no call."""
    copies = _copies_of_calls(recorded)
    unmatched = []
    executed: Counter[Any] = Counter()
    for span in executions:
        asked = _asked_before(span, recorded)
        key = asked and asked.query, span.tool, span.call_id
        calls = (
            copies.get((*key, _count(executed, key)))
            or copies.get(span.call_id)
            or copies.get((*key[:2], "without id", _count(executed, key[:2])), [])
        )
        for call in calls:
            call.failed |= bool(span.failed)
        if not calls:
            unmatched.append(span)
    return unmatched


def _copies_of_calls(recorded: _Recorded) -> dict[Any, list[Call]]:
    """Index every copy of each call, since later spans repeat the earlier calls.

    Ids may be missing or reused, so a call is also indexed as the nth such call in its turn.
    """
    copies: dict[Any, list[Call]] = defaultdict(list)
    for turn in (turn for _, conversation in recorded for turn in conversation.turns):
        seen: Counter[Any] = Counter()
        for call in turn.calls:
            for call_id in {None, call.id or "without id"}:
                key = turn.query, call.name, call_id
                copies[*key, _count(seen, key)].append(call)
            if call.id:
                copies[call.id].append(call)
    return copies


def _count(counts: Counter[Any], key: Any) -> int:
    counts[key] += 1
    return counts[key]


def _attach(executions: list[Span], recorded: _Recorded, model_starts: list[float]) -> None:
    """Add each execution to the last request before it.

    Executions that overlap, or that follow the same model call, form one parallel group.
    """
    group: list[Call] = []
    last_turn, last_step, busy_until = None, 0, 0.0
    for span in executions:
        if (asked := _asked_before(span, recorded)) is None:
            raise TraceError(_NO_REQUEST)
        turn, step = asked.turns[-1], bisect_right(model_starts, span.start)
        together = span.start < busy_until or (len(model_starts) > 1 and step == last_step)
        if turn is not last_turn or not together:
            group = []
            turn.groups.append(group)
        group.append(Call(span.tool or "", span.call_id, failed=bool(span.failed)))
        last_turn, last_step, busy_until = turn, step, max(busy_until, span.end)
