"""Count a call once, even if several spans record it or a response has several choices."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from agent_tool_router.conversations import read_conversation
from agent_tool_router.logs.spans import AGENT, SERVER, Span


def with_choices_made(spans: list[Span]) -> list[Span]:
    """Append to each span's messages the choice that the agent acted on, or else the first."""
    made = []
    for position, span in enumerate(spans):
        choices = span.choices or [[]]
        if len(choices) > 1:
            done = _done_next(span, spans[position + 1 :])
            choices = sorted(choices, key=lambda choice: -len(done & _names_and_ids(choice)))
        made.append(replace(span, messages=span.messages + choices[0]))
    return made


def _done_next(span: Span, later: list[Span]) -> set[str | None]:
    """The names and ids of the calls between this request to the model and the next."""
    done: set[str | None] = set()
    for other in later:
        done |= {other.tool, other.call_id}
        if other.messages:
            done |= _names_and_ids(other.messages[len(span.messages) :])
            break
    return done - {None}


def _names_and_ids(messages: list[object]) -> set[str | None]:
    return {mark for call in read_conversation(messages).calls for mark in (call.name, call.id)}


def distinct_executions(spans: list[Span], called: Collection[str]) -> list[Span]:
    """One span for each call, under the name that the agent has for the tool.

    The agent, its MCP client and the server may each record a span for one MCP call. `called`
    holds the tool names in the agent's messages.
    """
    executions = {span.id: span for span in spans if span.tool}
    inner: dict[str, list[Span]] = defaultdict(list)
    outermost: list[Span] = []
    for span in executions.values():
        outer = _outer(span, executions)
        (inner[outer.id] if outer else outermost).append(span)

    def failed(span: Span) -> bool:
        """The outcome of a retried call is that of its last attempt."""
        return span.failed is not False or any(map(failed, inner[span.id][-1:]))

    return [replace(s, failed=failed(s), tool=_agents_name(s, called)) for s in outermost]


def _outer(span: Span, executions: dict[str, Span]) -> Span | None:
    parent = executions.get(span.parent)
    if parent and parent is not span and (span.layer != AGENT or _is_alias(parent.tool, span.tool)):
        return parent
    if span.layer == AGENT:
        return None
    # Match by name and time: transport spans may sit in between, and a server's clock may differ.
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
    """Whether `outer` wraps `inner`. In one layer, a wrapper has the longer (prefixed) name."""
    distinct = outer.layer != inner.layer or len(outer.tool or "") > len(inner.tool or "")
    return distinct and outer.start <= inner.start and inner.end <= outer.end


def _agents_name(span: Span, called: Collection[str]) -> str | None:
    if span.layer == AGENT or span.tool in called:
        return span.tool
    return min((name for name in called if _is_alias(name, span.tool)), default=span.tool)


def _is_alias(name: str | None, own: str | None) -> bool:
    """Whether `name` is the server's tool name `own`, ignoring case, punctuation and any prefix."""
    whole, end = (re.sub(r"[\W_]+", "_", f"_{text}").casefold() for text in (name, own))
    return whole.endswith(end)
