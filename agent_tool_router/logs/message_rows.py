"""Logs with one message a row."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from agent_tool_router.conversations.content import fields
from agent_tool_router.conversations.flags import reports_failure
from agent_tool_router.errors import TraceError
from agent_tool_router.logs.layouts import Run, run_of
from agent_tool_router.logs.scratch import DiskGroups, Scratch
from agent_tool_router.logs.values import decoded, task_of

Groups = Iterator[tuple[str, Callable[[], list[Run]]]]
"""For each group of rows: its first row's location, and a function that reads it."""

_MESSAGE_TYPE = re.compile(
    r"human|ai|system|tool|function|constructor|reasoning|item_reference|compaction"
    r"|mcp_\w+|\w+_(?:call|output)"
)
_ROW_KEYS = ("query", "calls", "messages", "conversations", "request", "response")
_POSITION = re.compile(r"(?::\d+(?: \(item \d+\))?|\[\d+\]|: item \d+)$")


def is_message(row: Any) -> bool:
    if isinstance(row, tuple):
        return True
    field = fields(row)
    if any(map(field, _ROW_KEYS)) or isinstance(field("input"), list):
        return False
    if field("content") is None and (field("tool"), field("tool_name")) != (None, None):
        return False  # A row of a table, whose "role" or "type" means something else.
    kind = field("type")
    return bool(
        field("role")
        or (field("from") and field("value") is not None)
        or (isinstance(kind, str) and _MESSAGE_TYPE.fullmatch(kind))
    )


class MessageRows:
    """Rows that share a conversation id are one conversation; without ids, a file is one."""

    def __init__(self, scratch: Scratch) -> None:
        self._groups = DiskGroups(scratch, "messages")
        self._objects: dict[str, list[tuple[str, None, Any]]] = {}

    def add(self, location: str, row: Any) -> None:
        origin = _POSITION.sub("", location)
        task = task_of(row) if isinstance(row, dict) else None
        if isinstance(row, dict) and isinstance(calls := row.get("tool_calls"), str):
            row = row | {"tool_calls": decoded(calls or None, "'tool_calls'")}
        try:
            if isinstance(row, dict) and row.get("role") in ("tool", "function"):
                reports_failure(row.get, strict=True)  # A live conversation is read more leniently.
        except TraceError:
            # Keep the row as a failure: a call with no result would be learned as a success.
            row = row | {"is_error": True}
            raise
        finally:
            if task is None and location.endswith("]"):
                # The caller's own list may hold SDK objects, which would not survive JSON.
                self._objects.setdefault(origin, []).append((location, None, row))
            else:
                self._groups.add(
                    ["task", task] if task else ["file", origin], (location, task, row)
                )

    def groups(self) -> Groups:
        for rows in chain(self._objects.values(), self._groups.groups()):
            yield rows[0][0], partial(_read, rows)


def _read(rows: list[Any]) -> list[Run]:
    return [run_of([message for _, _, message in rows], task=rows[0][1])]
