"""Read the entries of a request's `tools`, and its `tool_choice`."""

import functools
import types
from collections.abc import Iterator, Mapping
from typing import Any

from agent_tool_router.conversations.content import fields
from agent_tool_router.errors import ToolError
from agent_tool_router.tool_dialects import read_tool
from agent_tool_router.tools import Tool

_OWN_TYPES = (None, "function", "custom")
_SCHEMAS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "params_json_schema",
    "parameters_json_schema",
    "args_schema",
    "args",
)
_PLAIN = (
    "name",
    "type",
    "description",
    "title",
    "server",
    "metadata",
    "deprecated",
    "defer_loading",
    "cache_control",
)
_NESTED = ("function", "custom", "annotations")
_FLAT = (*_PLAIN, *_SCHEMAS)
_DATA = (dict, tuple, list)
_FUNCTIONS = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, functools.partial)


def read_entry(entry: Any) -> Tool | None:
    """None for a provider's built-in tool, and for whatever cannot be read."""
    kind = fields(entry)("type")
    if isinstance(kind, str) and kind not in _OWN_TYPES:
        return None
    # A framework's object for a built-in tool has a name, and no place for a definition.
    if not isinstance(entry, (*_DATA, *_FUNCTIONS, Mapping)) and not any(
        hasattr(entry, name) for name in ("description", *_NESTED, *_SCHEMAS)
    ):
        return None
    try:
        return read_tool(entry)
    except (ToolError, TypeError, AttributeError, RecursionError):
        return None


def flag(entry: Any, name: str) -> bool:
    """Whether a provider's option is set on a tool, or on the function that it nests."""
    field = fields(entry)
    return bool(field(name) or fields(field("function"))(name))


def state(entry: Any) -> Any:
    """What a tool is read from, as data that is far quicker to compare than to read."""
    if isinstance(entry, dict):
        nested = entry.get("function")
        return entry if nested is None or type(nested) is dict else (entry, state(nested))
    if entry is None or isinstance(entry, _DATA):
        return entry
    if isinstance(entry, _FUNCTIONS):
        return entry, getattr(entry, "__name__", None), entry.__doc__
    own = getattr(entry, "__dict__", {})
    kind: type = type(entry)
    computed = _computed_fields(kind, own.keys().isdisjoint(_SCHEMAS))
    if computed is None:
        return entry
    values = [kind, *map(own.get, _FLAT)]
    if annotations := own.get("annotations"):
        values.append(getattr(annotations, "__dict__", annotations))
    if nested := own.get("function") or own.get("custom"):
        values.append(state(nested))
    for name in computed:
        values.append(getattr(entry, name, None))
    return values


@functools.lru_cache(256)
def _computed_fields(kind: type, with_schemas: bool) -> tuple[str, ...] | None:
    """Properties and slots; None for a mapping. A schema can be slow to compute."""
    if issubclass(kind, Mapping):
        return None
    names = (*_PLAIN, *_NESTED, *(_SCHEMAS if with_schemas else ()))
    return tuple(name for name in names if hasattr(kind, name))


def snapshot(value: Any) -> Any:
    """A copy that equals `value` until that is changed in place. Objects are not copied."""
    if isinstance(value, Mapping):
        return {key: snapshot(item) for key, item in value.items()}
    if isinstance(value, list):
        return [snapshot(item) for item in value]
    return tuple(map(snapshot, value)) if isinstance(value, tuple) else value


def forced_names(choice: Any) -> Iterator[str]:
    """The names in a `tool_choice` of any provider, `allowed_tools` included."""
    if isinstance(choice, str):
        yield choice
    elif isinstance(choice, list | tuple):
        for item in choice:
            yield from forced_names(item)
    elif choice is not None:
        for name in ("name", "function", "custom", "allowed_tools", "tools"):
            yield from forced_names(fields(choice)(name))


def demands_call(choice: Any) -> bool:
    return choice is True or (fields(choice)("type") or choice) in ("required", "any")
