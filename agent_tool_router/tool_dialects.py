"""Read tools in the forms that people have them."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from agent_tool_router.errors import ToolError
from agent_tool_router.function_schemas import schema_of
from agent_tool_router.limits import MAX_SCHEMA_DEPTH, MAX_TOOLS
from agent_tool_router.tools import SERVER_SEPARATOR, Tool

_SCHEMA_FIELDS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "params_json_schema",
    "parameters_json_schema",
)
_HOLDER = re.compile(r"tools|functions|function_?declarations|actions|capabilities", re.IGNORECASE)


def read_tools(tools: Any) -> list[Tool]:
    """Read a list of tools, an MCP tool listing, or a mapping of server name to either."""
    by_name: dict[str, Tool] = {}
    for place, server, entry in _entries(tools):
        try:
            tool = read_tool(entry, server)
        except ToolError as error:
            raise ToolError(f"{place}: {error}") from None
        if tool.name in by_name:
            raise ToolError(
                f"{place}: duplicate tool name {tool.name!r}; "
                "pass {server: tools} if two servers share a name"
            )
        if len(by_name) == MAX_TOOLS:
            raise ToolError(f"tools: more than {MAX_TOOLS:,} tools")
        by_name[tool.name] = tool
    return list(by_name.values())


def read_tool(entry: Any, server: str | None = None) -> Tool:
    """Read one tool. With `server`, it is named `server__tool`."""
    tool = _read(entry)
    name = tool.name
    if server is not None and not name.startswith(server + SERVER_SEPARATOR):
        name = server + SERVER_SEPARATOR + name
    # Copied, so that a later change to the caller's dicts cannot reach a router.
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
        place = f"tools[{key!r}]"
        if not isinstance(key, str) or not key.strip():
            raise ToolError(f"{place}: a server's name must be text that is not blank")
        if isinstance(value, str):
            yield place, None, (key, value)
            continue
        for position, entry in enumerate(_as_iterable(unwrap_listing(value), place)):
            if tools_of_group(entry) is None:
                yield f"{place}[{position}]", key, entry
            else:
                yield from ((place, server, inner) for _, server, inner in _entries([entry]))


def tools_of_group(value: Any) -> Any:
    """What a server or a toolkit with a name of its own holds. None for anything else."""
    if not isinstance(value, Mapping) or not isinstance(value.get("name"), str):
        return None
    if any(_field(value.get(name), "properties") is not None for name in _SCHEMA_FIELDS):
        return None  # An agent that is offered as a tool.
    return _held_definitions(value)


def _held_definitions(value: Mapping[Any, Any]) -> Any:
    """A list of names, or an empty one, says only what a tool uses."""
    for key, held in value.items():
        if not _HOLDER.fullmatch(str(key)) or not held:
            continue
        if isinstance(held, Mapping):
            if inner := _held_definitions(held):
                return inner
        elif isinstance(held, list | tuple) and not isinstance(held[0], str):
            return held
    return None


def unwrap_listing(value: Any) -> Any:
    """The list inside a `tools/list` answer. Beside other lists, "tools" is a server's name."""
    if isinstance(value, Mapping) and value.get("jsonrpc") == "2.0":
        if "result" not in value:
            raise ToolError(f"the JSON-RPC message holds no result: {value.get('error')!r:.200}")
        value = value["result"]
    # A text, such as a name or a version, describes the list. A table of servers has none.
    described = isinstance(value, Mapping) and any(
        isinstance(v, str | int | float) for v in value.values()
    )
    if described and (held := _held_definitions(value)):
        return held
    listed = _field(value, "tools")
    if not isinstance(listed, list | tuple):
        return value
    if isinstance(value, Mapping) and any(
        key != "tools" and isinstance(unwrap_listing(other), list | tuple)
        for key, other in value.items()
    ):
        return value
    return listed


def _as_iterable(value: Any, place: str) -> Iterable[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise ToolError(f"{place}: expected a list of tools, got {type(value).__name__}")
    return value


def _read(entry: Any) -> Tool:
    if isinstance(entry, Tool):
        return entry
    if isinstance(entry, tuple | list):
        if len(entry) != 2:
            raise ToolError(f"expected a (name, description) pair, got {len(entry)} items")
        return Tool(*entry)
    if inspect.isroutine(entry) or isinstance(entry, functools.partial):
        return _read_function(entry)
    if _field(entry, "name") is None:
        # OpenAI Chat nests the definition under the name of its type.
        entry = _field(entry, "function") or _field(entry, "custom") or entry
    name = _field(entry, "name")
    if name is None:
        raise ToolError(f"cannot read a tool from {type(entry).__name__}: it has no name")
    return Tool(
        name,
        _field(entry, "description") or _field(entry, "title"),
        _schema(entry),
        _field(entry, "server"),
        _metadata(entry),
    )


def _field(entry: Any, name: str) -> Any:
    return entry.get(name) if isinstance(entry, Mapping) else getattr(entry, name, None)


def _schema(entry: Any) -> Any:
    # A LangChain tool's `input_schema` is a class; its JSON properties are in `args`.
    properties = None if isinstance(entry, Mapping) else getattr(entry, "args", None)
    if isinstance(properties, Mapping):
        return {"type": "object", "properties": properties} | _nested_models(entry, properties)
    return next((found for name in _SCHEMA_FIELDS if (found := _field(entry, name))), {})


def _nested_models(entry: Any, properties: Mapping[str, Any]) -> dict[str, Any]:
    """What the properties of a LangChain tool refer to. It is sent too, and costs tokens."""
    if "'$ref'" not in repr(properties):  # A plain `Tool` defines models that nothing refers to.
        return {}
    schema = getattr(entry, "tool_call_schema", {})
    if not isinstance(schema, Mapping):
        schema = (getattr(schema, "model_json_schema", None) or schema.schema)()  # Or Pydantic 1.
    return {name: schema[name] for name in ("$defs", "definitions") if name in schema}


def _metadata(entry: Any) -> dict[str, Any]:
    given = _field(entry, "metadata")
    metadata = dict(given) if isinstance(given, Mapping) else {}
    annotations = _field(entry, "annotations")
    if hasattr(annotations, "model_dump"):
        annotations = annotations.model_dump(by_alias=True, exclude_none=True)
    if isinstance(annotations, Mapping) and annotations:
        metadata["annotations"] = dict(annotations)
    if notice := _field(entry, "deprecated"):
        metadata["deprecated"] = _deprecation(notice)
    return metadata


def _deprecation(notice: Any) -> str | bool:
    """A text is kept, since it may name the replacement."""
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
