"""Hints as a file whose every line can also be pasted into another hints file."""

import json
from typing import Any

from agent_tool_router.hints import Hints


def hint_lines(hints: Hints) -> str:
    """Each line ends in a comma and names its tool, since the reader merges repeated keys."""
    tools = []
    for name, own in hints.tools.items():
        entries = [{"examples": [text]} for text in own.examples]
        entries += [{"needs": list(own.needs)}] if own.needs else []
        tools += [f"    {_json(name)}: {_json(entry)}," for entry in entries]
    tasks = [f"    {_json(task.to_dict())}," for task in hints.tasks]
    lines = ['  "tools": {', *tools, "  },"] if tools else []
    lines += ['  "tasks": [', *tasks, "  ],"] if tasks else []
    return "\n".join(["{", *lines, "}"])


def _json(value: Any) -> str:
    """Readable in any script, with escapes for what a page would hide or a copy would change."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)
