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

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class HintsFile:
    """The file as it was last read, for the catalog of `router`."""

    def __init__(self, path: Path, router: Router) -> None:
        self.path, self._router = path, router
        self.definitions = {t.name: digest([t.description, t.parameters]) for t in router.tools}
        """A digest of each tool."""
        self.hints, self._taught = Hints(), dict[str, str]()
        self._read()

    def pending(self) -> list[str]:
        """The tools that are new or changed, and whose entry no person has edited."""
        edited = set(self.edited())
        return [
            name
            for name, definition in self.definitions.items()
            if name not in edited and self._record(self._key(name))[0] != definition
        ]

    def edited(self) -> list[str]:
        """The tools whose entry `teach` has written to, and which no longer stands as it was."""
        return [
            name
            for name, key in self._keys.items()
            if key in self._taught and key in self.hints.tools
            if self._record(key)[1] != _entry_digest(self.hints.tools[key])
        ]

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
            key = self._key(name)
            entry = own if key in self._taught else _after(self.hints.tools.get(key), own)
            # The digest is of the LLM's part, so an entry that a person began counts as edited.
            self._taught[key] = f"{self.definitions[name]} {_entry_digest(own)}"
            self.hints = self.hints.joined(Hints({key: entry}))
        self.hints = self.hints.joined(Hints({}, added.tasks))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        text = as_text(self.hints, self._taught)
        write_atomically(self.path.resolve(), text.encode(errors="backslashreplace"))
        return added

    def _key(self, name: str) -> str:
        return self._keys.get(name, name)

    def _record(self, key: str) -> tuple[str, str]:
        definition, _, entry = self._taught.get(key, "").partition(" ")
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
        found = ((self._router.find(key), key) for key in (*self.hints.tools, *self._taught))
        self._keys = {tool.name: key for tool, key in found if tool}
        """The name that each tool has in the file, which may lack its server."""


def _after(first: ToolHints | None, more: ToolHints) -> ToolHints:
    """What a person wrote, and then the LLM's examples. Its needs count only if theirs are none."""
    first = first or ToolHints()
    return ToolHints(
        tuple(dict.fromkeys(first.examples + more.examples)), first.needs or more.needs
    )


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
