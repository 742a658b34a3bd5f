"""The JSON schema of a Python function's arguments."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_origin

_JSON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    signature = inspect.signature(function)
    # A string annotation can fail to evaluate, as when only a type checker imports its name.
    with contextlib.suppress(Exception):
        signature = inspect.signature(function, eval_str=True)
    arguments = [
        argument
        for argument in signature.parameters.values()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    ]
    definitions: dict[str, Any] = {}
    schema = {
        "type": "object",
        "properties": {each.name: _property(each.annotation, definitions) for each in arguments},
        "required": [argument.name for argument in arguments if argument.default is argument.empty],
    }
    return schema | {"$defs": definitions} if definitions else schema


def _property(annotation: Any, definitions: dict[str, Any]) -> dict[str, Any]:
    inner = get_args(annotation)
    if get_origin(annotation) is Annotated:
        texts = (n if isinstance(n, str) else getattr(n, "description", None) for n in inner[1:])
        described = {"description": text} if (text := next(filter(None, texts), None)) else {}
        return _property(inner[0], definitions) | described
    if hasattr(annotation, "model_json_schema"):
        with contextlib.suppress(RuntimeError):  # Pydantic raises it for a non-JSON field.
            model: dict[str, Any] = annotation.model_json_schema()
            definitions |= model.pop("$defs", {})
            return model
    if len(inner) == 2 and type(None) in inner and get_origin(annotation) is not dict:
        given = _property(inner[inner[0] is type(None)], definitions)
        return {"anyOf": [given, {"type": "null"}]} if given else {}
    written = annotation if isinstance(annotation, str) else getattr(annotation, "__name__", "")
    json_type = _JSON_TYPES.get(written.partition("[")[0])
    if json_type == "array":  # Some providers refuse an array without `items`.
        return {"type": json_type, "items": _property(inner[0], definitions) if inner else {}}
    return {"type": json_type} if json_type else {}
