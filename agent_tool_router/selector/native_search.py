"""Tool search in the providers' native forms, which load tools without breaking the prompt cache.

The tools for the first message are loaded from the start, so the list stays the same throughout a
conversation. The model searches for any others.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from agent_tool_router.common.arguments import check_list
from agent_tool_router.conversations import Conversation, read_conversation
from agent_tool_router.conversations.content import fields
from agent_tool_router.errors import InputError, TraceError
from agent_tool_router.selector.entries import read_entry
from agent_tool_router.selector.search_tool import (
    NOTHING_FOUND,
    SEARCH_TOOL,
    SearchCall,
    name_of,
    search_definition,
    search_schema,
)
from agent_tool_router.selector.selector import FAILED_OPEN, Selector, selector_or_default

Definition = Mapping[str, Any]
_SEARCHES = (SEARCH_TOOL.name, "tool_search")
_log = logging.getLogger(__name__)


class _NativeSearch(ABC):
    """The logic shared by providers. A subclass formats the tool list and the search result."""

    _call_type: str

    def __init__(self, tools: Iterable[Definition], selector: Selector | None = None) -> None:
        self._tools = list(check_list(tools, "tools"))
        for position, tool in enumerate(self._tools):
            if not isinstance(tool, Mapping):
                raise InputError(f"tools[{position}] must be a dict, got {type(tool).__name__}")
        self._selector = selector_or_default(selector)

    def tools(self, messages: Any, tool_choice: Any = None) -> list[Definition]:
        """The list to send as the request's `tools`."""
        try:
            conversation = read_conversation(messages)
        except TraceError as error:
            _log.warning(FAILED_OPEN, error)
            return list(self._tools)
        first = next((turn.query for turn in conversation.turns if turn.query), "")
        loaded = self._selector.select(
            first, self._tools, [tool_choice, *_called_without_search(conversation)]
        )
        if len(loaded) == len(self._tools) and not any(t.get("defer_loading") for t in loaded):
            return loaded
        return self._declared(loaded)

    def answer(self, call: Any) -> dict[str, Any] | None:
        """Answer a search call in the model's output. Returns None for any other block or item."""
        search = SearchCall.of(call)
        if search is None or search.kind != self._call_type:
            return None
        found = self._selector.search(search.query, self._tools)
        return self._result(search, [tool for tool in found if read_entry(tool)])

    async def atools(self, messages: Any, tool_choice: Any = None) -> list[Definition]:
        """`tools`, in a worker thread."""
        return await asyncio.to_thread(self.tools, messages, tool_choice)

    async def aanswer(self, call: Any) -> dict[str, Any] | None:
        """`answer`, in a worker thread."""
        return await asyncio.to_thread(self.answer, call)

    @abstractmethod
    def _declared(self, loaded: list[Definition]) -> list[Definition]: ...

    @abstractmethod
    def _result(self, search: SearchCall, found: list[Definition]) -> dict[str, Any]: ...


def _called_without_search(conversation: Conversation) -> list[str]:
    """The tools that were called without being loaded by a search in this conversation."""
    results = (call.raw_result for call in conversation.calls if call.name in _SEARCHES)
    parts = (fields(part) for result in results if isinstance(result, list) for part in result)
    found = [part("tool_name") or part("name") for part in parts]
    return [name for name in conversation.called if name not in found]


class AnthropicToolSearch(_NativeSearch):
    """Declares every tool, most with `defer_loading`, and answers with `tool_reference` blocks."""

    _call_type = "tool_use"

    def __init__(self, tools: Iterable[Definition], selector: Selector | None = None) -> None:
        super().__init__(tools, selector)
        if SEARCH_TOOL.name in map(name_of, self._tools):
            raise InputError(f"tools: the name {SEARCH_TOOL.name!r} is needed for the search tool")

    def _declared(self, loaded: list[Definition]) -> list[Definition]:
        chosen = set(map(id, loaded))
        # A deferred tool cannot carry `cache_control`.
        deferred = [
            {key: value for key, value in tool.items() if key != "cache_control"}
            | {"defer_loading": True}
            for tool in self._tools
            if id(tool) not in chosen
        ]
        return [search_definition("input_schema"), *loaded, *deferred]

    def _result(self, search: SearchCall, found: list[Definition]) -> dict[str, Any]:
        references = [{"type": "tool_reference", "tool_name": name_of(tool)} for tool in found]
        return search.answered(references or NOTHING_FOUND)


class OpenAIToolSearch(_NativeSearch):
    """Declares a client-side `tool_search` of the Responses API, and answers with definitions."""

    _call_type = "tool_search_call"

    def _declared(self, loaded: list[Definition]) -> list[Definition]:
        search = {
            "type": "tool_search",
            "execution": "client",
            "description": SEARCH_TOOL.description,
            "parameters": search_schema(),
        }
        return [*(tool for tool in loaded if fields(tool)("type") != "tool_search"), search]

    def _result(self, search: SearchCall, found: list[Definition]) -> dict[str, Any]:
        return {
            "type": "tool_search_output",
            "execution": "client",
            "call_id": search.id,
            "status": "completed",
            "tools": [{**tool, "defer_loading": True} for tool in found],
        }
