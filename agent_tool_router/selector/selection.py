"""One call of `select`, split into stages so that a strategy can be awaited between them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agent_tool_router.conversations import read_conversation
from agent_tool_router.errors import InputError
from agent_tool_router.selector.entries import demands_call, forced_names
from agent_tool_router.selector.rules import Limits
from agent_tool_router.selector.strategy import Shortlist
from agent_tool_router.selector.timeline import Timeline
from agent_tool_router.selector.tool_list import ToolList

SHORTLIST_FACTOR, SHORTEST_SHORTLIST = 3, 15
"""A strategy sees `SHORTLIST_FACTOR * max_tools` tools, and at least `SHORTEST_SHORTLIST`."""


class Selection:
    """To use a strategy, call `shortlist` and `record_choice`. `positions` gives the result."""

    def __init__(
        self, messages: Any, tool_list: ToolList, limits: Limits, tool_choice: Any
    ) -> None:
        self._tool_list, self._limits, self._tool_choice = tool_list, limits, tool_choice
        self._timeline = Timeline(read_conversation(messages), tool_list, limits)
        all_fit = limits.allow(len(tool_list.tokens), tool_list.total_tokens)
        self._unranked = all_fit or not self._timeline.messages
        self._chosen: list[int] | bool | None = None
        """This turn's list by the strategy. False if it failed or declined; None if not asked."""

    def shortlist(self) -> Shortlist | None:
        """The shortlist for the strategy, or None if this step does not need to ask it."""
        if self._unranked:
            return None
        timeline, tools = self._timeline, self._tool_list.tools
        turn = timeline.steps[timeline.turn]
        self._chosen = self._tool_list.choices.get(turn.choice_key)
        # After a failure, retry only at the turn's first step. Later steps keep the local list.
        retry = self._chosen is False and turn is timeline.steps[-1]
        if self._chosen is not None and not retry:
            return None
        size = max(SHORTLIST_FACTOR * self._limits.max_tools, SHORTEST_SHORTLIST)
        positions, ranking = timeline.rank(turn, min(size, max(len(tools) - 1, 1)))
        matches = (replace(m, tool=tools[p]) for p, m in zip(positions, ranking, strict=True))
        query, context, history = timeline.request(turn)
        return Shortlist(
            query, tuple(context), tuple(history), tuple(matches), self._limits.max_tools
        )

    def record_choice(self, names: Sequence[str] | None) -> None:
        """Record the strategy's answer for this turn. None falls back to the local ranking."""
        positions = self._tool_list.positions(names or ())
        if names and not positions:
            raise InputError("the strategy named none of the tools")
        self._chosen = False if names is None else self._timeline.turn_start_list(positions)
        turn = self._timeline.steps[self._timeline.turn]
        self._tool_list.choices[turn.choice_key] = self._chosen

    def positions(self) -> list[int]:
        """The tools to offer, in order, as positions in the caller's list."""
        tool_list, timeline = self._tool_list, self._timeline
        forced = tool_list.positions(forced_names(self._tool_choice))
        if self._unranked:
            positions = self._in_order(forced)
        else:
            chosen = self._chosen
            offer = timeline.offer_from(chosen) if isinstance(chosen, list) else timeline.offer()
            positions = list(offer.keeping(forced).order)
            for position in tool_list.cache_mark:  # Last, so that the cache covers all the tools.
                positions.remove(position)
                positions.append(position)
        # Providers refuse an empty list beside earlier calls, or when a call is required.
        if not positions and (
            any(s.kept for s in timeline.steps) or demands_call(self._tool_choice)
        ):
            return sorted(tool_list.tokens, key=tool_list.tokens.__getitem__)[:1]
        return positions

    def _in_order(self, forced: list[int]) -> list[int]:
        """With no ranking, offer all tools that the token budget allows, in the caller's order."""
        tool_list = self._tool_list
        called = tool_list.positions(name for step in self._timeline.steps for name in step.kept)
        budget = replace(self._limits, max_tools=len(tool_list.tokens))
        offered = {
            *budget.pack(tool_list.tokens, tool_list.tokens),
            *tool_list.pinned,
            *called,
            *forced,
        }
        # The search tool is dropped when there is nothing left for it to find.
        if offered.issuperset(tool_list.tools) and not tool_list.deferred:
            offered -= set(tool_list.search) - {*called, *forced}
        return sorted(offered)
