"""The tools that the gateway offers, and the router over them."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import anyio
from mcp import types

from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.errors import ToolError
from agent_tool_router.gateway.patterns import Patterns
from agent_tool_router.gateway.upstream import Upstream
from agent_tool_router.router import Router
from agent_tool_router.tools import SERVER_SEPARATOR, Tool, read_tool
from agent_tool_router.tools.names import MAX_NAME_LENGTH, server_prefixes, tool_names
from agent_tool_router.tools.spellings import Spellings

_SUGGESTIONS = 3


@dataclass(frozen=True, slots=True)
class CatalogEntry:
    name: str
    tool: types.Tool
    """The definition as its server lists it."""
    upstream: Upstream
    pinned: bool

    @property
    def read_only(self) -> bool:
        return self.tool.annotations is not None and self.tool.annotations.read_only_hint is True

    @property
    def description(self) -> str:
        return (self.tool.description or self.tool.title or "")[:MAX_TEXT_CHARS]

    def for_router(self) -> Tool:
        changes = {"name": self.name, "description": self.description, "title": None}
        try:
            tool = read_tool(self.tool.model_copy(update=changes))
        except ToolError:  # One schema past the router's limits must not fail every search.
            tool = Tool(self.name, self.description)
        return dataclasses.replace(tool, server=self.name.partition(SERVER_SEPARATOR)[0])


class Catalog:
    """The servers' allowed tools. A denied tool has no entry, so it cannot be shown or called."""

    def __init__(
        self,
        upstreams: Sequence[Upstream],
        skipped: Iterable[str],
        router: Router,
        pin: Iterable[str],
        deny: Iterable[str],
    ) -> None:
        self.prefixes = server_prefixes([*(upstream.name for upstream in upstreams), *skipped])
        self.pin = Patterns(pin, "pin", self.prefixes)
        self.deny = Patterns(deny, "deny", self.prefixes)
        self.entries: dict[str, CatalogEntry] = {}
        self._upstreams = {self.prefixes[upstream.name]: upstream for upstream in upstreams}
        self._router, self._indexed = router, dict[str, CatalogEntry]()
        self._indexing = anyio.Lock()

    def update(self) -> None:
        """Rebuild from the servers' latest lists. `entries` is replaced, never mutated."""
        entries = {}
        for prefix, upstream in self._upstreams.items():
            names = tool_names(prefix, [tool.name for tool in upstream.tools])
            for tool in upstream.tools:
                name = names[tool.name]
                pinned = self.pin.match(upstream.name, tool.name, name)
                denied = self.deny.match(upstream.name, tool.name, name)
                if not denied and upstream.config.allows(tool.name, name):
                    entries[name] = CatalogEntry(name, tool, upstream, pinned)
        self.entries = entries

    def pinned(self) -> list[CatalogEntry]:
        return [entry for entry in self.entries.values() if entry.pinned]

    def upstream_of(self, name: str) -> Upstream | None:
        prefix, separator, _ = name.partition(SERVER_SEPARATOR)
        return self._upstreams.get(prefix) if separator else None

    async def indexed(self) -> tuple[Router, dict[str, CatalogEntry]]:
        """An up-to-date router, and the entries that it was built from."""
        async with self._indexing:
            if self._indexed is not (entries := self.entries):
                self._router = await anyio.to_thread.run_sync(self._reindex, entries)
                self._indexed = entries
            return self._router, self._indexed

    def _reindex(self, entries: dict[str, CatalogEntry]) -> Router:
        return self._router.for_tools([entry.for_router() for entry in entries.values()])

    async def nearest(self, name: str) -> list[str]:
        """Suggestions for an unknown tool name: first by spelling, then by meaning."""
        router, entries = await self.indexed()
        name = name[: 2 * MAX_NAME_LENGTH]
        spelled = await anyio.to_thread.run_sync(_spelled_like, name, entries)
        meant = await router.aroute(name.replace("_", " "), _SUGGESTIONS)
        return list(dict.fromkeys(spelled + meant))[:_SUGGESTIONS]


def _spelled_like(wrong: str, entries: dict[str, CatalogEntry]) -> list[str]:
    spellings = Spellings((name, entry.tool.name) for name, entry in entries.items())
    return spellings.near(wrong, _SUGGESTIONS, cutoff=0.8)
