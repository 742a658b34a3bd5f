"""List the tools of a server that can be offered to a model."""

import functools
import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from mcp import types
from mcp.types.methods import parse_server_result
from pydantic import ValidationError

from agent_tool_router.errors import ToolError

MAX_PAGES = 1_000
_DEFAULT_VERSION = "2025-11-25"
_BROKEN_CHARACTER = "\ufffd"
_log = logging.getLogger(__name__)


async def list_all_tools(
    list_page: Callable[..., Awaitable[types.ListToolsResult]], until: str | None = None
) -> list[types.Tool]:
    """Page through a session's `list_tools`, to its end or to the page with the tool `until`."""
    tools: dict[str, types.Tool] = {}
    cursors: set[str] = set()
    params = None
    for _ in range(MAX_PAGES):
        page = await list_page(params=params)
        for tool in filter(_is_for_model, page.tools):
            tools.setdefault(tool.name, tool)
        if page.next_cursor is None or page.next_cursor in cursors or until in tools:
            return list(tools.values())
        cursors.add(page.next_cursor)
        params = types.PaginatedRequestParams(cursor=page.next_cursor)
    raise ToolError(f"the server's list of tools has not ended after {MAX_PAGES:,} pages")


def _is_for_model(tool: types.Tool) -> bool:
    """A tool may be meant only for the buttons of its server's own interface."""
    meta = tool.meta or {}
    ui = meta.get("ui")
    visibility = ui.get("visibility") if isinstance(ui, Mapping) else None
    if visibility is None:
        return meta.get("openai/visibility") != "private"
    return "model" in (visibility if isinstance(visibility, list) else [visibility])


class SkipMalformedTools:
    """Client middleware. The SDK would refuse a whole list over one tool."""

    def __init__(self, server: str) -> None:
        self._server = server

    async def __call__(self, message: Any, call_next: Any) -> Any:
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        version = message.context.protocol_version or _DEFAULT_VERSION
        tools = [tool for tool in result["tools"] if self._is_sound(tool, result, version)]
        return {**result, "tools": tools}

    def _is_sound(self, tool: Any, page: Mapping[str, Any], version: str) -> bool:
        name = tool.get("name") if isinstance(tool, dict) else None
        about = f"server {self._server!r}: tool {name!r:.200}"
        if problem := _problem(tool, page, version):
            warn_once(f"{about} is left out: {problem}")
        elif _BROKEN_CHARACTER in json.dumps(tool, ensure_ascii=False):
            warn_once(f"{about} has half a character, which is replaced")
        return problem is None


def _problem(tool: Any, page: Mapping[str, Any], version: str) -> str | None:
    try:
        parse_server_result("tools/list", version, {**page, "tools": [tool]})
    except ValidationError as error:
        for each in error.errors():
            if each["loc"][:1] == ("tools",):
                return f"{'.'.join(map(str, each['loc'][2:])) or 'its definition'}: {each['msg']}"
        return None  # The page is at fault, as the SDK will say.
    if not tool["name"].strip() or _BROKEN_CHARACTER in tool["name"]:
        return "its name is blank or has half a character"
    return None


@functools.lru_cache(4096)
def warn_once(problem: str) -> None:
    """Servers are listed repeatedly, and each listing would repeat the warning."""
    _log.warning("%s", problem)
