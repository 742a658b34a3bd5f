"""Fields and text, from dicts and SDK objects alike."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.errors import TraceError

Fields = Callable[[str], Any]
"""Looks up a field by name, and returns None if it is missing."""

TEXT_TYPES = frozenset({"text", "input_text", "output_text"})


def fields(value: Any) -> Fields:
    if isinstance(value, (dict, Mapping)):  # dict first: a check against Mapping is slow.
        return value.get
    return lambda name: getattr(value, name, None)


def label(value: Any) -> str | None:
    """Check that a role or type is a string, since it is used as a lookup key."""
    if value is None or isinstance(value, str):
        return value
    raise TraceError(f"a role or a type must be text, got {type(value).__name__}")


def items(value: Any, name: str) -> Sequence[Any]:
    """An optional list."""
    if value is None:
        return ()
    if not isinstance(value, (list, tuple)):
        raise TraceError(f"'{name}' must be a list, got {type(value).__name__}")
    return value


def within_limit(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Cut the middle of a long text, since a request comes before or after a pasted document."""
    half = limit // 2
    return text if len(text) <= limit else f"{text[: half - 1]}\n{text[-half:]}"


def result_text(result: Any) -> str:
    """The text of a tool's result. Data is written as JSON; images and files are left out."""
    if result is None or isinstance(result, str):
        return result or ""
    if isinstance(result, (list, tuple)):
        parts = [fields(part) for part in result]
        if any(part("type") for part in parts):
            return "\n".join(text for part in parts if isinstance(text := part("text"), str))
        return "\n".join(map(result_text, result))
    try:
        return json.dumps(result, ensure_ascii=False, default=str)
    except (TypeError, ValueError):
        return str(result)
