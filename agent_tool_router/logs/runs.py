"""Deduplicate runs, so that each is learned once however many rows hold a part of it.

A logger of model requests writes the whole message list at every step. Two rules undo that:

- A conversation passes through states, each a hash of everything before it. A row that ends in a
  state that a longer row passed through is a prefix of it, and is dropped. Each long row cancels
  only one short row per state, so separate runs that merely look alike still count.
- A provider's call id identifies one call, which counts once. This covers trimmed histories and
  regenerated answers, where no row is a prefix of another.
"""

import hashlib
import json
import pickle
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from agent_tool_router.conversations import Call, Conversation, Turn
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.logs.scratch import Scratch
from agent_tool_router.text.passages import passage

OnRun = Callable[[Conversation, list[Trace]], object]

# Excludes ids such as "call_0" or "functions.search:0", which some servers reuse everywhere.
_RANDOM_ID = re.compile(r"[A-Za-z0-9]{12}")
_STATE_BYTES = 12
_TABLES = """
CREATE TABLE runs (state, depth, has_ids, states, body, whole);
CREATE TABLE passed (state PRIMARY KEY, runs) WITHOUT ROWID;
CREATE TABLE failed (call PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE learned (call PRIMARY KEY, task) WITHOUT ROWID;
CREATE TABLE kept (run INTEGER PRIMARY KEY);
"""


class Runs:
    def __init__(self, scratch: Scratch, on_run: OnRun | None = None) -> None:
        self._scratch, self._on_run, self._used = scratch, on_run, False

    def add(self, conversation: Conversation, task: str | None) -> None:
        if not any(not call.built_in for call in conversation.calls):
            return
        database = self._scratch.database
        if not self._used:
            database.executescript(_TABLES)
            self._used = True
        outline = _Outline(conversation, task)
        body = json.dumps([task or _opening(conversation), outline.turns])
        states = outline.states
        whole = pickle.dumps(conversation) if self._on_run else None
        record = states[-1], len(states), outline.has_ids, b"".join(states), body, whole
        database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", record)
        database.executemany("INSERT OR IGNORE INTO failed VALUES (?)", outline.failed)

    def traces(self) -> Iterator[Trace]:
        if not self._used:
            return
        database = self._scratch.database
        _keep_the_longest(database)
        query = "SELECT body, whole FROM kept CROSS JOIN runs ON runs.rowid = run ORDER BY run"
        for body, whole in database.execute(query):
            traces = list(_new_traces(database, *json.loads(body)))
            if self._on_run and traces:
                self._on_run(pickle.loads(whole), traces)
            yield from traces


class _Outline:
    """A conversation without arguments, results or system prompt, and its states on the way."""

    def __init__(self, conversation: Conversation, task: str | None) -> None:
        self.states = [_digest(task)]
        self.turns: list[tuple[str, str, list[Any]]] = []
        self.failed: list[tuple[str]] = []
        self.has_ids = False
        for turn in conversation.turns:
            self._advance("user", turn.query)
            groups = [(passage(group[-1].said), self._group(turn, group)) for group in turn.groups]
            self.turns.append((turn.query, passage(turn.said_before), groups))
            if turn.replied or turn is not conversation.turns[-1]:
                self._advance("reply")

    def _advance(self, *event: Any) -> None:
        self.states.append(_digest(self.states[-1], *event))

    def _group(self, turn: Turn, group: list[Call]) -> list[tuple[str, str, bool, bool]]:
        facts = [(call.name, call.id, _arguments(call)) for call in group]
        self._advance("calls", facts)
        before, outlined = self.states[-1], []
        for call, fact in zip(group, facts, strict=True):
            if call.result is not None:
                self._advance("result")
            if call.built_in:
                continue
            has_id = bool(call.id and call.name not in call.id and _RANDOM_ID.search(call.id))
            self.has_ids |= has_id
            named_by = (self.states[0], turn.query) if has_id else (before, call.result)
            key = _digest(fact, *named_by).hex()
            # One row may flag a failure that another, with the same call, does not.
            if call.failed and (has_id or call.result is not None):
                self.failed.append((key,))
            outlined.append((call.name, key, has_id, call.failed))
        return outlined


def _arguments(call: Call) -> str:
    try:
        return json.dumps(call.arguments, sort_keys=True, default=str)
    except (TypeError, ValueError):
        return repr(call.arguments)


def _digest(*parts: Any) -> bytes:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=_STATE_BYTES).digest()


def _opening(conversation: Conversation) -> str:
    """A task id: a hash of the user's words up to the first call, which copies of a run share."""
    words: list[str] = []
    for turn in conversation.turns:
        words += unicodedata.normalize("NFKC", turn.query).casefold().split()
        if turn.query and turn.groups:
            break
    return _digest(words).hex()


def _keep_the_longest(database: sqlite3.Connection) -> None:
    ends = database.execute("SELECT state, rowid, has_ids FROM runs ORDER BY depth DESC, 1, 2")
    for state, rows in groupby(ends, key=lambda row: row[0]):
        parts = _one(database, "SELECT runs FROM passed WHERE state = ?", state) or 0
        for position, (_, run, has_ids) in enumerate(rows):
            if (parts or position) if has_ids else position < parts:
                continue
            database.execute("INSERT INTO kept VALUES (?)", (run,))
            states = _one(database, "SELECT states FROM runs WHERE rowid = ?", run)
            database.executemany(
                "INSERT INTO passed VALUES (?, 1) "
                "ON CONFLICT (state) DO UPDATE SET runs = runs + 1",
                [(states[at : at + _STATE_BYTES],) for at in range(0, len(states), _STATE_BYTES)],
            )


def _one(database: sqlite3.Connection, query: str, key: Any) -> Any:
    found = database.execute(query, (key,)).fetchone()
    return found and found[0]


def _new_traces(database: sqlite3.Connection, task: str, outline: list[Any]) -> Iterator[Trace]:
    """The traces of a run. Calls already learned from an earlier row appear only as history."""
    turns: list[Turn] = []
    tasks_before: dict[str, str | None] = {}
    for query, said_before, groups in outline:
        turns.append(Turn(query, said_before=said_before))
        for said, group in groups:
            calls = []
            for name, key, has_id, failed in group:
                if failed or _one(database, "SELECT 1 FROM failed WHERE call = ?", key):
                    continue
                if has_id:
                    tasks_before[key] = _one(
                        database, "SELECT task FROM learned WHERE call = ?", key
                    )
                calls.append(Call(name, key, said=said))
            turns[-1].groups += [calls] if calls else []
    task = next((json.loads(before) for before in tasks_before.values() if before), task)
    learned = [(key, json.dumps(task)) for key in tasks_before]
    database.executemany("INSERT OR IGNORE INTO learned VALUES (?, ?)", learned)
    answered = [turn for turn in turns if turn.query and turn.groups]
    for turn, trace in zip(answered, Conversation(tuple(turns)).traces(task), strict=True):
        known = [all(tasks_before.get(call.id or "") for call in group) for group in turn.groups]
        yield from _without(trace, known)


def _without(trace: Trace, known: list[bool]) -> Iterator[Trace]:
    history = trace.history
    steps = zip(known, trace.calls, trace.states, strict=True)
    for is_known, run in groupby(steps, key=lambda step: step[0]):
        _, calls, states = zip(*run, strict=True)
        if not is_known:
            yield replace(trace, calls=calls, history=history, states=states)
        history += tuple(name for group in calls for name in group)
