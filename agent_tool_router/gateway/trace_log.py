"""The file that `--log` writes: one trace a line."""

import json
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from agent_tool_router.errors import InputError
from agent_tool_router.traces import Trace, read_trace

FORMAT_VERSION = 1
_LONGEST_LINE = 2**21
_log = logging.getLogger(__name__)


class TraceLog:
    """Appends whole lines, so gateways can share a file, and it can be moved away at any time."""

    def __init__(self, path: str | os.PathLike[str], redact: Callable[[str], str]) -> None:
        self._path, self._redact = Path(path).expanduser().absolute(), redact
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._open() as file:
                file.seek(0)
                if (first := file.readline(_LONGEST_LINE)).strip():
                    read_trace(json.loads(first))
        except OSError as error:
            raise InputError(f"log: {path}: {error.strerror}") from None
        except ValueError:
            raise InputError(f"log: {path} holds something other than traces") from None

    def write(self, trace: Trace) -> None:
        row = {"version": FORMAT_VERSION, **trace.to_dict(), "query": self._redact(trace.query)}
        line = json.dumps(row, ensure_ascii=False).encode(errors="replace") + b"\n"
        try:
            with self._open() as file:
                if file.seek(0, os.SEEK_END):
                    file.seek(-1, os.SEEK_END)
                    line = line if file.read(1) == b"\n" else b"\n" + line
                file.write(line)
        except OSError as error:
            _log.warning("a trace cannot be written to %s: %s", self._path, error.strerror)

    def _open(self) -> BinaryIO:
        # Queries tell what the user works on, so a new file is theirs alone.
        return open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600))
