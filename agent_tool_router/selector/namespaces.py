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
        self._origins: dict[int, tuple[int, Mapping[str, Any]]] = {}
        """For each tool of a namespace: the namespace's index, and the tool as it was given."""
        for index, entry in enumerate(entries):
            if not (members := _members(entry)):
                self.entries.append(entry)
            for member in members:
                self._origins[len(self.entries)] = index, member
                # Most tools of a deferred namespace are marked, but the namespace itself may be.
                mark = {"defer_loading": True} if entry.get("defer_loading") else {}
                self.entries.append({**member, **mark, "server": entry.get("name")})

    def at(self, positions: Iterable[int]) -> list[Any]:
        """The caller's own entries. A namespace that loses some of its tools is a copy."""
        slots: dict[tuple[bool, int], list[Any]] = {}
        for position in positions:
            index, entry = self._origins.get(position, (position, self.entries[position]))
            slots.setdefault((position in self._origins, index), []).append(entry)
        return [
            _narrowed(self.whole[index], chosen) if is_namespace else chosen[0]
            for (is_namespace, index), chosen in slots.items()
        ]


def _narrowed(namespace: dict[str, Any], members: list[Any]) -> dict[str, Any]:
    return namespace if len(members) == len(namespace["tools"]) else namespace | {"tools": members}
