"""The tools that rows declare."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from agent_tool_router.conversations.content import fields
from agent_tool_router.logs.values import decoded, decoded_list, looks_like_json
from agent_tool_router.tools import Tool, read_tool


def add_declared(known: dict[str, Tool], entries: Iterable[Any]) -> None:
    """A name keeps the first definition that has a description. A bad entry adds nothing."""
    new: dict[str, Tool] = {}
    for entry in own_tools(entries):
        # Most rows repeat the tools of the row before, and reading one copies its schema.
        if isinstance(name := name_of(entry), str) and name in known and known[name].description:
            continue
        tool = _read(entry)
        seen = new.get(tool.name) or known.get(tool.name)
        if seen is None or (tool.description and not seen.description):
            new[tool.name] = tool
    known.update(new)


def own_tools(entries: Iterable[Any]) -> Iterator[Any]:
    """Skip the provider's built-in tools and bare names, and flatten namespaces."""
    for entry in entries:
        entry = decoded(entry, "a tool") if looks_like_json(entry) else entry
        kind = fields(entry)("type")
        if kind == "namespace":
            yield from own_tools(decoded_list(fields(entry)("tools"), "tools"))
        elif kind in (None, "function", "custom") and not isinstance(entry, str):
            yield entry


def name_of(entry: Any) -> Any:
    field = fields(entry)
    return field("name") or fields(field("function") or field("custom"))("name")


def _read(entry: Any) -> Tool:
    if isinstance(entry, dict):
        entry = entry.get("function") if isinstance(entry.get("function"), dict) else entry
        if isinstance(schema := entry.get("parameters"), str):
            entry = entry | {"parameters": decoded(schema or None, "a tool's 'parameters'")}
    tool = read_tool(entry)
    schema = _standard(tool.parameters)
    if schema and "properties" not in schema and all(isinstance(v, dict) for v in schema.values()):
        schema = {"type": "object", "properties": schema}  # xLAM lists the properties bare.
    return dataclasses.replace(tool, parameters=schema)


def _standard(schema: Any) -> Any:
    """Drop the None keys that Arrow pads schemas with, and rename ToolACE's "dict" to "object"."""
    if not isinstance(schema, dict):
        return schema
    return {
        key: "object" if (key, value) == ("type", "dict") else _standard(value)
        for key, value in schema.items()
        if value is not None
    }
