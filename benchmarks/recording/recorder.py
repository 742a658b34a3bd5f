"""One run: its workspace, its servers and the steps taken so far."""

import json
import re
from pathlib import Path
from typing import Any

from benchmarks.recording import servers, workspace
from benchmarks.recording.connection import Connection
from benchmarks.recording.intranet import Intranet
from benchmarks.recording.runs import RecordingError, append_run

WORKSPACE, SITE = "/workspace", "127.0.0.1:8080"
SHOWN_CHARACTERS, SAVED_CHARACTERS = 8000, 1500


class Recorder:
    def __init__(self, task: dict[str, str], folder: Path) -> None:
        self._task, self._folder = task, folder
        self._names = {tool.name for tool in servers.recorded_tools()}
        self._steps: list[dict[str, Any]] = []
        self._connections: dict[str, Connection] = {}
        workspace.build(folder)
        self._site = Intranet(folder / "site")

    def step(self, say: str, calls: list[Any]) -> str:
        """Make the calls in order, and return their results as the model sees them."""
        self._check(calls)
        names = [call["tool"] for call in calls]
        results = [self._call(call["tool"], call.get("arguments", {})) for call in calls]
        saw = "\n".join(results)[:SAVED_CHARACTERS]
        self._steps.append({"say": self._to_model(say), "calls": names, "saw": saw})
        return "\n\n".join(f"## {n}\n{_capped(r)}" for n, r in zip(names, results, strict=True))

    def finish(self, say: str) -> str:
        if not self._steps or not say.strip():
            raise RecordingError("a run needs at least one step, and a final answer")
        append_run(self._task, [*self._steps, {"say": self._to_model(say), "calls": []}])
        return f"saved {self._task['id']}"

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()
        self._site.close()

    def _check(self, calls: list[Any]) -> None:
        """Refuse what an LLM's API would not have let through, before any call is made."""
        if not calls:
            raise RecordingError("a step needs at least one call")
        for call in calls:
            if not (
                isinstance(call, dict)
                and call.keys() <= {"tool", "arguments"}
                and isinstance(call.get("tool"), str)
                and isinstance(call.get("arguments", {}), dict)
            ):
                raise RecordingError('a call is {"tool": NAME, "arguments": {...}}; none was made')
            if call["tool"] not in self._names:
                raise RecordingError(f"there is no tool {call['tool']!r}; no call was made")

    def _call(self, name: str, arguments: dict[str, Any]) -> str:
        server, tool = name.split("__", 1)
        request = {"name": tool, "arguments": self._to_server(arguments)}
        try:
            if server not in self._connections or not self._connections[server].is_alive:
                self._connections[server] = servers.connect(server, self._folder, self._site.host)
            text = _text(self._connections[server].request("tools/call", request))
        except (RecordingError, OSError) as error:
            text = f"Error: {error}"
        return self._to_model(text)

    def _to_server(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._to_server(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._to_server(item) for item in value]
        if not isinstance(value, str):
            return value
        files = str(self._folder / "workspace")
        value = re.sub(rf"(?<![\w.-]){WORKSPACE}(?![\w-])", lambda _: files, value)
        return value.replace(SITE, self._site.host).replace("localhost:8080", self._site.host)

    def _to_model(self, text: str) -> str:
        for real, shown in [
            (self._folder / "workspace", WORKSPACE),
            (self._folder, ""),
            (self._site.host, SITE),
            (f"{Path.home()}/", "~/"),
        ]:
            text = text.replace(str(real), shown)
        return text


def _text(result: dict[str, Any]) -> str:
    parts = [part.get("text", f"[{part['type']}]") for part in result.get("content", [])]
    text = "\n".join(parts) if parts else json.dumps(result.get("structuredContent", {}))
    is_unmarked = result.get("isError") and "error" not in text[:20].lower()
    return f"Error: {text}" if is_unmarked else text


def _capped(text: str) -> str:
    extra = len(text) - SHOWN_CHARACTERS
    return text if extra <= 0 else f"{text[:SHOWN_CHARACTERS]}\n[{extra} more characters]"
