"""One step's selection, split into stages so that a strategy can be awaited between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent_tool_router.conversations import read_conversation
from agent_tool_router.errors import InputError
from agent_tool_router.selector import sizing
from agent_tool_router.selector.deferred import referenced_names
from agent_tool_router.selector.entries import demands_call, forced_names
from agent_tool_router.selector.explanation import Explanation, OfferedTool
from agent_tool_router.selector.models import binds_thinking
from agent_tool_router.selector.offer_points import loaded_by
from agent_tool_router.selector.rules import WHOLE, Offer, Policy
from agent_tool_router.selector.search_tool import SEARCH_TOOL
from agent_tool_router.selector.strategy import Shortlist
from agent_tool_router.selector.timeline import Timeline
from agent_tool_router.selector.tool_list import ToolList

SHORTLIST_FACTOR, SHORTEST_SHORTLIST = 3, 15
"""A strategy sees `SHORTLIST_FACTOR` times the tools it may pick, and at least this many."""


@dataclass(frozen=True, slots=True)
class Step:
    """The arguments of one request to the model."""

    messages: Any
    tool_choice: Any
    model: str | None
    defers: bool
    """Whether a search loads its tools through the provider, so that the list need not change."""
    lists_found: bool = False
    """If so, a search that was answered in plain text must still have its tools in the list."""


class Selection:
    """To use a strategy, call `shortlist` and `record_choice`. `loaded` then gives the result."""

    def __init__(
        self, step: Step, tool_list: ToolList, limits: sizing.Limits, has_strategy: bool
    ) -> None:
        self._step, self._tool_list = step, tool_list
        self._conversation = read_conversation(step.messages)
        self.defers = step.defers and bool(tool_list.search)
        self._rigid = binds_thinking(step.model) and not self.defers
        """Whether the list can neither change nor be added to."""
        searchable = bool(tool_list.search) and not self._rigid
        self._policy = Policy(limits, tool_list.tokens, len(tool_list.costs), searchable)
        self._timeline = Timeline(self._conversation, tool_list, self._policy)
        points = self._timeline.points
        self._at = points.first if self.defers or self._rigid else len(points.steps) - 1
        """The step whose offer is used."""
        self._forced = tool_list.positions(forced_names(step.tool_choice))
        self._unranked = self._why_unranked(has_strategy)

    def _why_unranked(self, has_strategy: bool) -> str:
        limits, count, tokens = self._policy.limits, *self._tool_list.size
        if not self._timeline.points.messages:
            return "there is no message of the user's to rank by"
        if not limits.allow(count, tokens):
            return ""
        if limits.max_tools:
            return "the whole catalog fits the limits"
        if self._rigid:
            return "the whole catalog is offered, since this model refuses a list that changes"
        small = tokens <= sizing.FEW_TOKENS and self._policy.allows_whole and not has_strategy
        return WHOLE if small or count <= sizing.FEW_TOOLS else ""

    def shortlist(self) -> Shortlist | None:
        """The shortlist for the strategy, or None if this step does not need to ask it."""
        if self._unranked:
            return None
        points, tools = self._timeline.points, self._tool_list.tools
        turn = points.steps[points.steps[self._at].turn]
        choice = self._tool_list.choices.get(turn.choice_key)
        # After a failure, retry only at the turn's first step. Later steps keep the local list.
        if choice is not None and not (choice is False and turn is points.steps[-1]):
            return None
        query, context, history = points.request(turn)
        positions, ranking = self._timeline.rank(turn)
        size = max(self._timeline.size(query, ranking), sizing.FEW_TOOLS)
        picks = self._policy.limits.max_tools or size
        count = min(max(SHORTLIST_FACTOR * picks, SHORTEST_SHORTLIST), max(len(tools) - 1, 1))
        matches = [replace(m, tool=tools[p]) for p, m in zip(positions, ranking, strict=True)]
        return Shortlist(query, tuple(context), tuple(history), tuple(matches[:count]), picks)

    def record_choice(self, names: Sequence[str] | None) -> None:
        """Record the strategy's answer for this turn. None falls back to the local ranking."""
        positions = self._tool_list.positions(names or ())
        if names and not positions:
            raise InputError("the strategy named none of the tools")
        steps = self._timeline.points.steps
        key = steps[steps[self._at].turn].choice_key
        self._tool_list.choices[key] = False if names is None else tuple(positions)

    def loaded(self) -> list[int]:
        """The tools that the model is shown, in order, as positions in the caller's list."""
        tool_list = self._tool_list
        offer, used = self._offer(), self._used()
        if self._unranked or offer.is_whole:
            positions = self._in_order(used)
        else:
            useless = tool_list.search if self._rigid else ()
            positions = [p for p in offer.keeping(used).order if p not in useless]
            for position in tool_list.cache_mark:  # Last, so that the cache covers all the tools.
                positions.remove(position)
                positions.append(position)
        # Providers refuse an empty list beside earlier calls, or when a call is required.
        if not positions and (self._conversation.calls or demands_call(self._step.tool_choice)):
            return sorted(tool_list.tokens, key=tool_list.tokens.__getitem__)[:1]
        return positions

    def others(self, loaded: list[int]) -> list[int]:
        return sorted(self._tool_list.tools.keys() - loaded)

    def referenced(self) -> list[int]:
        """With deferred loading, the tools that the messages refer to, which must be declared."""
        calls = self._conversation.calls if self.defers else ()
        names = (name for call in calls for name in (call.name, *referenced_names(call)))
        return list(dict.fromkeys(self._tool_list.positions(names)))

    def explanation(self) -> Explanation:
        tool_list, offer, calls = self._tool_list, self._offer(), self._conversation.calls
        # A later reason replaces an earlier one.
        reasons: dict[str, Iterable[int]] = {
            "provider's": tool_list.pinned,
            "found": tool_list.positions(name for call in calls for name in loaded_by(call)),
            "picked": offer.picks,
            "called": tool_list.positions(self._conversation.called),
            "always": tool_list.always,
            "search": tool_list.search,
            "forced": self._forced,
        }
        why = {position: reason for reason, group in reasons.items() for position in group}
        shown = dict.fromkeys([*self.loaded(), *(reasons["found"] if self.defers else ())])
        offered = (
            OfferedTool(
                tool_list.labels[p], why.get(p, "all"), offer.scores.get(p), tool_list.costs[p]
            )
            for p in shown
        )
        decision = self._unranked or offer.decision
        if (self.defers or self._rigid) and not (self._unranked or offer.is_whole):
            decision += " for the first message, and the list stays as it is"
        return Explanation(tuple(offered), decision, len(tool_list.costs), sum(tool_list.costs))

    def _offer(self) -> Offer:
        return Offer() if self._unranked else self._timeline.offer(self._at)

    def _used(self) -> list[int]:
        """The tools that are forced, and those called or found that the list has to show."""
        calls, step = self._conversation.calls, self._step
        if self._rigid:
            return self._forced
        names = [name for call in calls for name in (call.name, *loaded_by(call))]
        if self.defers:
            referenced = {name for call in calls for name in referenced_names(call)}
            found = [name for call in calls for name in loaded_by(call) if name not in referenced]
            # Once Claude has thought, a tool that it calls unasked must not change the list.
            called = (
                [] if binds_thinking(step.model) else [c for c in calls if not c.after_thinking]
            )
            unasked = {call.name for call in called} - referenced - {*found, SEARCH_TOOL.name}
            wanted = unasked.union(found if step.lists_found else ())
            names = [name for name in names if name in wanted]
        return [*self._tool_list.positions(names), *self._forced]

    def _in_order(self, used: list[int]) -> list[int]:
        """With no ranking, offer all tools that the token budget allows, in the caller's order."""
        tool_list = self._tool_list
        budget = replace(self._policy.limits, max_tools=None)
        offered = {*budget.pack(tool_list.tokens, tool_list.tokens), *tool_list.pinned, *used}
        # The search tool is dropped when there is nothing left for it to find.
        if offered.issuperset(tool_list.tools) and not tool_list.deferred:
            offered -= set(tool_list.search).difference(used)
        return sorted(offered)
