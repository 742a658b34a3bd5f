"""The file that `--log` writes: one trace a line."""

import json
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

from agent_tool_router.conversations.traces import Trace, read_trace
from agent_tool_router.errors import InputError

FORMAT_VERSION = 1
_LONGEST_LINE = 2**24
_log = logging.getLogger(__name__)


class TraceLog:
    """Appends whole lines, so gateways can share a file, and it can be moved away at any time."""

    def __init__(self, path: str | os.PathLike[str], redact: Callable[[str], str]) -> None:
        self._path, self._redact = Path(path).expanduser().absolute(), redact
        self._declared: set[str] = set()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._open() as file:
                file.seek(0)
                if (first := file.readline(_LONGEST_LINE)).strip():
                    read_trace(json.loads(first))
        except OSError as error:
            raise InputError(f"log: {path}: {error.strerror or error}") from None
        except ValueError:
            raise InputError(f"log: {path} holds something other than traces") from None

    def write(self, trace: Trace, descriptions: Mapping[str, str]) -> None:
        """A tool's description goes with its first trace, so that `train` needs only this file."""
        row = {"version": FORMAT_VERSION, **trace.to_dict(), "query": self._redact(trace.query)}
        try:
            with self._open() as file:
                if not file.seek(0, os.SEEK_END):
                    self._declared.clear()
                else:
                    file.seek(-1, os.SEEK_END)
                    file.write(b"" if file.read(1) == b"\n" else b"\n")
                if new := sorted(descriptions.keys() - self._declared):
                    row["tools"] = [
                        {"name": name, "description": self._redact(descriptions[name])}
                        for name in new
                    ]
                file.write(json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n")
            self._declared.update(new)
        except OSError as error:
            _log.warning("a trace cannot be written to %s: %s", self._path, error.strerror)

    def _open(self) -> BinaryIO:
        # Queries reveal what the user works on, so only the owner may read a new file.
        return open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600))
