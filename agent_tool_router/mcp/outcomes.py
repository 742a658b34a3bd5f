"""A local record of each provider's successes and failures."""

import contextlib
import dataclasses
import logging
import math
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agent_tool_router.common.arguments import check_seconds, check_text
from agent_tool_router.common.folders import cache_folder
from agent_tool_router.errors import InputError
from agent_tool_router.mcp.failures import Failure

FORMAT_VERSION = 1
_APPLICATION_ID = 0x4154524F  # "ATRO": tells our file from any other SQLite database.
_SCHEMA = """CREATE TABLE providers (
    name TEXT PRIMARY KEY, successes INTEGER NOT NULL, failures INTEGER NOT NULL,
    streak INTEGER NOT NULL, penalty REAL NOT NULL, updated_at REAL NOT NULL, last_error TEXT
)"""
_MAX_PENALTY = 4.0
_MAX_DOUBLINGS = 3
_KEPT_AFTER_SUCCESS = 0.25
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Standing:
    """A provider's outcome statistics. `streak` counts its failures since its last success."""

    successes: int = 0
    failures: int = 0
    streak: int = 0
    penalty: float = 0.0
    updated_at: float = 0.0
    last_error: str | None = None


class OutcomeRecord:
    """Outcomes by provider, in memory or in a file that threads and processes can share.

    A failure adds a penalty that halves every `half_life` seconds, or up to eight times more
    slowly after consecutive failures. Once the record is open, file errors are logged rather than
    raised, and providers then count as healthy.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        half_life: float = 60.0,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"path must be a file's path, got {type(path).__name__}")
        self.path = None if path is None else Path(path).expanduser()
        self._half_life, self._clock = check_seconds(half_life, "half_life"), clock
        self._lock = threading.Lock()
        try:
            self._connect()
        except (OSError, ValueError, sqlite3.Error) as error:
            raise InputError(f"{self.path} cannot be used as an outcome record: {error}") from error

    @classmethod
    def shared(cls) -> "OutcomeRecord":
        """The user's own record, in the cache folder; in memory if that cannot be written."""
        try:
            return cls(cache_folder() / "outcomes.sqlite")
        except (InputError, RuntimeError) as error:
            _log.warning("outcomes will be forgotten when this process ends: %s", error)
            return cls()

    def record(self, provider: str, failure: Failure | None = None) -> None:
        """Record one call to `provider`: a success, unless `failure` is given.

        A failure caused by the request itself is not recorded.
        """
        check_text(provider, "provider")
        if not isinstance(failure, Failure | None):
            raise InputError(f"failure must be a Failure or None, got {type(failure).__name__}")
        if failure and failure.by_request:
            return
        try:
            with self._lock, self._database:
                self._database.execute("BEGIN IMMEDIATE")
                standing = self._after(self._read().get(provider, Standing()), failure)
                self._database.execute(
                    "INSERT OR REPLACE INTO providers VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (provider, *dataclasses.astuple(standing)),
                )
        except (OSError, ValueError, sqlite3.Error) as error:
            _log.warning("an outcome cannot be written to %s: %s", self.path, error)

    def health(self, provider: str) -> float:
        """From 0 to 1. It is 1 with no recent failure, and 0.5 right after a first one."""
        return self.healths().get(provider, 1.0)

    def healths(self) -> dict[str, float]:
        """The health of every provider that has an outcome."""
        now = self._clock()
        return {name: 0.5 ** self._penalty(each, now) for name, each in self.standings().items()}

    def standings(self) -> dict[str, Standing]:
        try:
            with self._lock:
                return self._read()
        except (OSError, ValueError, sqlite3.Error) as error:
            _log.warning("outcomes cannot be read from %s: %s", self.path, error)
            return {}

    def close(self) -> None:
        with self._lock:
            self._close()

    def _connect(self) -> None:
        self._connection, self._process = _open(self.path), os.getpid()
        self._close = weakref.finalize(self, self._connection.close)

    @property
    def _database(self) -> sqlite3.Connection:
        # SQLite's locks are not inherited, so a forked child would write without them.
        if self.path and self._process != os.getpid() and self._close.alive:
            self._close()
            self._connect()
        return self._connection

    def _read(self) -> dict[str, Standing]:
        rows = self._database.execute("SELECT * FROM providers")
        return {name: Standing(*rest) for name, *rest in rows}

    def _penalty(self, standing: Standing, now: float) -> float:
        doublings = min(max(standing.streak - 1, 0), _MAX_DOUBLINGS)
        # abs: the penalty must also decay if the clock has since been set back.
        age = abs(now - standing.updated_at)
        return standing.penalty * math.pow(0.5, age / (self._half_life * 2**doublings))

    def _after(self, old: Standing, failure: Failure | None) -> Standing:
        now = self._clock()
        penalty = self._penalty(old, now)
        if failure is None:
            kept = penalty * _KEPT_AFTER_SUCCESS
            return Standing(old.successes + 1, old.failures, 0, kept, now, old.last_error)
        raised = min(penalty + 1, _MAX_PENALTY)
        return Standing(
            old.successes, old.failures + 1, old.streak + 1, raised, now, failure.error_code
        )


def _open(path: Path | None) -> sqlite3.Connection:
    if path is not None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = sqlite3.connect(
        path.absolute() if path else ":memory:",
        timeout=5,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        _claim(database)
        # Fails if another process is switching to WAL, whose switch then applies to us too.
        with contextlib.suppress(sqlite3.OperationalError):
            database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        database.close()
        raise
    return database


def _claim(database: sqlite3.Connection) -> None:
    """Set up an empty database. One that is not ours, or is newer, is left as it is."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        (owner,) = database.execute("PRAGMA application_id").fetchone()
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if not owner and not database.execute("SELECT 1 FROM sqlite_master").fetchall():
            database.execute(_SCHEMA)
            database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        elif owner != _APPLICATION_ID:
            raise ValueError("it is another program's database")
        elif version > FORMAT_VERSION:
            raise ValueError(f"its format {version} needs a newer agent-tool-router")
