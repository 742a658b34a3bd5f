"""Read and check hints. An error names the place, such as `tools['refund'].examples[2]`."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent_tool_router.common.arguments import check_text
from agent_tool_router.conversations.traces import Trace, read_trace
from agent_tool_router.errors import InputError, TraceError
from agent_tool_router.files.documents import Pairs, read_document
from agent_tool_router.files.text import FENCE, encoding_of
from agent_tool_router.hints.hints import Hints, ToolHints

MAX_HINTS_BYTES, MAX_REQUESTS, MAX_NEEDS = 50_000_000, 200_000, 20
"""`MAX_REQUESTS` applies to the examples and the tasks together."""

TAUGHT = "taught"
"""The key under which `teach` records what it wrote. The router does not read it."""

_TASK_KEYS = ("query", "calls", "context", "history", "task")


def read_hints(source: Any) -> Hints:
    """The hints of a file, or of the mapping that such a file holds."""
    if isinstance(source, Mapping):
        return hints_of(source, "hints")
    if not isinstance(source, str | os.PathLike) or source == "" or "\0" in str(source):
        raise InputError(f"hints must be a mapping or the path of a file, got {source!r:.60}")
    path = Path(os.path.expanduser(source))
    return hints_of(read_hints_document(path), str(path))


def read_hints_document(path: Path) -> Any:
    """The file's JSON, unchecked. A repeated key, as left by pasting, adds to the first."""

    def merged(pairs: Pairs) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            first = found.setdefault(key, value)
            if first is value or (first == value and not isinstance(value, list)):
                continue
            if isinstance(first, list) and isinstance(value, list):
                found[key] = first + value
            elif isinstance(first, dict) and isinstance(value, dict):
                found[key] = merged([*first.items(), *value.items()])
            else:
                raise InputError(f"{path}: the key {key!r:.80} appears twice in one object")
        return found

    return read_document(path, MAX_HINTS_BYTES, text_of, merged, InputError)


def text_of(data: bytes) -> str:
    lines = data.decode(encoding_of(data, io.BytesIO(data))).split("\n")
    return "\n".join("" if FENCE.fullmatch(line) else line for line in lines)


def hints_of(document: Any, source: str) -> Hints:
    try:
        _check_keys(document, ("tools", "tasks"), "the top level", also=TAUGHT)
        tools, tasks = document.get("tools"), _items(document.get("tasks"), "tasks")
        if not isinstance(tools, Mapping | None):
            raise InputError(f"tools must be an object of hints by tool name, got {_kind(tools)}")
        hints = Hints(
            {name: _tool(name, entry) for name, entry in (tools or {}).items()},
            tuple(_task(task, f"tasks[{at}]") for at, task in enumerate(tasks)),
        )
        if len(hints.examples) + len(hints.tasks) > MAX_REQUESTS:
            raise InputError(f"there are more than {MAX_REQUESTS:,} examples and tasks")
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return hints


def _tool(name: Any, entry: Any) -> ToolHints:
    place = f"tools[{name!r:.80}]"
    _text(name, f"the name in {place}")
    _check_keys(entry, ("examples", "needs"), place)
    examples, needs = (_texts(entry.get(key), f"{place}.{key}") for key in ("examples", "needs"))
    if len(needs) > MAX_NEEDS:
        raise InputError(f"{place}.needs has {len(needs):,} tools; the limit is {MAX_NEEDS}")
    return ToolHints(examples, needs)


def _task(task: Any, place: str) -> Trace:
    if not isinstance(task, Trace):
        _check_keys(task, _TASK_KEYS, place)
        if missing := [key for key in _TASK_KEYS[:2] if task.get(key) is None]:
            raise InputError(f"{place} has no {missing[0]!r}")
    try:
        trace = read_trace(task)
    except TraceError as error:
        raise InputError(f"{place}: {error}") from None
    _text(trace.query, f"{place}.query")
    if not trace.calls:
        raise InputError(f"{place}.calls is empty")
    return trace


def _check_keys(value: Any, keys: tuple[str, ...], place: str, also: str = "") -> None:
    wanted = " and ".join(map(repr, keys[:2]))
    if not isinstance(value, Mapping):
        raise InputError(f"{place} must be an object with {wanted}, got {_kind(value)}")
    for key in value:
        if key not in keys and not (also and key == also):
            raise InputError(f"{place} has the unknown key {key!r:.80}; it takes {wanted}")


def _items(value: Any, place: str) -> Any:
    if not isinstance(value, list | tuple | None):
        raise InputError(f"{place} must be a list, got {_kind(value)}")
    if len(value or ()) > MAX_REQUESTS:
        raise InputError(f"{place} has more than {MAX_REQUESTS:,} items")
    return value or ()


def _texts(value: Any, place: str) -> tuple[str, ...]:
    items = enumerate(_items(value, place))
    return tuple(dict.fromkeys(_text(item, f"{place}[{at}]") for at, item in items))


def _text(value: Any, place: str) -> str:
    if not check_text(value, place).strip():
        raise InputError(f"{place} is blank")
    return str(value)


def _kind(value: Any) -> str:
    return "text" if isinstance(value, str) else type(value).__name__
