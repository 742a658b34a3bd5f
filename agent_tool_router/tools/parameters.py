"""The parameters of a tool, however its JSON schema nests them or refers to them."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

Schema = Mapping[Any, Any]

# Keywords that hold a schema, or a list of schemas, for the same value or for its items.
_PARTS = ("allOf", "anyOf", "oneOf", "then", "else", "items", "prefixItems", "additionalProperties")
_TABLES_OF_PARTS = ("patternProperties", "dependentSchemas")
_ENUM_VALUES = 50
_DESCRIPTION_CHARS = 600


def parameter_names(root: Schema) -> Iterator[str]:
    """The names of all parameters, including nested ones, outermost first."""
    return (name for name, _ in _walk(root) if name is not None)


def parameter_text(root: Schema) -> str:
    """The names, descriptions and allowed values of the parameters."""
    parts = []
    for name, schema in _walk(root):
        parts += [name or "", str(schema.get("description") or "")[:_DESCRIPTION_CHARS]]
        if isinstance(values := schema.get("enum"), list):
            parts.extend(map(str, values[:_ENUM_VALUES]))
        elif isinstance(value := schema.get("const"), str):
            parts.append(value)
    return " ".join(filter(None, parts))


def _walk(root: Schema) -> Iterator[tuple[str | None, Schema]]:
    """Yield each schema inside `root`, breadth first, with its name if it is a property.

    Each schema is visited once, so cyclic references end and the time is linear. Definitions that
    nothing refers to are skipped.
    """
    queue, seen = deque([root]), {id(root)}
    while queue:
        for name, inner in _children(queue.popleft(), root):
            if isinstance(inner, Mapping) and id(inner) not in seen:
                seen.add(id(inner))
                queue.append(inner)
                yield name, inner
            elif name is not None:
                yield name, {}


def _children(schema: Schema, root: Schema) -> Iterator[tuple[str | None, Any]]:
    if isinstance(properties := schema.get("properties"), Mapping):
        yield from ((str(name), inner) for name, inner in properties.items())
    for key, value in schema.items():
        if key == "$ref":
            yield None, _resolve_ref(value, root)
        elif key in _PARTS:
            yield from ((None, part) for part in (value if isinstance(value, list) else [value]))
        elif key in _TABLES_OF_PARTS and isinstance(value, Mapping):
            yield from ((None, part) for part in value.values())


def _resolve_ref(reference: Any, root: Schema) -> Any:
    """Resolve a local `$ref`. Returns None for a broken or remote one: nothing is fetched."""
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    found: Any = root
    for step in unquote(reference[2:]).split("/"):
        key = step.replace("~1", "/").replace("~0", "~")
        try:
            found = found[int(key) if isinstance(found, list) else key]
        except (LookupError, TypeError, ValueError):
            return None
    return found
