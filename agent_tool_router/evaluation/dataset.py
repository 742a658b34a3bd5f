"""Read the labelled rows or logs to be scored, dropping duplicate requests."""

import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

from agent_tool_router.conversations import Conversation
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.errors import InputError, TraceError
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.sample import MAX_STEPS, Run, TaskSample
from agent_tool_router.files import OnError, Rows, stop
from agent_tool_router.logs import Log
from agent_tool_router.logs.sources import LocatedRows, source_rows
from agent_tool_router.logs.tables import columns, read_labelled_row
from agent_tool_router.tools import Tool

Request = TypeVar("Request", Case, Trace)


@dataclass(frozen=True)
class Dataset:
    """Labelled rows give `cases`. Logs give `traces`, and may declare `tools`."""

    cases: Sequence[Case] = ()
    traces: Sequence[Trace] = ()
    tools: Mapping[str, Tool] = field(default_factory=dict)
    duplicates: int = 0
    """How many rows were left out because they repeat another."""
    runs: Sequence[Run] = ()
    """A sample of the logs' conversations, whole. Only their traces have results."""


def read_dataset(
    sources: Sequence[str],
    on_error: OnError = stop,
    on_progress: Callable[[int], object] | None = None,
    max_steps: int = MAX_STEPS,
) -> Dataset:
    """Each source's first row decides if it is labelled or a log. Bad rows go to `on_error`."""
    labelled: dict[str, Rows] = {}
    logs: dict[str, Rows] = {}
    for source in dict.fromkeys(sources):
        # Each is read once, since it may be a pipe.
        rows = source_rows(source, on_error)
        if opening := next(rows, None):
            (labelled if _is_labelled(opening[1]) else logs)[source] = chain([opening], rows)
    if labelled and logs:
        raise InputError(
            f"{min(labelled)} has labelled rows and {min(logs)} is a log: give one kind"
        )
    rows = chain(*labelled.values(), *logs.values())
    if labelled:
        cases, duplicates = distinct(_cases(rows, on_error))
        return Dataset(cases=cases, duplicates=duplicates)
    return _read_logs(rows, on_error, on_progress, max_steps)


def wording(request: Case | Trace) -> tuple[str, ...]:
    """The user's messages, normalised for case, whitespace and Unicode form."""
    texts = (unicodedata.normalize("NFKC", text) for text in (*request.context, request.query))
    return tuple(" ".join(text.casefold().split()) for text in texts)


def distinct(requests: Iterable[Request]) -> tuple[list[Request], int]:
    """Drop requests that repeat an earlier one's wording, history and answer, and count them."""
    first: dict[Hashable, Request] = {}
    count = 0
    for request in requests:
        count += 1
        first.setdefault(_identity(request), request)
    return list(first.values()), count - len(first)


def _identity(request: Case | Trace) -> Hashable:
    if isinstance(request, Case):
        answer: Hashable = frozenset(map(frozenset, request.gold))
    else:
        answer = tuple(map(frozenset, request.calls))
    return hash(wording(request)), request.history, answer


def _read_logs(
    rows: Rows, on_error: OnError, on_progress: Callable[[int], object] | None, max_steps: int
) -> Dataset:
    # With room to spare, since steps that conversations share are scored only once.
    sample, seen = TaskSample[Run](2 * max_steps), set[int]()

    def add(conversation: Conversation, traces: list[Trace]) -> None:
        run, identity = Run(traces[0].conversation, conversation), hash((*map(_identity, traces),))
        # A log of trimmed histories has each call in many rows, which must not all be replayed.
        mostly_new = 2 * sum(len(trace.calls) for trace in traces) >= run.answered_steps
        if mostly_new and identity not in seen:
            seen.add(identity)
            sample.add(run, run.task, run.answered_steps)

    log = Log(LocatedRows(rows), on_error=on_error, on_progress=on_progress, on_run=add)
    traces, duplicates = distinct(log)
    runs = sample.items()
    # Equal traces may differ in their states.
    whole = {t: t for run in reversed(runs) for t in run.conversation.traces(run.task)}
    traces = [whole.get(trace, trace) if trace.states else trace for trace in traces]
    return Dataset(traces=traces, tools=log.tools, duplicates=duplicates, runs=runs)


def _is_labelled(row: Any) -> bool:
    return isinstance(row, Mapping) and "gold" in columns(row)


def _cases(rows: Rows, on_error: OnError) -> Iterator[Case]:
    for location, row in rows:
        try:
            yield _case(columns(row) if isinstance(row, Mapping) else {})
        except TraceError as error:
            on_error(TraceError(f"{location}: {error}"))


def _case(row: dict[str, Any]) -> Case:
    """Read a case with the log table reader, since a spreadsheet stores lists as text."""
    trace, kind = read_labelled_row(row), str(row.get("kind") or "")
    return Case(trace.query, trace.calls, trace.context, trace.history, kind, trace.task)
