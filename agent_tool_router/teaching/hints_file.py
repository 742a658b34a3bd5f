"""The file that `teach` adds to, and that people edit.

For each tool that it has asked about, the file records a digest of the definition and one of the
entry as it was written. So a later run can tell a changed tool, and an entry that a person edited.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from agent_tool_router.common.atomic import write_atomically
from agent_tool_router.errors import InputError
from agent_tool_router.hints import Hints, ToolHints
from agent_tool_router.hints.hints import example_key
from agent_tool_router.hints.reading import TAUGHT, hints_of, read_hints_document, text_of
from agent_tool_router.router import Router
from agent_tool_router.tools import Tool

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class HintsFile:
    """The file as it was last read, for the catalog of `router`."""

    def __init__(self, path: Path, router: Router) -> None:
        self.path, self._router = path, router
        self.hints, self._taught = Hints(), dict[str, str]()
        self._read()

    def pending(self) -> list[str]:
        """The tools that are new or changed, and whose entry no person has written or edited."""
        edited = set(self.edited())
        return [
            tool.name
            for tool in self._router.tools
            if tool.name not in edited and self._record(tool.name)[0] != definition_digest(tool)
        ]

    def edited(self) -> list[str]:
        """The tools that have an entry which `teach` did not write as it stands."""
        tools = ((self._router.find(name), own) for name, own in self.hints.tools.items())
        return [t.name for t, own in tools if t and self._record(t.name)[1] != _entry_digest(own)]

    def add(self, new: Hints) -> Hints:
        """Save the hints of tools that are still pending, and return those that were saved."""
        self._read()  # A person may have edited the file during the run.
        pending = set(self.pending())
        entries = {name: own for name, own in new.tools.items() if name in pending}
        if not entries:
            return Hints()
        known = {example_key(task.query) for task in self.hints.tasks}
        tasks = {example_key(task.query): task for task in new.tasks}
        added = Hints(entries, tuple(task for key, task in tasks.items() if key not in known))
        for name, own in entries.items():
            tool = self._router.find(name)
            assert tool is not None
            self._taught[name] = f"{definition_digest(tool)} {_entry_digest(own)}"
        self.hints = self.hints.joined(added)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        text = as_text(self.hints, self._taught)
        write_atomically(self.path.resolve(), text.encode(errors="backslashreplace"))
        return added

    def _record(self, name: str) -> tuple[str, str]:
        definition, _, entry = self._taught.get(name, "").partition(" ")
        return definition, entry

    def _read(self) -> None:
        path = self.path
        is_new = not path.exists() or not path.stat().st_size
        document = {} if is_new else read_hints_document(path)
        self.hints = hints_of(document, str(path))
        self._taught = document.get(TAUGHT) or {}
        if not isinstance(self._taught, dict) or {*map(type, self._taught.values())} - {str}:
            raise InputError(f"{path}: {TAUGHT!r} must be an object of texts, as `teach` writes it")
        if not is_new and "/" in _STRING.sub("", text_of(path.read_bytes())):
            raise InputError(f"{path} has comments, which would be lost; take them out first")


def definition_digest(tool: Tool) -> str:
    return digest([tool.description, tool.parameters])


def _entry_digest(entry: ToolHints) -> str:
    return digest(entry.to_dict())


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:8]


def as_text(hints: Hints, taught: Mapping[str, str]) -> str:
    """JSON with each example and each task on a line of its own, for editing and for diffs."""

    def line(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    def block(brackets: str, items: list[str]) -> str:
        inside = ",\n".join(items).replace("\n", "\n  ")
        return f"{brackets[0]}\n  {inside}\n{brackets[1]}" if items else brackets

    def entry(own: ToolHints) -> str:
        examples = block("[]", list(map(line, own.examples)))
        return block("{}", [f'"examples": {examples}', f'"needs": {line(own.needs)}'])

    parts = {
        "tools": block("{}", [f"{line(name)}: {entry(own)}" for name, own in hints.tools.items()]),
        "tasks": block("[]", [line(task.to_dict()) for task in hints.tasks]),
    }
    if taught:
        parts[TAUGHT] = block("{}", [f"{line(name)}: {line(r)}" for name, r in taught.items()])
    return block("{}", [f'"{key}": {text}' for key, text in parts.items()]) + "\n"
