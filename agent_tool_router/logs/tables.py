"""Rows of one request each: our traces, a query beside a tool, labelled rows, and xLAM."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.conversations.content import within_limit
from agent_tool_router.conversations.flags import EMPTY, reports_failure
from agent_tool_router.conversations.traces import Trace, read_trace
from agent_tool_router.errors import TraceError
from agent_tool_router.files.sheets import is_total
from agent_tool_router.logs.declared import name_of
from agent_tool_router.logs.values import decoded_list, first, looks_like_json, task_of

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
_ANSWERS = ("calls", "gold", *_TOGETHER)
_LONGEST_NULL = max(map(len, EMPTY))
_NOT_LETTERS = re.compile(r"[ _-]")
_SEPARATORS = re.compile(r"[,;|\n]")


def columns(row: Mapping[Any, Any]) -> dict[str, Any]:
    """Normalise column names as for a CSV file, and replace null markers such as "n/a" with ""."""
    named = {str(key).lower().replace(" ", "_"): value for key, value in row.items()}
    return {key: "" if _is_null(key, value) else value for key, value in named.items()}


def _is_null(key: str, value: Any) -> bool:
    if not isinstance(value, str) or len(value) > _LONGEST_NULL:
        return False
    # "none" is a valid query or kind, so only the database null marker counts there.
    return value == "\\N" if key in (*_QUERY, "kind") else value.lower() in EMPTY


def is_table_row(row: Mapping[str, Any]) -> bool:
    row = columns(row)
    return isinstance(first(row, _QUERY), str) and any(key in row for key in (*_ANSWERS, "tools"))


def checked_trace(row: dict[str, Any]) -> Trace:
    trace = read_trace(row)
    if not trace.query or trace.query.isspace():
        raise TraceError("the query is blank")
    if len(trace.query) + sum(map(len, trace.context)) <= MAX_TEXT_CHARS:
        return trace
    context = tuple(map(within_limit, trace.context))
    return dataclasses.replace(trace, query=within_limit(trace.query), context=context)


def read_table_row(given: dict[str, Any]) -> tuple[list[Trace], list[Any]]:
    """The row's trace, and the tools that it declares.

    A row whose calls all failed gives no trace, since an empty one would mean "no tool needed".
    """
    row = columns(given)
    has_answer = any(key in row for key in _ANSWERS)
    if not any(key in row for key in _QUERY) or not (has_answer or "tools" in row):
        raise TraceError(
            "expected 'query' with 'calls' or 'tool', or 'messages', 'conversations' or a span; "
            f"the row has {list(given)!r:.200}"
        )
    if is_total([first(row, _QUERY), first(row, _ANSWERS)]):
        return [], []
    listed = _list(row.get("tools"), "tools")
    if not has_answer and not all(isinstance(name, str) for name in listed):
        raise TraceError("the row declares 'tools', but has no 'calls', 'tool' or 'answers'")
    if first(row, ["gold"]) is not None:
        trace = read_labelled_row(row)
        needed = tuple(names[0] for names in trace.calls)
        trace = dataclasses.replace(trace, calls=(needed,) if needed else ())
        return [] if _failed(row) else [trace], listed
    key, made = _calls(row) if has_answer else ("tools", listed)
    names = [_name(call) for call in made if not (isinstance(call, dict) and _failed(call))]
    if key != "calls" and not all(isinstance(name, str) and name.strip() for name in names):
        raise TraceError(f"'{key}' must hold tool names, got {row[key]!r:.80}")
    # `calls` is in order; the tools of any other column were called together.
    trace = _trace(row, names if key == "calls" else [names])
    return [] if _failed(row) or (made and not names) else [trace], listed


def read_labelled_row(row: dict[str, Any]) -> Trace:
    """Read a row with `gold`. Each item of the trace's `calls` lists the names that meet a need."""
    if not any(key in row for key in _QUERY) or row.get("gold") is None:
        raise TraceError("expected 'query' and 'gold', which is [] if no tool is needed")
    try:
        return _trace(row, _list(row["gold"], "gold"))
    except TraceError as error:
        raise TraceError(re.sub("^'calls'", "'gold'", str(error))) from None


def _trace(row: dict[str, Any], calls: list[Any]) -> Trace:
    query, context = first(row, _QUERY), row.get("context")
    if isinstance(context, str):
        is_list = re.match(r"""\s*\[\s*["'\]]""", context)
        context = decoded_list(context, "context") if is_list else context and [context]
    return checked_trace(
        {
            "query": "" if query is None else query,
            "calls": calls,
            "context": context,
            "history": _list(row.get("history"), "history"),
            "task": task_of(row),
        }
    )


def _calls(row: dict[str, Any]) -> tuple[str, list[Any]]:
    """The column that holds the calls, and its items. An empty cell is null in Parquet."""
    for key in ("calls", *_TOGETHER):
        if first(row, [key]) is not None:
            return key, _list(row[key], key)
    if row.get("calls", "") is None and row.keys().isdisjoint(_TOGETHER):
        raise TraceError("the row's calls are null; give an empty list if there were none")
    return "calls", []


def _name(call: Any) -> Any:
    return name_of(call) if isinstance(call, dict) else call


def _list(value: Any, key: str) -> list[Any]:
    if isinstance(value, str) and not looks_like_json(value):
        return [name for part in _SEPARATORS.split(value) if (name := part.strip())]
    return decoded_list(value, key)


def _failed(row: dict[str, Any]) -> bool:
    """Ignores case and separators in column names, as in `statusCode` or `is-error`."""
    by_letters = {_NOT_LETTERS.sub("", key): value for key, value in columns(row).items()}
    return reports_failure(lambda key: by_letters.get(key.replace("_", "")), strict=True)
