"""Read files of tools."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agent_tool_router.errors import ToolError, TraceError
from agent_tool_router.files.rows import file_rows, files_in, is_table, parse_line, stop
from agent_tool_router.tools import SERVER_SEPARATOR, Tool, read_tool, read_tools
from agent_tool_router.tools.listings import tools_of_group

_OTHER_NAMES = {
    "name": ("tool", "tools", "tool_name", "toolname", "function", "function_name", "operation_id"),
    "description": (
        "tool_description",
        "function_description",
        "desc",
        "summary",
        "purpose",
        "what_it_does",
    ),
    "parameters": ("params", "schema", "input_schema", "inputschema"),
}


def read_tools_file(path: str | os.PathLike[str]) -> list[Tool]:
    """The tools of a file, or of a folder in which each file is named after its server."""
    path = Path(os.path.expanduser(path))
    try:
        if not os.path.isdir(path):
            return _file_tools(path, None)
        servers = {file: Path(file.name.removesuffix(".gz")).stem for file in files_in(path, "*")}
    except TraceError as error:
        raise ToolError(str(error)) from None
    return _distinct((str(file), _file_tools(file, server)) for file, server in servers.items())


def _file_tools(path: Path, server: str | None) -> list[Tool]:
    try:
        rows = list(file_rows(path, stop, split_array=False))
    except TraceError as error:
        raise ToolError(str(error)) from None
    if not rows:
        raise ToolError(f"{path}: the file is empty")
    if is_table(path):
        rows = _with_servers([(location, _from_table(location, row)) for location, row in rows])
    return _distinct(
        (location, _row_tools(location, row, server, len(rows) > 1)) for location, row in rows
    )


def _from_table(location: str, row: dict[str, Any]) -> dict[str, Any]:
    """Its columns are never tools' names, as the keys of a JSON object may be."""
    row = _renamed({key.lower().replace(" ", "_"): value for key, value in row.items()} | row)
    if row.keys().isdisjoint({"name", "function", "tools"}):
        raise ToolError(
            f"{location}: expected the columns 'name' and 'description', got {list(row)}"
        )
    if isinstance(name := row.get("name"), str):
        row["name"] = name.strip("`*")  # As a Markdown table marks it.
    return row


def _with_servers(rows: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Where two rows have one name, the `server` column tells them apart."""
    names = [str(row.get("name")) for _, row in rows]
    if len(set(names)) == len(names) or not all(
        row.get("server") and row.get("name") for _, row in rows
    ):
        return rows
    return [
        (location, row | {"name": f"{row['server']}{SERVER_SEPARATOR}{row['name']}"})
        for location, row in rows
    ]


def _renamed(row: dict[str, Any]) -> dict[str, Any]:
    row = dict(row)
    for column, others in _OTHER_NAMES.items():
        given = next((other for other in others if isinstance(row.get(other), str)), None)
        if given and column not in row:
            row[column] = row.pop(given)
    return row


def _as_definition(row: Any) -> Any:
    """`{"tool": ..., "description": ...}` is one tool, and not two of those names."""
    if not isinstance(row, dict) or "name" in row:
        return row
    renamed = _renamed(row)
    is_tool = {"name", "description"} <= renamed.keys() and len(renamed["name"].split()) == 1
    return renamed if is_tool else row


def _row_tools(location: str, row: Any, server: str | None, one_of_many: bool) -> list[Tool]:
    row = list(map(_as_definition, row)) if isinstance(row, list) else _as_definition(row)
    if tools_of_group(row) is not None:
        row = [row] if one_of_many else row
    elif isinstance(row, dict):
        is_listing = not one_of_many and isinstance(row.get("tools"), list | dict)
        is_named = isinstance(row.get("name"), str) and not is_listing
        if is_named or row.get("type") in ("function", "custom"):
            row = [_with_schema(location, row)]
    elif one_of_many and isinstance(row, list) and row and isinstance(row[0], str):
        row = [row]  # A name and its description.
    try:
        tools = read_tools(row)
        return tools if server is None else [read_tool(tool, server) for tool in tools]
    except ToolError as error:
        raise ToolError(f"{location}: {error}") from None


def _with_schema(location: str, row: dict[str, Any]) -> dict[str, Any]:
    """A table holds a tool's schema as text."""
    if not isinstance(text := row.get("parameters"), str) or not text:
        return row
    if isinstance(schema := parse_line(text), TraceError):
        raise ToolError(f"{location}: 'parameters' is {schema}")
    return row | {"parameters": schema}


def _distinct(parts: Iterable[tuple[str, list[Tool]]]) -> list[Tool]:
    by_name: dict[str, Tool] = {}
    for location, tools in parts:
        for tool in tools:
            if by_name.setdefault(tool.name, tool) is not tool:
                raise ToolError(f"{location}: duplicate tool name {tool.name!r}")
    return list(by_name.values())
