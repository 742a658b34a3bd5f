"""Read the entries of a request's `tools`, and its `tool_choice`."""

import functools
import operator
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from agent_tool_router.conversations.content import fields
from agent_tool_router.errors import ToolError
from agent_tool_router.tools import Tool, read_tool
from agent_tool_router.tools.dialects import SCHEMA_FIELDS

_OWN_TYPES = (None, "function", "custom")
_SCHEMAS = (*SCHEMA_FIELDS, "args_schema", "args")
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
    """Read an entry as a `Tool`. None for a provider's built-in tool or an unreadable entry."""
    kind = fields(entry)("type")
    if isinstance(kind, str) and kind not in _OWN_TYPES:
        return None
    # A framework's object for a built-in tool has a name, but no description or schema field.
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
    """The raw fields that define a tool. Comparing them is much faster than parsing the tool."""
    kind: type = type(entry)
    if kind is not dict:
        return _state_reader(kind)(entry)
    nested = entry.get("function")
    return entry if nested is None or type(nested) is dict else (entry, state(nested))


@functools.lru_cache(256)
def _state_reader(kind: type) -> Callable[[Any], Any]:
    if issubclass(kind, (*_DATA, Mapping, types.NoneType)):
        return lambda entry: entry
    if issubclass(kind, _FUNCTIONS):
        return lambda entry: (entry, getattr(entry, "__name__", None), entry.__doc__)
    declared = {*getattr(kind, "model_fields", ()), *getattr(kind, "__dataclass_fields__", ())}
    if not declared >= {"name", "description"}:
        return _generic_state
    # If the class declares a schema field, skip computed schemas: they can be slow or deprecated.
    computable = (
        *_PLAIN,
        "__pydantic_extra__",
        *(_SCHEMAS if declared.isdisjoint(_SCHEMAS) else ()),
    )
    names = declared.intersection(_FLAT).union(name for name in computable if hasattr(kind, name))
    flat = operator.attrgetter("__class__", *names)
    return (
        (lambda entry: (flat(entry), _annotations_state(entry)))
        if "annotations" in declared
        else flat
    )


def _generic_state(entry: Any) -> Any:
    nested = getattr(entry, "function", None) or getattr(entry, "custom", None)
    return (
        type(entry),
        [getattr(entry, name, None) for name in _FLAT],
        _annotations_state(entry),
        state(nested),
    )


def _annotations_state(entry: Any) -> Any:
    annotations = getattr(entry, "annotations", None)
    return getattr(annotations, "__dict__", annotations)


def snapshot(value: Any) -> Any:
    """Deep-copy dicts, lists and tuples, to detect later changes. Other objects are shared.

    Equal parts are stored once: schemas are repetitive, and comparing them is memory-bound.
    """
    parts: dict[Any, Any] = {}

    def copied(part: Any) -> Any:
        copy: Any
        if isinstance(part, Mapping):
            copy = {copied(key): copied(item) for key, item in part.items()}
            return parts.setdefault((dict, *map(id, copy), *map(id, copy.values())), copy)
        if isinstance(part, list | tuple):
            copy = (list if isinstance(part, list) else tuple)(map(copied, part))
            return parts.setdefault((type(copy), *map(id, copy)), copy)
        return parts.setdefault(part, part) if type(part) is str else part

    return copied(value)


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
