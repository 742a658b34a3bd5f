"""Read log values, which are often JSON inside a string, and under one of several keys."""

import ast
import json
from collections.abc import Iterable, Mapping
from typing import Any

from agent_tool_router.errors import TraceError

_TASK_KEYS = ("task", "task_id", "conversation_id", "session_id", "thread_id")


def first(row: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """The first value that is not missing. Parquet writes a missing one as None, and CSV as ""."""
    for key in keys:
        if (value := row.get(key)) is not None and value != "":
            return value
    return None


def task_of(row: Mapping[str, Any]) -> str | None:
    task = first(row, _TASK_KEYS)
    return None if task is None else str(task)


def looks_like_json(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("[", "{"))


def decoded(value: Any, name: str) -> Any:
    """Parse text that holds JSON, or a Python literal as pandas and some models write it."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except ValueError as error:
        try:
            return ast.literal_eval(value.strip())
        except (ValueError, SyntaxError, TypeError, MemoryError):
            raise TraceError(f"{name} is not valid JSON: {error}") from None


def decoded_list(value: Any, name: str) -> list[Any]:
    """An optional list, or text that holds one."""
    value = None if isinstance(value, str) and not value.strip() else decoded(value, f"'{name}'")
    if value is None:
        return []
    if not isinstance(value, list | tuple):
        raise TraceError(f"'{name}' must be a list, got {type(value).__name__}")
    return list(value)


def as_object(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise TraceError(f"{name} must be an object, got {type(value).__name__}")
    return value
