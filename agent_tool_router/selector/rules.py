"""Which tools are on offer, and when that is worth changing.

Scores are chances that a tool is needed, so the thresholds are chances too.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from agent_tool_router.text.words import is_mostly_non_latin

OFFER_SCORE = 0.001
"""A tool that is at least this likely is offered, if there is room."""

FEWEST_TOOLS = 3
"""Offered however sure the router is."""

SURE_CONFIDENCE = 0.5
"""Under this chance that any tool fits, the router is unsure and all the room is used."""

TURN_GAIN, STEP_GAIN = 0.03, 0.2
"""A change costs the prompt cache. At a new message, and at a later step, it has to raise the
chance that the needed tool is on offer by this much."""

TURN_FADE, STEP_FADE = 0.3, 0.7
"""The share of its claim to a place that a tool keeps, from one message or step to the next."""

SERVED_FADE = 0.1
"""In place of `TURN_FADE` if the last request led to calls, and so is seldom still open."""


@dataclass(frozen=True, slots=True)
class Limits:
    max_tools: int
    token_budget: int | None

    def hold(self, count: int, tokens: int) -> bool:
        return count <= self.max_tools and (
            self.token_budget is None or tokens <= self.token_budget
        )

    def pack(self, positions: Iterable[int], tokens: Mapping[int, int]) -> list[int]:
        """The first that fit. One that is too large does not shut out those behind it."""
        packed: list[int] = []
        spent = 0
        for position in dict.fromkeys(positions):
            if self.hold(len(packed) + 1, spent + tokens[position]):
                packed.append(position)
                spent += tokens[position]
        return packed


@dataclass(frozen=True, slots=True)
class Evidence:
    """What the router says at one step."""

    scores: Mapping[int, float]
    """Best first."""
    confidence: float
    query: str
    new_turn: bool
    after_calls: bool
    """Whether the step before was a group of calls."""
    list_grew: bool
    """Whether a tool that was just called or found has changed the list already."""


@dataclass(frozen=True, slots=True)
class Offer:
    order: tuple[int, ...] = ()
    picks: Mapping[int, float] = field(default_factory=dict)
    """The tools that count against the limits, each with its claim. The others stay for good."""

    @property
    def kept(self) -> set[int]:
        return set(self.order) - self.picks.keys()

    def keeping(self, positions: Iterable[int]) -> "Offer":
        """With these tools on top of the limits. New ones go last, behind what is cached."""
        positions = dict.fromkeys(positions)
        picks = {
            position: claim for position, claim in self.picks.items() if position not in positions
        }
        return Offer(tuple(dict.fromkeys((*self.order, *positions))), picks)

    def revised(
        self, evidence: Evidence, limits: Limits, tokens: Mapping[int, int], opening: bool
    ) -> "Offer":
        """The offer for the next step: the same list, unless another is clearly better."""
        kept, foreign = self.kept, is_mostly_non_latin(evidence.query)
        scores = {
            position: score for position, score in evidence.scores.items() if position not in kept
        }
        turn_fade = SERVED_FADE if evidence.after_calls else TURN_FADE
        fade = turn_fade if evidence.new_turn else STEP_FADE
        # An earlier request may still be open: "book a table", "For how many?", "four".
        claims = dict(scores)
        for position, claim in self.picks.items():
            claims[position] = max(claim * fade, scores.get(position, 0))
        unsure = foreign or evidence.confidence < SURE_CONFIDENCE
        by_claim = sorted(claims, key=claims.__getitem__, reverse=True)
        worthy = {p for p in by_claim if unsure or p in self.picks or claims[p] >= OFFER_SCORE}
        packed = limits.pack(sorted(by_claim, key=lambda position: position not in worthy), tokens)
        picks = [p for rank, p in enumerate(packed) if p in worthy or rank < FEWEST_TOOLS]

        gain = sum(scores.get(p, 0) for p in picks) - sum(scores.get(p, 0) for p in self.picks)
        free = evidence.list_grew or (foreign and evidence.new_turn)
        least = 0 if free else TURN_GAIN if evidence.new_turn else STEP_GAIN
        entering = [position for position in picks if position not in self.picks]
        if not entering or (gain < least and not opening):
            return replace(self, picks={position: claims[position] for position in self.picks})
        staying = [position for position in self.order if position in kept or position in picks]
        new_topic = opening or (evidence.new_turn and next(iter(evidence.scores)) in entering)
        order = (*entering, *staying) if new_topic else (*staying, *entering)
        return Offer(order, {position: claims[position] for position in picks})
