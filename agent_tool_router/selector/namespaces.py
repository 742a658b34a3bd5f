"""Select among the tools inside the namespaces of OpenAI's Responses API."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def _members(entry: Any) -> Sequence[Mapping[str, Any]]:
    if not (isinstance(entry, dict) and entry.get("type") == "namespace"):
        return ()
    tools = entry.get("tools")
    readable = isinstance(tools, list | tuple) and all(isinstance(t, Mapping) for t in tools)
    return tools if readable and tools else ()


class Flattened:
    """The caller's entries, with each namespace replaced by its tools."""

    def __init__(self, entries: list[Any]) -> None:
        self.whole = entries
        self.entries: list[Any] = []
        self._origins: list[tuple[int, Mapping[str, Any] | None]] = []
        """Each entry's index in `whole` and, within a namespace, the tool as it was given."""
        for index, entry in enumerate(entries):
            if not (members := _members(entry)):
                self.entries.append(entry)
                self._origins.append((index, None))
            for member in members:
                # Most tools of a deferred namespace are marked, but the namespace itself may be.
                mark = {"defer_loading": True} if entry.get("defer_loading") else {}
                self.entries.append({**member, **mark, "server": entry.get("name")})
                self._origins.append((index, member))

    def index_of(self, position: int) -> int:
        return self._origins[position][0]

    def at(self, positions: Iterable[int]) -> list[Any]:
        """The caller's own entries. A namespace that loses some of its tools is a copy."""
        chosen: dict[int, list[Any]] = {}
        for index, member in map(self._origins.__getitem__, positions):
            chosen.setdefault(index, []).extend(() if member is None else [member])
        return [_narrowed(self.whole[index], members) for index, members in chosen.items()]


def _narrowed(entry: Any, members: list[Any]) -> Any:
    return entry | {"tools": members} if 0 < len(members) < len(_members(entry)) else entry
