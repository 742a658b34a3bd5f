"""Count a call once, though several spans record it or a reply offers several."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from agent_tool_router.conversations import read_conversation
from agent_tool_router.logs.spans import AGENT, SERVER, Span


def with_choices_made(spans: list[Span]) -> list[Span]:
    """Each span's messages end in the choice that was acted on, or else in the first."""
    made = []
    for position, span in enumerate(spans):
        choices = span.choices or [[]]
        if len(choices) > 1:
            done = _done_next(span, spans[position + 1 :])
            choices = sorted(choices, key=lambda choice: -len(done & _marks(choice)))
        made.append(replace(span, messages=span.messages + choices[0]))
    return made


def _done_next(span: Span, later: list[Span]) -> set[str | None]:
    """The names and ids of the calls between this request to the model and the next."""
    done: set[str | None] = set()
    for other in later:
        done |= {other.tool, other.call_id}
        if other.messages:
            done |= _marks(other.messages[len(span.messages) :])
            break
    return done - {None}


def _marks(messages: list[object]) -> set[str | None]:
    return {mark for call in read_conversation(messages).calls for mark in (call.name, call.id)}


def distinct_executions(spans: list[Span], called: Collection[str]) -> list[Span]:
    """One span for each call, under the name that the agent has for the tool.

    An MCP call may have a span from the agent, from its MCP client and from the server. `called`
    is the names in the agent's messages.
    """
    executions = {span.id: span for span in spans if span.tool}
    inner: dict[str, list[Span]] = defaultdict(list)
    outermost: list[Span] = []
    for span in executions.values():
        outer = _outer(span, executions)
        (inner[outer.id] if outer else outermost).append(span)

    def failed(span: Span) -> bool:
        """A call that was sent again ended as its last attempt did."""
        return span.failed is not False or any(map(failed, inner[span.id][-1:]))

    return [replace(s, failed=failed(s), tool=_agents_name(s, called)) for s in outermost]


def _outer(span: Span, executions: dict[str, Span]) -> Span | None:
    parent = executions.get(span.parent)
    if parent and parent is not span and (span.layer != AGENT or _is_alias(parent.tool, span.tool)):
        return parent
    if span.layer == AGENT:
        return None
    # Spans of the transport may lie between, and a server has its own clock.
    above = (
        other
        for other in executions.values()
        if _is_alias(other.tool, span.tool)
        and (
            other.layer < span.layer == SERVER
            or (other.layer <= span.layer and _encloses(other, span))
        )
    )
    return min(above, key=lambda other: abs(other.start - span.start), default=None)


def _encloses(outer: Span, inner: Span) -> bool:
    """Two calls of one tool may overlap too, so in one layer only another name tells a copy."""
    distinct = outer.layer != inner.layer or len(outer.tool or "") > len(inner.tool or "")
    return distinct and outer.start <= inner.start and inner.end <= outer.end


def _agents_name(span: Span, called: Collection[str]) -> str | None:
    if span.layer == AGENT or span.tool in called:
        return span.tool
    return min((name for name in called if _is_alias(name, span.tool)), default=span.tool)


def _is_alias(name: str | None, own: str | None) -> bool:
    """Whether `name` is a server's `own` name for a tool, or that respelled or behind a prefix."""
    whole, end = (re.sub(r"[\W_]+", "_", f"_{text}").casefold() for text in (name, own))
    return whole.endswith(end)
