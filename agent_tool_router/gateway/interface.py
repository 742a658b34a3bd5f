"""The three tools that the gateway lists, and the checks of their arguments."""

import contextlib
from collections.abc import Iterable
from typing import Any

from mcp import types
from pydantic_core import from_json

from agent_tool_router.common.arguments import check_count, check_text
from agent_tool_router.errors import InputError

SEARCH, CALL, CALL_READ_ONLY = "search_tools", "call_tool", "call_read_only_tool"
DEFAULT_LIMIT, MAX_LIMIT = 5, 25

INSTRUCTIONS = (
    f"Most tools here are not listed. Find them with {SEARCH}, then run them with "
    f"{CALL_READ_ONLY} or {CALL}. Search again for each new kind of step."
)
_SEARCH_SCHEMA = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "The task in plain words, or a tool's name."},
        "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT},
    },
    "required": ["query"],
}
_CALL_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": f"The name that {SEARCH} gave."},
        "arguments": {
            "type": "object",
            "description": "The tool's arguments, as in its inputSchema.",
            "additionalProperties": True,
        },
    },
    "required": ["name"],
}


def fixed_tools(servers: Iterable[str]) -> list[types.Tool]:
    """The tools that are always listed. They depend only on the config, so prompt caches hold."""
    return [
        types.Tool(
            name=SEARCH,
            description=(
                f"Find the tools for a task among those of these servers: {', '.join(servers)}. "
                "Returns the best ones with their schemas. Search before you conclude that "
                "something cannot be done."
            ),
            input_schema=_SEARCH_SCHEMA,
            annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
        ),
        types.Tool(
            name=CALL_READ_ONLY,
            description=(
                f"Run a tool found with {SEARCH} whose annotations have readOnlyHint true. "
                f"Prefer this to {CALL}. Any other tool is refused."
            ),
            input_schema=_CALL_SCHEMA,
            annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=True),
        ),
        types.Tool(
            name=CALL,
            description=f"Run any tool found with {SEARCH}, also one that changes or deletes data.",
            input_schema=_CALL_SCHEMA,
            annotations=types.ToolAnnotations(
                read_only_hint=False,
                destructive_hint=True,
                idempotent_hint=False,
                open_world_hint=True,
            ),
        ),
    ]


def read_search(given: dict[str, Any]) -> tuple[str, int]:
    query, limit = check_text(given.get("query"), "query"), given.get("limit")
    if not query.strip():
        raise InputError("query is blank: describe the task, or give a tool's name")
    return query, DEFAULT_LIMIT if limit is None else min(check_count(limit, "limit", 1), MAX_LIMIT)


def read_call(given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    name, arguments = check_text(given.get("name"), "name"), given.get("arguments")
    # Ignoring stray keys would run the tool with its defaults, which is not the intended call.
    if stray := sorted(given.keys() - {"name", "arguments"}):
        raise InputError(f"put {', '.join(stray):.200} inside 'arguments'. No call was sent.")
    if isinstance(arguments, str):  # Models often write a nested object as JSON text.
        # Not `json`, which accepts values that cannot be forwarded: NaN and lone surrogates.
        with contextlib.suppress(ValueError):
            arguments = from_json(arguments, allow_inf_nan=False)
    if not isinstance(arguments, dict | None):
        raise InputError(f"arguments must be a JSON object, got {type(arguments).__name__}")
    return name, arguments or {}
