"""The rules for which tools to offer, and for when a change is worth a prompt cache miss.

Scores are probabilities that a tool is needed, so the thresholds are probabilities too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from agent_tool_router.text.words import is_mostly_non_latin

OFFER_SCORE = 0.0003
"""A tool that is at least this likely is offered, if there is room."""

FEWEST_TOOLS = 3
"""The minimum number of tools to pick, if the limits allow."""

SURE_CONFIDENCE = 0.5
"""Below this confidence that any tool fits, the selector offers as many tools as it can."""

TURN_GAIN, STEP_GAIN = 0.03, 0.2
"""The gain in total score that justifies a prompt cache miss: at a new message, and later."""

TURN_FADE, STEP_FADE = 0.3, 0.7
"""The factor by which a picked tool's priority fades, at a new message and at a later step."""

SERVED_FADE = 0.1
"""Replaces `TURN_FADE` if the last request led to calls, and so is probably finished."""


@dataclass(frozen=True, slots=True)
class Limits:
    max_tools: int
    token_budget: int | None

    def allow(self, count: int, tokens: int) -> bool:
        return count <= self.max_tools and (
            self.token_budget is None or tokens <= self.token_budget
        )

    def pack(self, positions: Iterable[int], tokens: Mapping[int, int]) -> list[int]:
        """Take tools in order while they fit the limits, skipping any that is too large."""
        packed: list[int] = []
        spent = 0
        for position in dict.fromkeys(positions):
            if self.allow(len(packed) + 1, spent + tokens[position]):
                packed.append(position)
                spent += tokens[position]
        return packed


@dataclass(frozen=True, slots=True)
class Evidence:
    """The ranking at one step, and the facts about that step that `Offer.revised` needs."""

    scores: Mapping[int, float]
    """Scores by position in the tool list, best first."""
    confidence: float
    query: str
    new_turn: bool
    after_calls: bool
    """Whether the step before was a group of calls."""
    list_grew: bool
    """Whether a tool that was just called or found has changed the list already."""
    raised: Mapping[int, float] = field(default_factory=dict)
    """The tools that results raised, each with its score without them."""


@dataclass(frozen=True, slots=True)
class Offer:
    """The tools offered at one step, as positions in the caller's list."""

    order: tuple[int, ...] = ()
    picks: Mapping[int, float] = field(default_factory=dict)
    """The priority of each tool that counts against the limits. Other tools always stay."""

    @property
    def kept(self) -> set[int]:
        return set(self.order) - self.picks.keys()

    def keeping(self, positions: Iterable[int]) -> "Offer":
        """Keep these tools, outside the limits. New ones go last, to preserve the cached prefix."""
        positions = dict.fromkeys(positions)
        picks = {
            position: priority
            for position, priority in self.picks.items()
            if position not in positions
        }
        return Offer(tuple(dict.fromkeys((*self.order, *positions))), picks)

    def revised(
        self, evidence: Evidence, limits: Limits, tokens: Mapping[int, int], first_step: bool
    ) -> "Offer":
        """The offer for the next step. The list changes only if a new one is clearly better."""
        kept, non_latin = self.kept, is_mostly_non_latin(evidence.query)
        scores = {
            position: score for position, score in evidence.scores.items() if position not in kept
        }
        turn_fade = SERVED_FADE if evidence.after_calls else TURN_FADE
        fade = turn_fade if evidence.new_turn else STEP_FADE
        # Priorities only fade, since a request may still be open: "book it", "When?", "at six".
        priorities = dict(scores)
        for position, priority in self.picks.items():
            priorities[position] = max(priority * fade, scores.get(position, 0))
        unsure = non_latin or evidence.confidence < SURE_CONFIDENCE
        ordered = sorted(priorities, key=priorities.__getitem__, reverse=True)
        eligible = {p for p in ordered if unsure or p in self.picks or priorities[p] >= OFFER_SCORE}
        packed = limits.pack(sorted(ordered, key=lambda position: position not in eligible), tokens)
        picks = [p for rank, p in enumerate(packed) if p in eligible or rank < FEWEST_TOOLS]

        gain = sum(scores.get(p, 0) for p in picks) - sum(scores.get(p, 0) for p in self.picks)
        free_change = evidence.list_grew or (non_latin and evidence.new_turn)
        min_gain = 0 if free_change else TURN_GAIN if evidence.new_turn else STEP_GAIN
        entering = [position for position in picks if position not in self.picks]
        # What a result adds does not last, or a few results in a row could fill the list.
        for position, score in evidence.raised.items():
            priorities[position] = max(self.picks.get(position, 0) * fade, score)
        if not entering or (gain < min_gain and not first_step):
            return replace(self, picks={position: priorities[position] for position in self.picks})
        staying = [position for position in self.order if position in kept or position in picks]
        new_topic = first_step or (evidence.new_turn and next(iter(evidence.scores)) in entering)
        order = (*entering, *staying) if new_topic else (*staying, *entering)
        return Offer(order, {position: priorities[position] for position in picks})
