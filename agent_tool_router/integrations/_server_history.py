"""Conversations that the Responses API keeps, of which a request holds only the new items."""

from collections.abc import Iterator
from typing import Any

from agent_tool_router.common.shared_cache import SharedCache
from agent_tool_router.conversations import read_conversation
from agent_tool_router.errors import TraceError
from agent_tool_router.selector import SEARCH_TOOL
from agent_tool_router.selector.timeline import clipped

_REMEMBERED = 2048


class ServerHistory:
    """What selection reads of recent conversations, by a response's or a conversation's id."""

    def __init__(self) -> None:
        self._items: SharedCache[str, list[dict[str, Any]]] = SharedCache(_REMEMBERED)

    def whole(self, continued: str | None, sent: Any) -> list[Any]:
        """What is known of the conversation, followed by the new items."""
        earlier = self._items.get(continued) if continued else None
        return [*(earlier or ()), *([sent] if isinstance(sent, str) else sent)]

    def remember(self, name: str, items: list[Any]) -> None:
        try:
            self._items[name] = list(_outline(items))
        except TraceError:  # The selector cannot read it either, and has said so.
            return


def _outline(items: list[Any]) -> Iterator[dict[str, Any]]:
    """Without pictures, files, arguments and any result but a search's, which nothing reads."""
    for turn in read_conversation(items).turns:
        yield {"role": "user", "content": clipped(turn.query)}
        for group in turn.groups:
            calls = [call for call in group if not call.built_in]
            for call in calls:
                yield {"type": "function_call", "name": call.name, "call_id": call.id}
            for call in calls:
                if call.result is not None:
                    found = call.result if call.name == SEARCH_TOOL.name else ""
                    output = {"output": found, "error": call.failed}
                    yield {"type": "function_call_output", "call_id": call.id} | output
