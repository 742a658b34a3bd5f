"""Remember conversations that the Responses API stores, whose requests carry only new items."""

from collections.abc import Iterator
from typing import Any

from agent_tool_router.common.shared_cache import SharedCache
from agent_tool_router.conversations import Call, read_conversation
from agent_tool_router.conversations.state import AgentState, result_as_read
from agent_tool_router.errors import TraceError
from agent_tool_router.selector import SEARCH_TOOL
from agent_tool_router.selector.offer_points import clipped

_REMEMBERED = 2048


class ServerHistory:
    """The parts of recent conversations that the selector reads, by response or conversation id."""

    def __init__(self) -> None:
        self._items: SharedCache[str, list[dict[str, Any]]] = SharedCache(_REMEMBERED)

    def whole(self, continued: str | None, sent: Any) -> list[Any]:
        """The remembered items of the conversation, followed by the new ones."""
        earlier = self._items.get(continued) if continued else None
        return [*map(_at_full_length, earlier or ()), *([sent] if isinstance(sent, str) else sent)]

    def remember(self, name: str, items: list[Any]) -> None:
        try:
            self._items[name] = list(_outline(items))
        except TraceError:  # The selector cannot read it either, and has already logged that.
            return


def _outline(items: list[Any]) -> Iterator[dict[str, Any]]:
    """Strip what the selector does not read: images, files, arguments and most of a long text."""
    conversation, system = read_conversation(items), ""
    for turn in conversation.turns:
        if turn.system != system:
            yield {"role": "system", "content": turn.system.removeprefix(system).strip()}
            system = turn.system
        yield from _saying(turn.said_before)
        yield {"role": "user", "content": clipped(turn.query), "chars": len(turn.query)}
        for group in turn.groups:
            yield from _saying(group[-1].said)
            yield from _calls([call for call in group if not call.built_in])
    if conversation.turns and conversation.turns[-1].replied:
        yield from _saying(conversation.said)


def _at_full_length(item: dict[str, Any]) -> dict[str, Any]:
    """Pad a text that was cut, since the selector weighs a change by the conversation's length."""
    if "chars" not in item:
        return item
    name = "output" if "output" in item else "content"
    return item | {name: item[name].ljust(item["chars"])}


def _saying(text: str) -> list[dict[str, Any]]:
    return [{"role": "assistant", "content": AgentState.of(text).assistant}] if text else []


def _calls(calls: list[Call]) -> Iterator[dict[str, Any]]:
    for call in calls:
        yield {"type": "function_call", "name": call.name, "call_id": call.id}
    for call in calls:
        if call.result is not None:
            whole = call.name == SEARCH_TOOL.name
            text = call.result if whole else result_as_read(call.result, len(calls))
            output = {"output": text, "error": call.failed, "chars": len(call.result)}
            yield {"type": "function_call_output", "call_id": call.id} | output
