"""Read one tool from a provider's or framework's definition, a function or a pair."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from agent_tool_router.common.limits import MAX_SCHEMA_DEPTH
from agent_tool_router.errors import ToolError
from agent_tool_router.tools.functions import schema_of
from agent_tool_router.tools.tool import SERVER_SEPARATOR, Tool

SCHEMA_FIELDS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "params_json_schema",
    "parameters_json_schema",
)


def read_tool(entry: Any, server: str | None = None) -> Tool:
    """Read one tool. With `server`, it is named `server__tool`."""
    tool = _read(entry)
    name = tool.name
    if server is not None and not name.startswith(server + SERVER_SEPARATOR):
        name = server + SERVER_SEPARATOR + name
    # Copy the dicts, so that the caller's later changes to them cannot affect a router.
    return dataclasses.replace(
        tool,
        name=name,
        server=server or tool.server,
        parameters=_copied(tool.parameters, tool.name),
        metadata=dict(tool.metadata),
    )


def _copied(schema: Any, name: str, depth: int = 0) -> Any:
    if depth > MAX_SCHEMA_DEPTH:
        raise ToolError(f"tool {name!r}: parameters nest over {MAX_SCHEMA_DEPTH} levels deep")
    if isinstance(schema, Mapping):
        return {key: _copied(value, name, depth + 1) for key, value in schema.items()}
    if isinstance(schema, list | tuple):
        return [_copied(value, name, depth + 1) for value in schema]
    return schema


def _read(entry: Any) -> Tool:
    if isinstance(entry, Tool):
        return entry
    if isinstance(entry, tuple | list):
        if len(entry) != 2:
            raise ToolError(f"expected a (name, description) pair, got {len(entry)} items")
        return Tool(*entry)
    if inspect.isroutine(entry) or isinstance(entry, functools.partial):
        return _read_function(entry)
    if field_of(entry, "name") is None:
        # OpenAI Chat nests the definition under the name of its type.
        entry = field_of(entry, "function") or field_of(entry, "custom") or entry
    name = field_of(entry, "name")
    if name is None:
        raise ToolError(f"cannot read a tool from {type(entry).__name__}: it has no name")
    return Tool(
        name,
        field_of(entry, "description") or field_of(entry, "title"),
        _schema(entry),
        field_of(entry, "server"),
        _metadata(entry),
    )


def field_of(entry: Any, name: str) -> Any:
    return entry.get(name) if isinstance(entry, Mapping) else getattr(entry, name, None)


def _schema(entry: Any) -> Any:
    # A LangChain tool's `input_schema` is a class; its JSON properties are in `args`.
    properties = None if isinstance(entry, Mapping) else getattr(entry, "args", None)
    if isinstance(properties, Mapping):
        return {"type": "object", "properties": properties} | _nested_models(entry, properties)
    return next((found for name in SCHEMA_FIELDS if (found := field_of(entry, name))), {})


def _nested_models(entry: Any, properties: Mapping[str, Any]) -> dict[str, Any]:
    """The `$defs` that a LangChain tool's properties refer to. They cost prompt tokens too."""
    if "'$ref'" not in repr(properties):  # LangChain's plain `Tool` has unused definitions.
        return {}
    schema = getattr(entry, "tool_call_schema", {})
    if not isinstance(schema, Mapping):
        schema = (getattr(schema, "model_json_schema", None) or schema.schema)()  # Or Pydantic 1.
    return {name: schema[name] for name in ("$defs", "definitions") if name in schema}


def _metadata(entry: Any) -> dict[str, Any]:
    given = field_of(entry, "metadata")
    metadata = dict(given) if isinstance(given, Mapping) else {}
    annotations = field_of(entry, "annotations")
    if hasattr(annotations, "model_dump"):
        annotations = annotations.model_dump(by_alias=True, exclude_none=True)
    if isinstance(annotations, Mapping) and annotations:
        metadata["annotations"] = dict(annotations)
    if notice := field_of(entry, "deprecated"):
        metadata["deprecated"] = _deprecation(notice)
    return metadata


def _deprecation(notice: Any) -> str | bool:
    """Keep a notice that is text, since it may name the replacement. Any other becomes True."""
    return notice if notice and isinstance(notice, str) else True


def _read_function(function: Callable[..., Any]) -> Tool:
    named = function.func if isinstance(function, functools.partial) else function
    if getattr(named, "__name__", "<lambda>") == "<lambda>":
        raise ToolError("the function has no name; pass a (name, description) pair")
    try:
        schema = schema_of(function)
    except ValueError as error:
        raise ToolError(f"cannot read the parameters of {named.__name__}: {error}") from None
    notice = getattr(named, "__deprecated__", None)
    metadata = {} if notice is None else {"deprecated": _deprecation(notice)}
    return Tool(named.__name__, inspect.getdoc(named) or "", schema, metadata=metadata)
