"""Calls written like Python, as ToolACE has them: `[Tide Times(port="Brest"), moon()]`."""

import re
from typing import Any

from agent_tool_router.errors import TraceError

_LOOKS_LIKE_CALLS = re.compile(r"\[[^\[\]\n(]+\(\s*(?:\)|[^\s=()]+\s*=)")
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|(?<!\w)'(?:[^'\\]|\\.)*'|[()]""", re.DOTALL)
_SEPARATOR = re.compile(r"\s*,?\s*")


def calls(text: str, names: list[str]) -> list[dict[str, Any]]:
    """Names may hold any character, so they are matched against the row's own tools."""
    text = text.strip()
    if not text.startswith("["):
        return []
    found: list[dict[str, Any]] = []
    position = _after_separator(text, 1)
    while text[position:] != "]":
        fitting = (name for name in names if text.startswith(name + "(", position))
        name = max(fitting, key=len, default=None)
        if name is None:
            if not found and not (text.endswith(")]") and _LOOKS_LIKE_CALLS.match(text)):
                return []  # Prose that starts with a bracket.
            raise TraceError(
                f"expected a call of one of the row's tools at {text[position:]!r:.60}"
            )
        end = _closing_bracket(text, position + len(name), name)
        found.append({"name": name, "arguments": {"text": text[position + len(name) : end]}})
        position = _after_separator(text, end)
    return found


def _after_separator(text: str, position: int) -> int:
    separator = _SEPARATOR.match(text, position)
    return separator.end() if separator else position


def _closing_bracket(text: str, opening: int, name: str) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, opening):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    raise TraceError(f"the call of {name!r} has no closing bracket")
