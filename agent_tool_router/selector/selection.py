"""One step's selection, in two halves, so that a strategy can be awaited between them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agent_tool_router.conversations import read_conversation
from agent_tool_router.errors import InputError
from agent_tool_router.selector.catalog import Catalog
from agent_tool_router.selector.entries import demands_call, forced_names
from agent_tool_router.selector.replay import Replay
from agent_tool_router.selector.rules import Limits
from agent_tool_router.selector.strategy import Shortlist

SHORTLIST_FACTOR, SHORTEST_SHORTLIST = 3, 15
"""A strategy sees this many times `max_tools`, and no fewer than that."""


class Selection:
    def __init__(self, messages: Any, catalog: Catalog, limits: Limits, tool_choice: Any) -> None:
        self._catalog, self._limits, self._tool_choice = catalog, limits, tool_choice
        self._replay = Replay(read_conversation(messages), catalog, limits)
        all_fit = limits.hold(len(catalog.tokens), catalog.total_tokens)
        self._unranked = all_fit or not self._replay.messages
        self._chosen: list[int] | bool | None = None
        """The list that the strategy's answer gave for this turn; False if it had none."""

    def shortlist(self) -> Shortlist | None:
        """What to ask the strategy, unless it has answered for this turn or is not needed."""
        if self._unranked:
            return None
        replay, tools = self._replay, self._catalog.tools
        turn = replay.steps[replay.turn]
        self._chosen = self._catalog.choices.get(turn.digest)
        # After a failure the turn goes on with its list, but a new request tries again.
        retry = self._chosen is False and turn is replay.steps[-1]
        if self._chosen is not None and not retry:
            return None
        size = max(SHORTLIST_FACTOR * self._limits.max_tools, SHORTEST_SHORTLIST)
        places, ranking = replay.rank(turn, min(size, max(len(tools) - 1, 1)))
        matches = (replace(m, tool=tools[p]) for p, m in zip(places, ranking, strict=True))
        query, context, history = replay.request(turn)
        return Shortlist(
            query, tuple(context), tuple(history), tuple(matches), self._limits.max_tools
        )

    def settle(self, names: Sequence[str] | None) -> None:
        """Take the strategy's answer."""
        places = self._catalog.places(names or ())
        if names and not places:
            raise InputError("the strategy named none of the tools")
        self._chosen = False if names is None else self._replay.opening_of(places)
        self._catalog.choices.put(self._replay.steps[self._replay.turn].digest, self._chosen)

    def places(self) -> list[int]:
        catalog, replay = self._catalog, self._replay
        forced = catalog.places(forced_names(self._tool_choice))
        if self._unranked:
            places = self._in_order(forced)
        else:
            chosen = self._chosen
            offer = replay.offer_of(chosen) if isinstance(chosen, list) else replay.offer()
            places = list(offer.keeping(forced).order)
            for place in catalog.cache_mark:  # Last, so that the cache covers all the tools.
                places.remove(place)
                places.append(place)
        # Providers refuse an empty list beside earlier calls, or when a call is required.
        if not places and (any(s.kept for s in replay.steps) or demands_call(self._tool_choice)):
            return sorted(catalog.tokens, key=catalog.tokens.__getitem__)[:1]
        return places

    def _in_order(self, forced: list[int]) -> list[int]:
        """All that the budget allows, in the caller's order: no ranking says which to leave out."""
        catalog = self._catalog
        called = catalog.places(name for step in self._replay.steps for name in step.kept)
        budget = replace(self._limits, max_tools=len(catalog.tokens))
        offered = {*budget.pack(catalog.tokens, catalog.tokens), *catalog.pinned, *called, *forced}
        if offered.issuperset(catalog.tools) and not catalog.deferred:  # Nothing is left to find.
            offered -= set(catalog.search) - {*called, *forced}
        return sorted(offered)
