"""Read a collection of tools: a list, an MCP listing, or a mapping of servers to either."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agent_tool_router.common.limits import MAX_TOOLS
from agent_tool_router.errors import ToolError
from agent_tool_router.tools.dialects import SCHEMA_FIELDS, field_of, read_tool
from agent_tool_router.tools.tool import Tool

_TOOLS_KEY = re.compile(
    r"tools|functions|function_?declarations|actions|capabilities", re.IGNORECASE
)


def read_tools(tools: Any) -> list[Tool]:
    """Read a list of tools, an MCP tool listing, or a mapping of server name to either."""
    by_name: dict[str, Tool] = {}
    for location, server, entry in _entries(tools):
        try:
            tool = read_tool(entry, server)
        except ToolError as error:
            raise ToolError(f"{location}: {error}") from None
        if tool.name in by_name:
            raise ToolError(
                f"{location}: duplicate tool name {tool.name!r}; "
                "pass {server: tools} if two servers share a name"
            )
        if len(by_name) == MAX_TOOLS:
            raise ToolError(f"tools: more than {MAX_TOOLS:,} tools")
        by_name[tool.name] = tool
    return list(by_name.values())


def _entries(tools: Any) -> Iterator[tuple[str, str | None, Any]]:
    tools = unwrap_listing(tools)
    if not isinstance(tools, Mapping):
        for position, entry in enumerate(_as_iterable(tools, "tools")):
            if (group := tools_of_group(entry)) is None:
                yield f"tools[{position}]", None, entry
                continue
            for at, inner in enumerate(_as_iterable(group, f"tools[{position}].tools")):
                yield f"tools[{position}].tools[{at}]", entry["name"].strip() or None, inner
        return
    if isinstance(tools.get("name"), str) or tools.get("type") == "function":
        raise ToolError("tools: got a single tool; put it in a list")
    for key, value in tools.items():
        location = f"tools[{key!r}]"
        if not isinstance(key, str) or not key.strip():
            raise ToolError(f"{location}: a server's name must be text that is not blank")
        if isinstance(value, str):
            yield location, None, (key, value)
            continue
        for position, entry in enumerate(_as_iterable(unwrap_listing(value), location)):
            if tools_of_group(entry) is None:
                yield f"{location}[{position}]", key, entry
            else:
                yield from ((location, server, inner) for _, server, inner in _entries([entry]))


def tools_of_group(value: Any) -> Any:
    """The tools of a named group, such as `{"name": ..., "tools": [...]}`; otherwise None."""
    if not isinstance(value, Mapping) or not isinstance(value.get("name"), str):
        return None
    if any(field_of(value.get(name), "properties") is not None for name in SCHEMA_FIELDS):
        return None  # It has parameters, so it is an agent offered as a tool.
    return _nested_definitions(value)


def _nested_definitions(value: Mapping[Any, Any]) -> Any:
    """Find tool definitions under a key like "tools", ignoring empty lists and lists of names."""
    for key, held in value.items():
        if not _TOOLS_KEY.fullmatch(str(key)) or not held:
            continue
        if isinstance(held, Mapping):
            if inner := _nested_definitions(held):
                return inner
        elif isinstance(held, list | tuple) and not isinstance(held[0], str):
            return held
    return None


def unwrap_listing(value: Any) -> Any:
    """Unwrap a `tools/list` result. Other values, such as a map of servers, are returned as is."""
    if isinstance(value, Mapping) and value.get("jsonrpc") == "2.0":
        if "result" not in value:
            raise ToolError(f"the JSON-RPC message holds no result: {value.get('error')!r:.200}")
        value = value["result"]
    # A scalar field, such as a name or a version, marks a listing. A map of servers has none.
    has_scalars = isinstance(value, Mapping) and any(
        isinstance(v, str | int | float) for v in value.values()
    )
    if has_scalars and (held := _nested_definitions(value)):
        return held
    listed = field_of(value, "tools")
    if not isinstance(listed, list | tuple):
        return value
    # If other keys hold lists too, this is a map of servers, and one is named "tools".
    if isinstance(value, Mapping) and any(
        key != "tools" and isinstance(unwrap_listing(other), list | tuple)
        for key, other in value.items()
    ):
        return value
    return listed


def _as_iterable(value: Any, location: str) -> Iterable[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise ToolError(f"{location}: expected a list of tools, got {type(value).__name__}")
    return value
