"""A blocking client of one MCP server on stdio.

It speaks raw JSON-RPC, to keep listings as they were sent and to pass over the lines of plain
text that the word server prints.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import threading
from pathlib import Path
from typing import Any

from benchmarks.recording.runs import RecordingError

TIMEOUT_SECONDS = 100
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "recorder", "version": "1"},
}


class Connection:
    def __init__(self, command: list[str], cwd: Path, env: dict[str, str]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=pipe, stdout=pipe, start_new_session=True
        )
        self._replies: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self._last_id = 0
        threading.Thread(target=self._read, daemon=True).start()
        try:
            self.request("initialize", _HELLO)
            self._send({"method": "notifications/initialized"})
        except BaseException:
            self.close()
            raise

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        self._last_id += 1
        self._send({"id": self._last_id, "method": method, "params": params})
        try:
            while reply := self._replies.get(timeout=TIMEOUT_SECONDS):
                if reply.get("id") != self._last_id:
                    continue
                if "error" in reply:
                    raise RecordingError(reply["error"]["message"])
                return dict(reply["result"])
        except queue.Empty:
            raise RecordingError(f"no answer in {TIMEOUT_SECONDS} seconds") from None
        raise RecordingError("the server has stopped")

    def close(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def _read(self) -> None:
        for line in self._process.stdout or ():
            with contextlib.suppress(ValueError):
                if isinstance(message := json.loads(line), dict) and "method" not in message:
                    self._replies.put(message)
        self._replies.put(None)
