"""Rows of one request each: our traces, a query beside a tool, and xLAM."""

import re
from typing import Any

from agent_tool_router.errors import TraceError
from agent_tool_router.logs.declared import name_of
from agent_tool_router.logs.values import decoded_list, first, looks_like_json, task_of
from agent_tool_router.traces import Trace, read_trace

_QUERY = ("query", "user_query", "request", "prompt", "question", "utterance", "input", "text")
_TOGETHER = (
    "tool",
    "tool_name",
    "tool_names",
    "tool_calls",
    "function",
    "function_name",
    "answers",
)
_SEPARATORS = re.compile(r"[,;|\n]")
_FAILED = frozenset({"error", "failed", "failure"})
_TRUE, _FALSE = frozenset({"true", "yes", "1"}), frozenset({"false", "no", "0"})


def checked_trace(row: dict[str, Any]) -> Trace:
    trace = read_trace(row)
    if not trace.query or trace.query.isspace():
        raise TraceError("the query is blank")
    return trace


def read_table_row(row: dict[str, Any]) -> tuple[Trace, list[Any]]:
    """The row's trace, and the tools that it declares."""
    given = list(row)
    row = {str(key).lower(): value for key, value in row.items()}
    has_answer = any(key in row for key in ("calls", *_TOGETHER))
    if not any(key in row for key in _QUERY) or not (has_answer or "tools" in row):
        raise TraceError(
            "expected 'query' with 'calls' or 'tool', or 'messages', 'conversations' or a span; "
            f"the row has {given!r:.200}"
        )
    listed = _list(row.get("tools"), "tools")
    if not has_answer and not all(isinstance(name, str) for name in listed):
        raise TraceError("the row declares 'tools', but has no 'calls', 'tool' or 'answers'")
    query, context = first(row, _QUERY), row.get("context")
    if isinstance(context, str):
        is_list = re.match(r"""\s*\[\s*["'\]]""", context)
        context = decoded_list(context, "context") if is_list else context and [context]
    trace = {
        "query": "" if query is None else query,
        "calls": _calls(row) if has_answer else [listed],
        "context": context,
        "history": _list(row.get("history"), "history"),
        "task": task_of(row),
    }
    return checked_trace(trace | {"calls": []} if _failed(row) else trace), listed


def _calls(row: dict[str, Any]) -> list[Any]:
    """`calls` is in order; the tools of any other column were called together."""
    if first(row, ["calls"]) is not None:
        return [_name(call) for call in _list(row["calls"], "calls")]
    for key in _TOGETHER:
        if first(row, [key]) is not None:
            names = [_name(call) for call in _list(row[key], key)]
            if not all(isinstance(name, str) and name.strip() for name in names):
                raise TraceError(f"'{key}' must hold tool names, got {row[key]!r:.80}")
            return [names]
    if all(row.get(key) is None for key in ("calls", *_TOGETHER)):
        raise TraceError("the row's calls are null; give an empty list if there were none")
    return []


def _name(call: Any) -> Any:
    return name_of(call) if isinstance(call, dict) else call


def _list(value: Any, key: str) -> list[Any]:
    if isinstance(value, str) and not looks_like_json(value):
        return [name for part in _SEPARATORS.split(value) if (name := part.strip())]
    return decoded_list(value, key)


def _failed(row: dict[str, Any]) -> bool:
    return (
        str(row.get("status")).lower() in _FAILED
        or str(row.get("is_error")).lower() in _TRUE
        or str(row.get("success")).lower() in _FALSE
    )
