"""The `Log` type."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.errors import ToolError, TraceError
from agent_tool_router.files import OnError, stop
from agent_tool_router.logs import layouts
from agent_tool_router.logs.declared import add_declared
from agent_tool_router.logs.layouts import Run
from agent_tool_router.logs.message_rows import MessageRows, is_message
from agent_tool_router.logs.runs import OnRun, Runs
from agent_tool_router.logs.scratch import Scratch
from agent_tool_router.logs.sources import source_rows
from agent_tool_router.logs.span_runs import Spans
from agent_tool_router.logs.spans import is_export, is_span, spans_of_export
from agent_tool_router.logs.tables import checked_trace, read_table_row
from agent_tool_router.tools import Tool

OnProgress = Callable[[int], object]
_ROWS_A_REPORT = 500
_TRACE_KEYS = frozenset({"query", "calls", "context", "history", "task", "version"})


class Log:
    """Streams the traces of a source, and collects the tools that its rows declare in `tools`.

    `source` is a file, a folder, `hf://org/name`, a data set, rows, or a list of these. A bad row
    raises `TraceError`; with `on_error`, that is called with the error and reading goes on.
    `on_progress` is called now and then with the number of rows read. Traces leave out the results
    and the system prompt; `on_run` is called with each whole conversation and the traces it gives.

    A row that is a trace is yielded at once. Conversations and spans are yielded after the last
    row, since any later row may continue them.
    """

    def __init__(
        self,
        source: Any,
        *,
        on_error: OnError | None = None,
        on_progress: OnProgress | None = None,
        on_run: OnRun | None = None,
    ) -> None:
        self._source = source
        self._on_error = on_error or stop
        self._on_progress = on_progress or (lambda rows: None)
        self._on_run = on_run
        self.tools: dict[str, Tool] = {}

    def __iter__(self) -> Iterator[Trace]:
        with Scratch() as scratch:
            runs = Runs(scratch, self._on_run)
            reading = _Reading(scratch, runs, self.tools, self._on_error, self._on_progress)
            for location, row in source_rows(self._source, self._on_error):
                yield from reading.read(location, row)
            yield from reading.finish()


def _is_plain_trace(row: Any) -> bool:
    """A fast path: a row in our own trace format skips the checks for other layouts."""
    if type(row) is not dict or type(row.get("calls")) is not list:
        return False
    return row.keys() <= _TRACE_KEYS and dict not in map(type, row["calls"])


class _Reading:
    """One pass over a source: sends each row to the reader of its layout."""

    def __init__(
        self,
        scratch: Scratch,
        runs: Runs,
        tools: dict[str, Tool],
        on_error: OnError,
        on_progress: OnProgress,
    ) -> None:
        self._tools, self._on_error, self._on_progress = tools, on_error, on_progress
        self._rows = 0
        self._runs = runs
        self._spans, self._messages = Spans(scratch), MessageRows(scratch)

    def read(self, location: str, row: Any) -> list[Trace]:
        self._rows += 1
        if not self._rows % _ROWS_A_REPORT:
            self._on_progress(self._rows)
        try:
            traces, inner = self._read(location, row)
        except (TraceError, ToolError, RecursionError) as error:
            self._report(location, error)
            return []
        for part, item in inner:
            traces += self.read(f"{location}: {part}", item)
        return traces

    def finish(self) -> Iterator[Trace]:
        for location, read_runs in chain(self._messages.groups(), self._spans.groups()):
            try:
                for run in read_runs():
                    self._add(run)
            except (TraceError, ToolError, RecursionError) as error:
                self._report(location, error)
        return self._runs.traces()

    def _read(self, location: str, row: Any) -> tuple[list[Trace], list[tuple[str, Any]]]:
        """The traces that are ready, and the rows inside this one."""
        if isinstance(row, Trace):
            return [row], []
        if _is_plain_trace(row):
            return [checked_trace(row)], []
        row = layouts.plain(row)
        if not isinstance(row, dict):
            return [], self._read_other(location, row)
        if is_export(row):
            return [], spans_of_export(row)
        if is_span(row):
            add_declared(self._tools, self._spans.add(location, row))
        elif is_message(row):
            self._messages.add(location, row)
        elif run := layouts.read_run(row):
            self._add(run)
        elif (inner := layouts.wrapped_rows(row)) is not None:
            return [], inner
        else:
            traces, declared = read_table_row(row)
            add_declared(self._tools, declared)
            return traces, []
        return [], []

    def _read_other(self, location: str, row: Any) -> list[tuple[str, Any]]:
        if isinstance(row, list):
            if row and layouts.is_row(row[0]):
                return [(f"item {number}", item) for number, item in enumerate(row, 1)]
            self._add(layouts.run_of(row))
        elif is_message(row):
            self._messages.add(location, row)
        else:
            raise TraceError(f"expected an object or a list of messages, got {type(row).__name__}")
        return []

    def _add(self, run: Run) -> None:
        turns = run.conversation.turns
        if len(turns) == 1 and not turns[0].query and turns[0].answers:
            raise TraceError("it has tool calls, but no text of the user's that asked for them")
        add_declared(self._tools, run.declared)
        self._runs.add(run.conversation, run.task)

    def _report(self, location: str, error: Exception) -> None:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        self._on_error(TraceError(f"{location}: {cause}"))
