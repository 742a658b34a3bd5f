"""Read what is to be scored, labelled rows or logs, with each request once."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from agent_tool_router.errors import InputError, TraceError
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.files import OnError, read_rows, stop
from agent_tool_router.logs import Log
from agent_tool_router.logs.tables import read_table_row
from agent_tool_router.tools import Tool
from agent_tool_router.traces import Trace

Request = TypeVar("Request", Case, Trace)


@dataclass(frozen=True)
class Dataset:
    """Labelled rows give `cases`. Logs give `traces`, and may declare `tools`."""

    cases: Sequence[Case] = ()
    traces: Sequence[Trace] = ()
    tools: Mapping[str, Tool] = field(default_factory=dict)
    duplicates: int = 0
    """How many rows were left out because they repeat another."""


def read_dataset(
    sources: Sequence[str],
    on_error: OnError = stop,
    on_progress: Callable[[int], object] | None = None,
) -> Dataset:
    """A bad row is an error, unless `on_error` lets it pass."""
    labelled = [source for source in sources if _is_labelled(Path(source))]
    logs = [source for source in sources if source not in labelled]
    if labelled and logs:
        raise InputError(f"{labelled[0]} has labelled rows and {logs[0]} is a log: give one kind")
    if labelled:
        rows = (case for source in labelled for case in _cases(Path(source), on_error))
        cases, duplicates = distinct(rows)
        return Dataset(cases=cases, duplicates=duplicates)
    log = Log(logs, on_error=on_error, on_progress=on_progress)
    traces, duplicates = distinct(log)
    return Dataset(traces=traces, tools=log.tools, duplicates=duplicates)


def wording(request: Case | Trace) -> tuple[str, ...]:
    """What the user said, apart from case and spacing."""
    return tuple(" ".join(text.casefold().split()) for text in (*request.context, request.query))


def distinct(requests: Iterable[Request]) -> tuple[list[Request], int]:
    """The first of each that has the same words, history and answer, and how many others had."""
    first: dict[Hashable, Request] = {}
    count = 0
    for request in requests:
        count += 1
        if isinstance(request, Case):
            answer: Hashable = frozenset(map(frozenset, request.gold))
        else:
            answer = tuple(map(frozenset, request.calls))
        first.setdefault((hash(wording(request)), request.history, answer), request)
    return list(first.values()), count - len(first)


def _is_labelled(path: Path) -> bool:
    """By its first row that can be read. The reader proper reports those that cannot."""
    rows = read_rows(path, on_error=lambda error: None) if path.is_file() else ()
    return "gold" in next((row for _, row in rows if isinstance(row, Mapping)), {})


def _cases(path: Path, on_error: OnError) -> Iterator[Case]:
    for place, row in read_rows(path, on_error):
        try:
            yield _case(row)
        except TraceError as error:
            on_error(TraceError(f"{place}: {error}".replace("'calls'", "'gold'")))


def _case(row: Any) -> Case:
    """Through the reader of logged tables, since a spreadsheet holds its lists as text."""
    if not isinstance(row, Mapping) or "query" not in row or row.get("gold") is None:
        raise TraceError("expected 'query' and 'gold', which is [] if no tool is needed")
    given = {key: row.get(key) for key in ("query", "context", "history", "task")}
    trace, _ = read_table_row(given | {"calls": row["gold"]})
    kind = str(row.get("kind") or "")
    return Case(trace.query, trace.calls, trace.context, trace.history, kind, trace.task)
