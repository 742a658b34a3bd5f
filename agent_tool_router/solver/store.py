"""A folder of written tools: one Python file each, and an index.

A file is written before it is indexed and deleted after it is unindexed, and the index is replaced
atomically. So readers need no lock, and a crash leaves at worst an unlisted file.
"""

import contextlib
import dataclasses
import itertools
import json
import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import filelock

from agent_tool_router.common.arguments import Location, as_path, check_list
from agent_tool_router.common.atomic import write_atomically
from agent_tool_router.common.folders import data_folder
from agent_tool_router.solver.errors import CodeError, StoreError
from agent_tool_router.solver.written import NAME, WrittenTool

FOLDER_VARIABLE = "AGENT_TOOL_ROUTER_STORE"
INDEX, FORMAT, FORMAT_VERSION = "index.json", "agent-tool-router-store", 1
SUFFIX = ".tool.py"
_LOCK, _PARTIAL = ".index.lock", ".index.partial"
_LOCK_SECONDS = 60
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class StoreEntry:
    """A row of the index. The tool's code is at `ToolStore.path(name)`."""

    name: str
    description: str
    function: str
    network: bool
    packages: list[str]
    keys: list[str]
    last_used: str

    def __post_init__(self) -> None:
        texts = [self.description, self.function, *self.packages, *self.keys]
        if not (
            NAME.fullmatch(self.name)
            and isinstance(self.network, bool)
            and all(isinstance(text, str) for text in texts)
            and datetime.fromisoformat(self.last_used).tzinfo
        ):
            raise ValueError(f"the entry {self.name!r:.80} is malformed")


class ToolStore:
    """Iterating gives its tools, so `Router.from_tools(store)` routes them."""

    def __init__(self, folder: Location | None = None) -> None:
        if folder is None:
            folder = os.environ.get(FOLDER_VARIABLE) or data_folder() / "tools"
        self.folder = as_path(folder, "store").absolute()

    def __iter__(self) -> Iterator[WrittenTool]:
        for entry in self.entries():
            try:
                yield self.load(entry)
            except StoreError as error:
                _log.warning("a stored tool is left out: %s", error)

    def path(self, name: str) -> Path:
        """Not `name`.py, which Python or pytest could import and run outside the sandbox."""
        return self.folder / (name.replace("_", "-") + SUFFIX)

    def entries(self) -> list[StoreEntry]:
        index = self.folder / INDEX
        try:
            content = json.loads(index.read_bytes())
            if content["format"] != FORMAT:
                raise ValueError(f"its format is {content['format']!r}")
            if content["version"] > FORMAT_VERSION:
                raise StoreError(
                    f"{index} has format version {content['version']}, and this release reads up "
                    f"to {FORMAT_VERSION}: upgrade agent-tool-router"
                )
            entries = [StoreEntry(**row) for row in content["tools"]]
            if len({entry.name for entry in entries}) < len(entries):
                raise ValueError("it lists a name twice")
        except FileNotFoundError:
            return []
        except OSError as error:
            raise StoreError(f"cannot read {index}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise StoreError(f"{index} is damaged or is not a tool index: {error!r}") from None
        return entries

    def load(self, entry: StoreEntry) -> WrittenTool:
        """Read the tool from its file, which may have been edited since it was stored."""
        path = self.path(entry.name)
        try:
            tool = WrittenTool.from_code(
                entry.function,
                path.read_text("utf-8-sig"),
                network=entry.network,
                packages=entry.packages,
                keys=entry.keys,
            )
        except (OSError, ValueError, CodeError) as error:
            raise StoreError(f"{path}: {getattr(error, 'strerror', error)}") from None
        return dataclasses.replace(tool, name=entry.name, description=entry.description)

    def add(self, tool: WrittenTool, *, taken: Iterable[str] = ()) -> WrittenTool:
        """Store a tool and return it. Nothing is overwritten: a name in use gets a number."""
        reserved = set(taken)
        with self._editing() as entries:
            for name in _names_like(tool.name):
                named = dataclasses.replace(tool, name=name)
                if name in reserved:
                    continue
                if name not in entries and not os.path.lexists(self.path(name)):
                    break
                with contextlib.suppress(KeyError, StoreError):
                    if self.load(entries[name]) == named:
                        return named
            write_atomically(self.path(name), tool.code.encode(), _PARTIAL)
            wants = tool.network, list(tool.packages), list(tool.keys)
            entries[name] = StoreEntry(name, tool.description, tool.function, *wants, _now())
        return named

    def check_writable(self) -> None:
        with self._editing():
            pass

    def mark_used(self, names: Iterable[str]) -> None:
        with self._editing() as entries:
            for name in entries.keys() & set(names):
                entries[name] = dataclasses.replace(entries[name], last_used=_now())

    def prune(self, names: Iterable[str] = (), *, unused_for: timedelta | None = None) -> list[str]:
        """Delete the named tools, those unused for so long, and entries whose file is gone."""
        chosen = set(check_list(names, "names"))
        listed = {entry.name for entry in self.entries()}
        if unknown := sorted(chosen - listed):
            raise StoreError(f"{self.folder} has no tool named {unknown[0]!r:.80}")
        if not listed:
            return []
        with self._editing() as entries:
            gone = [
                name
                for name, entry in entries.items()
                if name in chosen
                or not self.path(name).exists()
                or (unused_for is not None and _idle_time(entry) >= unused_for)
            ]
            for name in gone:
                del entries[name]
        return gone

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, StoreEntry]]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with filelock.FileLock(self.folder / _LOCK, timeout=_LOCK_SECONDS):
                entries = {entry.name: entry for entry in self.entries()}
                before = set(entries)
                yield entries
                rows = [dataclasses.asdict(entries[name]) for name in sorted(entries)]
                content: dict[str, Any] = {"format": FORMAT, "version": FORMAT_VERSION}
                index = json.dumps(content | {"tools": rows}, indent=2)
                write_atomically(self.folder / INDEX, index.encode(), _PARTIAL)
                for name in before - entries.keys():
                    self.path(name).unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"cannot write to the tool store {self.folder}: {error}") from error


def _names_like(name: str) -> Iterator[str]:
    yield name
    for number in itertools.count(2):
        yield f"{name[:56].rstrip('_')}_{number}"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _idle_time(entry: StoreEntry) -> timedelta:
    return datetime.now(UTC) - datetime.fromisoformat(entry.last_used)
