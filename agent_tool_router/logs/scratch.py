"""Temporary disk storage for rows that wait for the end of a log, to keep memory constant."""

import json
import sqlite3
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from agent_tool_router.errors import RouterError


class Scratch:
    """A private database, opened on first use. SQLite removes its file even after a crash."""

    @cached_property
    def database(self) -> sqlite3.Connection:
        # An iterator may be advanced from one thread after another.
        return sqlite3.connect("", check_same_thread=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if "database" in vars(self):
            self.database.close()
        if getattr(error, "sqlite_errorname", None) == "SQLITE_FULL" and "database" in vars(self):
            raise RouterError(
                "the temporary folder is too full to sort the logs; set TMPDIR to one with room"
            ) from error


class DiskGroups:
    """Collects values by group on disk, and returns the groups in order of first appearance."""

    def __init__(self, scratch: Scratch, name: str) -> None:
        self._scratch, self._name, self._used = scratch, name, False

    def add(self, group: Any, value: Any) -> None:
        database = self._scratch.database
        if not self._used:
            database.execute(f"CREATE TABLE {self._name} (key, value)")
            database.execute(f"CREATE INDEX {self._name}_by_key ON {self._name} (key)")
            self._used = True
        record = json.dumps(group, default=str), json.dumps(value, default=str, skipkeys=True)
        database.execute(f"INSERT INTO {self._name} VALUES (?, ?)", record)

    def groups(self) -> Iterator[list[Any]]:
        if not self._used:
            return
        database = self._scratch.database
        for (key,) in database.execute(
            f"SELECT key FROM {self._name} GROUP BY key ORDER BY min(rowid)"
        ):
            query = f"SELECT value FROM {self._name} WHERE key = ? ORDER BY rowid"
            yield [json.loads(value) for (value,) in database.execute(query, (key,))]
