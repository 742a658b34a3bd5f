"""The one policy for which tools to offer, and for when a change is worth a prompt cache miss.

It takes the same `Evidence` from the local ranking, the LLM filter and a strategy. Scores are
probabilities that a tool is needed, so the thresholds are probabilities too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from agent_tool_router.selector.costs import REWRITE
from agent_tool_router.selector.sizing import LONGEST_LIST, Limits, selection_pays

LEAST_GAIN, MOST_GAIN = 0.1, 0.6
"""The gain in total score that justifies a change: if the prompt is tiny, and if it is huge."""

MISS_TOKENS = 40_000
"""The cost of a change at which the gain that it takes is halfway between those two."""

NO_SEARCH_SHARE = 0.3
"""How much the cost counts at a new message, if a miss could not be recovered from."""

TURN_FADE, STEP_FADE = 0.3, 0.7
"""The factor by which a picked tool's priority fades, at a new message and at a later step."""

SERVED_FADE = 0.1
"""Replaces `TURN_FADE` if the last request led to calls, and so is probably finished."""

WHOLE = "the whole catalog is offered, since selecting would save too little"


@dataclass(frozen=True, slots=True)
class Policy:
    """What stays the same for one list of tools."""

    limits: Limits
    tokens: Mapping[int, int]
    """The tokens of each tool that counts against the limits, by its position in the list."""
    entries: int
    searchable: bool

    @property
    def allows_whole(self) -> bool:
        fits = self.limits.allow(len(self.tokens), self.cost(self.tokens))
        return fits and self.entries <= LONGEST_LIST

    def cost(self, positions: Iterable[int]) -> int:
        return sum(self.tokens.get(position, 0) for position in positions)

    def pays_to_select(self, positions: Iterable[int], evidence: "Evidence") -> bool:
        if evidence.chosen or not self.allows_whole:
            return True
        tokens = self.cost(positions), self.cost(self.tokens), evidence.prompt_tokens
        return selection_pays(*tokens, evidence.task_length, self.searchable)

    def gain_needed(self, tokens_to_rewrite: int, new_turn: bool) -> float:
        cost = REWRITE * tokens_to_rewrite
        share = NO_SEARCH_SHARE if new_turn and not self.searchable else 1
        return LEAST_GAIN + (MOST_GAIN - LEAST_GAIN) * share * cost / (cost + MISS_TOKENS)


@dataclass(frozen=True, slots=True)
class Evidence:
    """Which tools a step seems to need, and the facts about it that `Offer.revised` weighs."""

    scores: Mapping[int, float]
    """Scores by position in the tool list, best first."""
    size: int
    """How many tools the turn calls for."""
    prompt_tokens: int
    new_turn: bool
    task_length: float = 1.0
    after_calls: bool = False
    """Whether the step before was a group of calls."""
    free_change: bool = False
    """Whether to change for any gain, as when a called or found tool changes the list anyway."""
    lasting: Mapping[int, float] = field(default_factory=dict)
    """A lower priority for later steps, for the tools whose score holds for this step only."""
    chosen: bool = False
    """Whether these are a strategy's picks, which are offered even from a small catalog."""


@dataclass(frozen=True, slots=True)
class Offer:
    """The tools offered at one step, as positions in the caller's list."""

    order: tuple[int, ...] = ()
    picks: Mapping[int, float] = field(default_factory=dict)
    """The priority of each tool that counts against the limits. Other tools always stay."""
    decision: str = ""
    """Why the list is as it is, in words. It is empty until tools have been picked."""
    scores: Mapping[int, float] = field(default_factory=dict)
    """The latest scores of the offered tools."""

    @property
    def kept(self) -> set[int]:
        return set(self.order) - self.picks.keys()

    @property
    def is_whole(self) -> bool:
        """If so, all tools are offered, and `order` has only those that are kept in any case."""
        return self.decision == WHOLE

    def keeping(self, positions: Iterable[int]) -> "Offer":
        """Keep these tools, outside the limits. New ones go last, to preserve the cached prefix."""
        positions = dict.fromkeys(positions)
        picks = {p: priority for p, priority in self.picks.items() if p not in positions}
        return replace(self, order=tuple(dict.fromkeys((*self.order, *positions))), picks=picks)

    def revised(self, evidence: Evidence, policy: Policy) -> "Offer":
        """The offer for the next step. The list changes only if that is worth what it costs."""
        kept, first = self.kept, not self.decision or self.is_whole
        scores = {p: score for p, score in evidence.scores.items() if p not in kept}
        turn_fade = SERVED_FADE if evidence.after_calls else TURN_FADE
        fade = turn_fade if evidence.new_turn else STEP_FADE
        # Priorities only fade, since a request may still be open: "book it", "When?", "at six".
        faded = {position: priority * fade for position, priority in self.picks.items()}
        priorities = scores | {p: max(old, scores.get(p, 0)) for p, old in faded.items()}
        ordered = sorted(priorities, key=priorities.__getitem__, reverse=True)
        size = len(scores) if evidence.chosen else evidence.size
        size = size if evidence.new_turn else max(size, len(self.picks))
        picks = policy.limits.pack(ordered, policy.tokens)[:size]
        priorities |= {p: max(faded.get(p, 0), score) for p, score in evidence.lasting.items()}

        entering = [position for position in picks if position not in self.picks]
        gain = sum(scores.get(p, 0) for p in picks) - sum(scores.get(p, 0) for p in self.picks)
        prompt = evidence.prompt_tokens + policy.cost(self.order)
        needed = 0 if evidence.free_change else policy.gain_needed(prompt, evidence.new_turn)
        weighed = f"a change gains {max(gain, 0):.2f}, and must gain {needed:.2f}"
        if not first and (not entering or gain < needed):
            order, picks, decision = self.order, list(self.picks), f"the list stays: {weighed}"
        elif not policy.pays_to_select({*picks, *kept}, evidence):
            return Offer(tuple(position for position in self.order if position in kept), {}, WHOLE)
        else:
            staying = [position for position in self.order if position in kept or position in picks]
            new_topic = evidence.new_turn and next(iter(evidence.scores), None) in entering
            in_front = first or new_topic or evidence.chosen
            order = (*entering, *staying) if in_front else (*staying, *entering)
            decision = f"{len(picks)} are picked" if first else f"the list changes: {weighed}"
        latest = {p: evidence.scores[p] for p in order if p in evidence.scores}
        return Offer(
            order, {position: priorities[position] for position in picks}, decision, latest
        )
