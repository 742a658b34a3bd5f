"""The caller's own tools. They are trusted, and run in this process."""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from typing import Any

from agent_tool_router.errors import ToolError
from agent_tool_router.solver.errors import CodeError
from agent_tool_router.solver.execution import as_text
from agent_tool_router.tool_dialects import read_tool, read_tools

CallTool = Callable[[str, dict[str, Any]], Any]
"""Takes a tool's name and its arguments, and returns its result. It may be async."""


class OwnTools:
    def __init__(self, tools: Any, call_tool: CallTool | None) -> None:
        tools = list(tools) if isinstance(tools, Iterator) else tools
        self.tools = {tool.name: tool for tool in read_tools(tools)}
        self._call_tool = call_tool
        groups = tools.items() if isinstance(tools, Mapping) else [(None, tools)]
        self._functions = {
            read_tool(entry, server).name: entry
            for server, entries in groups
            if isinstance(entries, Collection)
            for entry in entries
            if inspect.isroutine(entry) or isinstance(entry, functools.partial)
        }
        if call_tool is None and (idle := self.tools.keys() - self._functions):
            raise ToolError(
                f"the tool {min(idle)!r} is not a Python function: pass call_tool to run it"
            )

    def call(
        self, name: str, arguments: Mapping[str, Any], loop: asyncio.AbstractEventLoop | None
    ) -> str:
        """An async tool runs on `loop`, where its connections live, or else on a new one."""
        try:
            if name in self._functions or self._call_tool is None:
                result = self._functions[name](**arguments)
            else:
                result = self._call_tool(name, dict(arguments))
            if inspect.isawaitable(result) and loop:
                result = asyncio.run_coroutine_threadsafe(_wait(result), loop).result()
            elif inspect.isawaitable(result):
                result = asyncio.run(_wait(result))
            return as_text(result)
        except Exception as error:
            raise CodeError(f"{type(error).__name__}: {error}") from error


async def _wait(result: Awaitable[Any]) -> Any:
    return await result
