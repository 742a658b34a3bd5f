"""A request's tools, parsed once and cached. A tool's id is its position in the caller's list."""

import dataclasses
import functools
import threading
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from agent_tool_router.common.shared_cache import SharedCache
from agent_tool_router.conversations.state import AgentState
from agent_tool_router.ranking.matches import Ranking
from agent_tool_router.router import Router
from agent_tool_router.selector.entries import flag, read_entry, snapshot, state
from agent_tool_router.selector.rules import Offer
from agent_tool_router.selector.search_tool import is_search_tool
from agent_tool_router.tools import Tool, estimate_tokens

_CACHED_LISTS, _CACHED_STEPS = 32, 2048


class ToolList:
    """One list of tools, with its router and the offers and strategy choices cached for it."""

    def __init__(self, entries: Sequence[Any], always: Iterable[str], base: Router | None) -> None:
        read = {position: read_entry(entry) for position, entry in enumerate(entries)}
        self.search = tuple(
            position for position, tool in read.items() if tool and is_search_tool(tool)
        )
        self.tools = {p: tool for p, tool in read.items() if tool and p not in self.search}
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._bare: dict[str, list[int]] = defaultdict(list)
        for position, tool in read.items():
            if tool:
                self._exact[tool.name].append(position)
                self._bare[tool.bare_name].append(position)
        self.deferred = [position for position in read if flag(entries[position], "defer_loading")]
        self.cache_mark = [
            position for position in read if flag(entries[position], "cache_control")
        ][-1:]
        """The last tool with `cache_control`. Without it, the provider would cache no tool."""
        self.always = [position for name in always for position in self._named(name)]
        pinned = {*self.always, *self.deferred, *self.cache_mark}
        self.pinned = tuple(p for p in read if p in pinned or p not in self.tools)
        """The tools that are offered at every step."""
        self.costs = [estimate_tokens(tool) if tool else 0 for tool in read.values()]
        """The estimated tokens of every entry."""
        self.tokens = {p: self.costs[p] for p in self.tools if p not in pinned}
        """The estimated tokens of each tool that counts against the limits."""
        self.size = len(self.tokens), sum(self.tokens.values())
        self.offers: SharedCache[Hashable, Offer] = SharedCache(_CACHED_STEPS)
        self.choices: SharedCache[bytes, tuple[int, ...] | bool] = SharedCache(_CACHED_STEPS)
        """A strategy's picks for each turn, or False if it failed or declined."""
        self._base = base
        self._router: Router | None = None
        self._building = threading.Lock()

    def same_as(self, other: "ToolList") -> bool:
        return all(
            getattr(self, part) == getattr(other, part)
            for part in ("tools", "pinned", "search", "deferred", "cache_mark")
        )

    def named(self, name: str) -> list[int]:
        """The positions of the tools with this name, or else of all with this bare name."""
        return [position for position in self._named(name) if position in self.tools]

    def _named(self, name: str) -> Sequence[int]:
        return self._exact.get(name) or self._bare.get(name, ())

    def forced(self, names: Iterable[str]) -> list[int]:
        """The positions for a `tool_choice`, which may name a namespace or `namespace.tool`."""
        return [p for name in names for p in self.positions([name]) or self._within.get(name, [])]

    @functools.cached_property
    def _within(self) -> dict[str, list[int]]:
        within = defaultdict(list)
        for position, tool in self.tools.items():
            for name in (tool.server, f"{tool.server}.{tool.name}") if tool.server else ():
                within[name].append(position)
        return within

    def positions(self, names: Iterable[str]) -> list[int]:
        """The positions of the named tools. A bare name counts only if it is unambiguous."""
        positions: list[int] = []
        for name in names:
            bare = self._bare.get(name, ())
            positions += self._exact.get(name) or (bare if len(bare) == 1 else ())
        return positions

    def rank(
        self,
        query: str,
        count: int,
        history: Sequence[str] = (),
        context: Sequence[str] = (),
        state: AgentState | None = None,
    ) -> tuple[list[int], Ranking]:
        """The positions of the best tools, and their matches."""
        router = self._ready_router()
        called = [
            self._names[position] for position in self.positions(history) if position in self._names
        ]
        ranking = router.rank(query, count, called, context=context, state=state, signals=False)
        return [self._numbers[match.name] for match in ranking], ranking

    def _ready_router(self) -> Router:
        """Build the router on first use, so a list that needs no ranking never loads the model."""
        with self._building:
            if self._router is None:
                tools = _with_router_names(self.tools, self._base)
                self._names = {position: tool.name for position, tool in tools.items()}
                self._numbers = {name: position for position, name in self._names.items()}
                make = self._base.for_tools if self._base else Router.from_tools
                self._router = make(tools.values())
            return self._router


def _with_router_names(tools: dict[int, Tool], base: Router | None) -> dict[int, Tool]:
    """Give each tool a unique name, using its name in `base` so that what was learned applies."""
    taken = {tool.name for tool in tools.values()}
    routed: dict[int, Tool] = {}
    used: set[str] = set()
    for position, tool in tools.items():
        known = base.find(tool.name) if base else None
        if known and (known.name == tool.name or known.name not in taken):
            tool = dataclasses.replace(
                tool,
                name=known.name,
                server=tool.server or known.server,
                metadata={**known.metadata, **tool.metadata},
            )
        while tool.name in used:
            tool = dataclasses.replace(tool, name=f"{tool.name}.{position}")
        used.add(tool.name)
        routed[position] = tool
    return routed


class ToolListCache:
    """The most recently used tool lists, looked up by the current content of their entries."""

    def __init__(self, always: tuple[str, ...], base: Router | None) -> None:
        self._always, self._base = always, base
        self._recent: tuple[tuple[list[Any], ToolList], ...] = ()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the cached lists: they only save time, and hold the caller's objects."""
        return ToolListCache, (self._always, self._base)

    def of(self, entries: Sequence[Any]) -> ToolList:
        for cached, tool_list in self._recent[:1]:
            if cached == entries:  # Fast path: plain dicts equal to the last call's.
                return tool_list
        states = list(map(state, entries))
        found = next((pair for pair in self._recent if pair[0] == states), None)
        cached, tool_list = found or (
            snapshot(states),
            ToolList(entries, self._always, self._base),
        )
        with self._lock:
            if not found:
                # Functions and classes rebuilt per request compare unequal, but parse the same.
                tool_list = next(
                    (old for _, old in self._recent if old.same_as(tool_list)), tool_list
                )
            others = (pair for pair in self._recent if pair[1] is not tool_list)
            self._recent = ((cached, tool_list), *others)[:_CACHED_LISTS]
        return tool_list
