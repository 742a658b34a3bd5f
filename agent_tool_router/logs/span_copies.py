"""Count a call once, though several spans record it or a reply offers several."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from agent_tool_router.conversations import read_conversation
from agent_tool_router.logs.spans import AGENT, Span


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
        return span.failed or any(map(failed, inner[span.id][-1:]))

    return [replace(s, failed=failed(s), tool=_agents_name(s, called)) for s in outermost]


def _outer(span: Span, executions: dict[str, Span]) -> Span | None:
    parent = executions.get(span.parent)
    if parent and parent is not span and (span.layer != AGENT or _is_alias(parent.tool, span.tool)):
        return parent
    if span.layer == AGENT:
        return None
    # Spans of the transport may lie between, and the server has its own clock.
    above = (
        s for s in executions.values() if s.layer < span.layer and _is_alias(s.tool, span.tool)
    )
    return min(above, key=lambda other: abs(other.start - span.start), default=None)


def _agents_name(span: Span, called: Collection[str]) -> str | None:
    if span.layer == AGENT or span.tool in called:
        return span.tool
    return min((name for name in called if _is_alias(name, span.tool)), default=span.tool)


def _is_alias(name: str | None, own: str | None) -> bool:
    """Whether `name` is a server's `own` name for a tool, or that behind a prefix."""
    if not name or not own or not name.endswith(own):
        return False
    return name == own or not name[-len(own) - 1].isalnum()
