"""The `Hints` type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.text.clauses import FINAL_MARKS
from agent_tool_router.text.words import normalised

_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


@dataclass(frozen=True, slots=True)
class ToolHints:
    examples: tuple[str, ...] = ()
    """Requests for which this tool is the right one."""
    needs: tuple[str, ...] = ()
    """The tools that are called before it, the most important first."""

    def to_dict(self) -> dict[str, list[str]]:
        lists = {"examples": list(self.examples), "needs": list(self.needs)}
        return {key: values for key, values in lists.items() if values}


@dataclass(frozen=True)
class Hints:
    tools: Mapping[str, ToolHints] = field(default_factory=dict)
    tasks: tuple[Trace, ...] = ()
    """Imagined requests, each with the calls that would answer it."""

    @property
    def names(self) -> list[str]:
        """Every tool name that the hints use, once each."""
        needed = (name for own in self.tools.values() for name in own.needs)
        called = (name for task in self.tasks for name in (*task.history, *task.tools))
        return list(dict.fromkeys((*self.tools, *needed, *called)))

    @property
    def examples(self) -> list[tuple[str, str]]:
        """Each example, after the name of its tool."""
        return [(name, text) for name, own in self.tools.items() for text in own.examples]

    def joined(self, later: "Hints") -> "Hints":
        """These hints and `later`, whose entry for a tool replaces the one here."""
        return Hints({**self.tools, **later.tools}, self.tasks + later.tasks)

    def to_dict(self) -> dict[str, Any]:
        """The hints as a hints file holds them."""
        tools = {name: own.to_dict() for name, own in self.tools.items()}
        return {"tools": tools, "tasks": [task.to_dict() for task in self.tasks]}


def example_key(text: str) -> str:
    """Two requests are the same if they differ only in case, spacing, typography or last mark."""
    plain = normalised(text).casefold().translate(_TYPED)
    return " ".join(plain.split()).rstrip(f" {FINAL_MARKS}") or text.strip()
