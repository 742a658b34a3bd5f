"""One step's selection, in two halves, so that a strategy can be awaited between them."""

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
"""A strategy sees this many times `max_tools`, and no fewer than that."""


class Selection:
    def __init__(
        self, messages: Any, tool_list: ToolList, limits: Limits, tool_choice: Any
    ) -> None:
        self._tool_list, self._limits, self._tool_choice = tool_list, limits, tool_choice
        self._timeline = Timeline(read_conversation(messages), tool_list, limits)
        all_fit = limits.hold(len(tool_list.tokens), tool_list.total_tokens)
        self._unranked = all_fit or not self._timeline.messages
        self._chosen: list[int] | bool | None = None
        """The list that the strategy's answer gave for this turn; False if it had none."""

    def shortlist(self) -> Shortlist | None:
        """What to ask the strategy, unless it has answered for this turn or is not needed."""
        if self._unranked:
            return None
        timeline, tools = self._timeline, self._tool_list.tools
        turn = timeline.steps[timeline.turn]
        self._chosen = self._tool_list.choices.get(turn.digest)
        # After a failure the turn goes on with its list, but a new request tries again.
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

    def settle(self, names: Sequence[str] | None) -> None:
        """Take the strategy's answer."""
        positions = self._tool_list.positions(names or ())
        if names and not positions:
            raise InputError("the strategy named none of the tools")
        self._chosen = False if names is None else self._timeline.opening_of(positions)
        self._tool_list.choices[self._timeline.steps[self._timeline.turn].digest] = self._chosen

    def positions(self) -> list[int]:
        tool_list, timeline = self._tool_list, self._timeline
        forced = tool_list.positions(forced_names(self._tool_choice))
        if self._unranked:
            positions = self._in_order(forced)
        else:
            chosen = self._chosen
            offer = timeline.offer_of(chosen) if isinstance(chosen, list) else timeline.offer()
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
        """All that the budget allows, in the caller's order: no ranking says which to leave out."""
        tool_list = self._tool_list
        called = tool_list.positions(name for step in self._timeline.steps for name in step.kept)
        budget = replace(self._limits, max_tools=len(tool_list.tokens))
        offered = {
            *budget.pack(tool_list.tokens, tool_list.tokens),
            *tool_list.pinned,
            *called,
            *forced,
        }
        if (
            offered.issuperset(tool_list.tools) and not tool_list.deferred
        ):  # Nothing is left to find.
            offered -= set(tool_list.search) - {*called, *forced}
        return sorted(offered)
