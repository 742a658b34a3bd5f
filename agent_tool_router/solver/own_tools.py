"""The caller's own tools. They are trusted, and run in this process."""

import asyncio
import contextlib
import dataclasses
import functools
import inspect
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from typing import Any

from agent_tool_router.errors import ToolError
from agent_tool_router.solver.errors import CodeError
from agent_tool_router.solver.execution import as_text
from agent_tool_router.tools import Tool, read_tool, read_tools

CallTool = Callable[[str, dict[str, Any]], Any]
"""Takes a tool's name and its arguments, and returns its result. It may be async."""


class OwnTools:
    def __init__(self, tools: Any, call_tool: CallTool | None) -> None:
        tools = list(tools) if isinstance(tools, Iterator) else tools
        definitions = read_tools(tools)
        self._call_tool = call_tool
        self._loops: dict[int, asyncio.AbstractEventLoop] = {}
        groups = tools.items() if isinstance(tools, Mapping) else [(None, tools)]
        self._functions = {
            read_tool(entry, server).name: entry
            for server, entries in groups
            if isinstance(entries, Collection)
            for entry in entries
            if inspect.isroutine(entry) or isinstance(entry, functools.partial)
        }
        self.tools = {tool.name: _without(tool, self._fixed(tool.name)) for tool in definitions}
        if call_tool is None and (idle := self.tools.keys() - self._functions):
            raise ToolError(
                f"the tool {min(idle)!r} is not a Python function: pass call_tool to run it"
            )

    def call(
        self, name: str, arguments: Mapping[str, Any], loop: asyncio.AbstractEventLoop | None
    ) -> str:
        """An async tool runs on `loop`, where its connections live, or else on one of ours."""
        if fixed := arguments.keys() & self._fixed(name):
            raise CodeError(f"the tool has no parameter {min(fixed)!r}")
        try:
            if name in self._functions or self._call_tool is None:
                result = self._functions[name](**arguments)
            else:
                result = self._call_tool(name, dict(arguments))
            if inspect.isawaitable(result):
                waiting = asyncio.run_coroutine_threadsafe(_wait(result), loop or self._loop())
                result = waiting.result()
            return as_text(result)
        except Exception as error:
            raise CodeError(f"{type(error).__name__}: {error}") from error

    def _fixed(self, name: str) -> Collection[str]:
        """What a partial binds, such as whose account it is, is not the LLM's to change."""
        function = self._functions.get(name)
        return function.keywords if isinstance(function, functools.partial) else ()

    def _loop(self) -> asyncio.AbstractEventLoop:
        """Kept, so that connections outlast a call. In a thread, since a notebook's is busy."""
        process = os.getpid()  # The thread does not survive a fork.
        if process not in self._loops:
            loop = self._loops[process] = asyncio.new_event_loop()
            threading.Thread(target=_run, args=[loop], daemon=True).start()
            weakref.finalize(self, loop.call_soon_threadsafe, loop.stop)
        return self._loops[process]


def _without(tool: Tool, names: Collection[str]) -> Tool:
    if not names:
        return tool
    left = {name: part for name, part in tool.parameters["properties"].items() if name not in names}
    return dataclasses.replace(tool, parameters={**tool.parameters, "properties": left})


def _run(loop: asyncio.AbstractEventLoop) -> None:
    with contextlib.closing(loop):
        loop.run_forever()


async def _wait(result: Awaitable[Any]) -> Any:
    try:
        return await result
    except SystemExit as error:  # It would end the loop, and the caller would wait for ever.
        raise RuntimeError(f"the tool exited with {error.code!r}") from error
