"""Read a function's description and schema from its source, which is parsed and never run."""

import ast
import json
import warnings
from typing import Any

from agent_tool_router.solver.errors import CodeError

CHECK = "check"
MAX_CODE_CHARS = 50_000
_SCALARS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "none": "null"}


def read_function(code: str, name: str) -> tuple[str, dict[str, Any]]:
    """The docstring and the parameters' JSON schema, of a typed function that has a check."""
    if len(code) > MAX_CODE_CHARS:
        raise CodeError(f"the code is over {MAX_CODE_CHARS:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(code)
        functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
        for wanted in (name, CHECK):
            if wanted not in functions:
                raise CodeError(f"the code needs a plain top-level `def {wanted}`")
        if not any(isinstance(node, ast.Assert) for node in ast.walk(functions[CHECK])):
            raise CodeError(f"{CHECK}() must assert something about what {name} returns")
        if not (description := (ast.get_docstring(functions[name]) or "").strip()):
            raise CodeError(f"{name} needs a docstring that says what it does")
        definition = description, _parameters(functions[name])
        json.dumps(definition, ensure_ascii=False).encode()  # Raises on a lone surrogate.
        return definition
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise CodeError(f"the code is not valid Python: {error}") from None


def _parameters(function: ast.FunctionDef) -> dict[str, Any]:
    given = function.args
    if given.posonlyargs or given.vararg or given.kwarg:
        raise CodeError(f"{function.name} must take only named parameters: no /, *args or **kwargs")
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults]
    properties, required = {}, []
    for argument, default in zip(
        given.args + given.kwonlyargs, defaults + given.kw_defaults, strict=True
    ):
        if argument.annotation is None:
            raise CodeError(f"the parameter {argument.arg} needs a type annotation")
        properties[argument.arg] = _schema(argument.annotation)
        if default is None:
            required.append(argument.arg)
    return {"type": "object", "properties": properties, "required": required}


def _schema(annotation: ast.expr) -> dict[str, Any]:
    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        return _schema(ast.parse(annotation.value, mode="eval").body)
    if isinstance(annotation, ast.BinOp) and isinstance(annotation.op, ast.BitOr):
        return {"anyOf": [_schema(annotation.left), _schema(annotation.right)]}
    outer, inner = annotation, []
    if isinstance(annotation, ast.Subscript):
        outer, index = annotation.value, annotation.slice
        inner = index.elts if isinstance(index, ast.Tuple) else [index]
    match ast.unparse(outer).removeprefix("typing.").lower(), inner:
        case "any", []:
            return {}
        case "list", [] | [_]:
            return {"type": "array", "items": _schema(inner[0]) if inner else {}}
        case "dict", []:
            return {"type": "object"}
        case "dict", [key, value] if ast.unparse(key) == "str":
            return {"type": "object", "additionalProperties": _schema(value)}
        case "optional", [item]:
            return {"anyOf": [_schema(item), {"type": "null"}]}
        case "union", [_, *_]:
            return {"anyOf": [_schema(item) for item in inner]}
        case "literal", [_, *_] if all(map(_is_choice, inner)):
            return {"enum": [ast.literal_eval(item) for item in inner]}
        case kind, [] if kind in _SCALARS:
            return {"type": _SCALARS[kind]}
    raise CodeError(
        f"arguments arrive as JSON, which has no {ast.unparse(annotation):.80}: use str, int, "
        "float, bool, None, list[...], dict[str, ...], Literal[...] or a union of them"
    )


def _is_choice(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str | int)
