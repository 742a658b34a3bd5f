"""Tool search in the providers' native forms, which load tools without breaking the prompt cache.

The tools for the first message are loaded from the start, so the list stays the same throughout a
conversation. The model searches for any others.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from agent_tool_router.common.arguments import check_list
from agent_tool_router.conversations.content import fields
from agent_tool_router.errors import InputError
from agent_tool_router.selector.deferred import claude_content, deferred_copy
from agent_tool_router.selector.entries import flag, read_entry
from agent_tool_router.selector.namespaces import Flattened
from agent_tool_router.selector.search_tool import (
    NOTHING_FOUND,
    SEARCH_TOOL,
    SearchCall,
    name_of,
    result_text,
    search_definition,
    search_schema,
)
from agent_tool_router.selector.selector import Selector, selector_or_default

Definition = Mapping[str, Any]


class _NativeSearch(ABC):
    """The logic shared by providers. A subclass formats the tool list and the search result."""

    _call_type: str

    def __init__(self, tools: Iterable[Definition], selector: Selector | None = None) -> None:
        self._tools = list(check_list(tools, "tools"))
        for position, tool in enumerate(self._tools):
            if not isinstance(tool, Mapping):
                raise InputError(f"tools[{position}] must be a dict, got {type(tool).__name__}")
        self._selector = selector_or_default(selector)
        self._search = search_definition("input_schema", self._tools)

    def tools(self, messages: Any, tool_choice: Any = None) -> list[Definition]:
        """The list to send as the request's `tools`."""
        declared = self._selector.declare(messages, [*self._tools, self._search], tool_choice)
        loaded = [tool for tool in declared.loaded if tool is not self._search]
        if declared.deferred or any(flag(t, "defer_loading") for t in Flattened(loaded).entries):
            return self._declared(loaded, declared.deferred)
        return loaded

    def answer(self, call: Any) -> dict[str, Any] | None:
        """Answer a search call in the model's output. Returns None for any other block or item."""
        search = SearchCall.of(call)
        if search is None or search.kind != self._call_type:
            return None
        return self._result(search)

    async def atools(self, messages: Any, tool_choice: Any = None) -> list[Definition]:
        """`tools`, in a worker thread."""
        return await asyncio.to_thread(self.tools, messages, tool_choice)

    async def aanswer(self, call: Any) -> dict[str, Any] | None:
        """`answer`, in a worker thread."""
        return await asyncio.to_thread(self.answer, call)

    @abstractmethod
    def _declared(self, loaded: list[Definition], rest: list[Definition]) -> list[Definition]: ...

    @abstractmethod
    def _result(self, search: SearchCall) -> dict[str, Any]: ...


class AnthropicToolSearch(_NativeSearch):
    """Declares every tool, most with `defer_loading`, and answers with `tool_reference` blocks."""

    _call_type = "tool_use"

    def __init__(self, tools: Iterable[Definition], selector: Selector | None = None) -> None:
        super().__init__(tools, selector)
        if SEARCH_TOOL.name in map(name_of, self._tools):
            raise InputError(f"tools: the name {SEARCH_TOOL.name!r} is needed for the search tool")

    def _declared(self, loaded: list[Definition], rest: list[Definition]) -> list[Definition]:
        return [self._search, *loaded, *map(deferred_copy, rest)]

    def _result(self, search: SearchCall) -> dict[str, Any]:
        result = self._selector.answer_search(search.query, self._tools)
        if result == NOTHING_FOUND and search.query.strip():  # Routing is broken, so fail open.
            result = result_text([name_of(tool) for tool in self._tools if read_entry(tool)])
        return search.answered(claude_content(result))


class OpenAIToolSearch(_NativeSearch):
    """Declares the picks and a client-side `tool_search`, and answers with tool definitions."""

    _call_type = "tool_search_call"

    def _declared(self, loaded: list[Definition], rest: list[Definition]) -> list[Definition]:
        search = {
            "type": "tool_search",
            "execution": "client",
            "description": self._search["description"],
            "parameters": search_schema(),
        }
        return [*(tool for tool in loaded if fields(tool)("type") != "tool_search"), search]

    def _result(self, search: SearchCall) -> dict[str, Any]:
        found = self._selector.search(search.query, self._tools)
        return {
            "type": "tool_search_output",
            "execution": "client",
            "call_id": search.id,
            "status": "completed",
            "tools": [_deferred(tool) for tool in found if "tools" in tool or read_entry(tool)],
        }


def _deferred(tool: Definition) -> Definition:
    """In a namespace it is the tools that are marked."""
    if tool.get("type") == "namespace":
        return {**tool, "tools": list(map(deferred_copy, tool["tools"]))}
    return deferred_copy(tool)
