"""One step's selection, split into stages so that a strategy can be awaited between them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from agent_tool_router.conversations import Call, read_conversation
from agent_tool_router.conversations.content import fields
from agent_tool_router.errors import InputError
from agent_tool_router.selector import sizing
from agent_tool_router.selector.deferred import referenced_names
from agent_tool_router.selector.entries import demands_call, forced_names
from agent_tool_router.selector.explanation import Explanation, OfferedTool
from agent_tool_router.selector.models import binds_thinking
from agent_tool_router.selector.offer_points import loaded_by
from agent_tool_router.selector.rules import WHOLE, Offer, Policy
from agent_tool_router.selector.search_tool import SEARCH_TOOL, name_of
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
        self._fixed, last = self.defers or self._rigid, len(points.steps) - 1
        self._at = points.first if self._fixed else last
        """The step whose offer is used."""
        self._forced = tool_list.forced(forced_names(step.tool_choice))
        self._bound = self.defers and binds_thinking(step.model) and self._at < last
        """Whether Claude may have bound its thinking to the loaded tools by now."""
        self._unranked = self._why_unranked(has_strategy)

    def _why_unranked(self, has_strategy: bool) -> str:
        limits, count, tokens = self._policy.limits, *self._tool_list.size
        opened_without_text = self._fixed and self._conversation.opened_without_text
        if opened_without_text or not self._timeline.points.messages:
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
        # A fixed list is never chosen again, since another conversation may have begun with it.
        retry = choice is False and turn is points.steps[-1] and not self._fixed
        if choice is not None and not retry:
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
        if not (self._fixed and self._tool_list.choices.get(key) is not None):
            self._tool_list.choices[key] = False if names is None else tuple(positions)

    def loaded(self) -> list[int]:
        """The tools that the model is shown, in order, as positions in the caller's list."""
        tool_list = self._tool_list
        offer, used = self._offer(), self._used()
        if self._unranked or offer.is_whole:
            positions = self._in_order(used)
        else:
            offer = offer.keeping(used)
            dropped = self._droppable_search(used) if self._rigid else self._surplus(offer)
            positions = [position for position in offer.order if position not in dropped]
            for position in tool_list.cache_mark:  # Last, so that the cache covers all the tools.
                positions.remove(position)
                positions.append(position)
        # Providers refuse an empty list beside earlier calls, or when a call is required.
        if not positions and (self._conversation.calls or demands_call(self._step.tool_choice)):
            return sorted(tool_list.tokens, key=tool_list.tokens.__getitem__)[:1]
        return positions

    def _droppable_search(self, used: list[int]) -> set[int]:
        return set(self._tool_list.search).difference(used, self._tool_list.cache_mark)

    def _surplus(self, offer: Offer) -> set[int]:
        """What must go from a list too long for OpenAI: the oldest finds, then the last picks."""
        excess = len(offer.order) - max(sizing.LONGEST_LIST, self._policy.limits.max_tools or 0)
        if excess <= 0 or self._fixed:
            return set()
        tool_list, calls = self._tool_list, self._conversation.calls
        *earlier, latest = [list[str](), *filter(None, map(loaded_by, calls))]
        found = tool_list.positions(name for names in earlier for name in names)
        needed = {*tool_list.positions([*self._conversation.called, *latest]), *self._forced}
        spare = dict.fromkeys([*found, *reversed(list(offer.picks))])
        return set([p for p in spare if p not in needed and p in tool_list.tokens][:excess])

    def others(self, loaded: list[int]) -> list[int]:
        return sorted(self._tool_list.tools.keys() - loaded)

    def referenced(self) -> list[int]:
        """The tools that the request refers to, which a fixed list declares without loading."""
        calls = self._conversation.calls if self._fixed else ()
        names = [name for call in calls for name in referenced_names(call)]
        names += self._conversation.called if self.defers else ()
        return list(dict.fromkeys([*self._tool_list.positions(names), *self._forced]))

    def explanation(self, entries: Sequence[Any]) -> Explanation:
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
                _label(entries[p]), why.get(p, "all"), offer.scores.get(p), tool_list.costs[p]
            )
            for p in shown
        )
        decision = self._unranked or offer.decision
        if self._fixed and not (self._unranked or offer.is_whole):
            decision += " for the first message, and the list stays as it is"
        return Explanation(tuple(offered), decision, len(tool_list.costs), sum(tool_list.costs))

    def _offer(self) -> Offer:
        return Offer() if self._unranked else self._timeline.offer(self._at)

    def _used(self) -> list[int]:
        """The tools that are forced, and those called or found that the list has to show."""
        calls = () if self._rigid else self._conversation.calls
        names = (name for call in calls for name in (call.name, *loaded_by(call)))
        shown = self._not_deferred(calls) if self.defers else names
        return [*self._tool_list.positions(shown), *(() if self._bound else self._forced)]

    def _not_deferred(self, calls: Iterable[Call]) -> Iterator[str]:
        """The tools that were called or found, but that the provider has not loaded."""
        found, binds = {SEARCH_TOOL.name}, binds_thinking(self._step.model)
        for call in calls:
            # Once Claude has thought, a tool that it calls unasked must not change the list.
            if call.name not in found and not (binds or call.after_thinking):
                yield call.name
            found.update(names := loaded_by(call))
            if self._step.lists_found and not referenced_names(call):
                yield from names

    def _in_order(self, used: list[int]) -> list[int]:
        """With no ranking, offer all tools that the token budget allows, in the caller's order."""
        tool_list = self._tool_list
        budget = replace(self._policy.limits, max_tools=None)
        offered = {*budget.pack(tool_list.tokens, tool_list.tokens), *tool_list.pinned, *used}
        # The search tool is dropped when there is nothing left for it to find.
        if offered.issuperset(tool_list.tools) and not tool_list.deferred:
            offered -= self._droppable_search(used)
        return sorted(offered)


def _label(entry: Any) -> str:
    return str(name_of(entry) or fields(entry)("type") or "unread")
