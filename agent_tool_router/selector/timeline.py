"""Compute the offer from the messages alone, by replaying the conversation step by step.

Each step's offer is cached under a digest of the conversation up to that step. The cache only saves
time, so conversations cannot affect each other and a restart gives the same offers.
"""

import hashlib
from dataclasses import dataclass

from agent_tool_router.conversations import Conversation
from agent_tool_router.conversations.content import within_limit
from agent_tool_router.conversations.state import AgentState
from agent_tool_router.ranking.matches import Ranking
from agent_tool_router.selector.rules import Evidence, Limits, Offer
from agent_tool_router.selector.search_tool import SEARCH_TOOL, found_names
from agent_tool_router.selector.tool_list import ToolList

# These bound the work for a long conversation that is not cached. The offer is rebuilt at the first
# message after every _RESTART_STEPS steps. After _RANKED_STEPS steps, a turn is ranked again only
# when it calls a tool for the first time.
_RESTART_STEPS, _RANKED_STEPS = 64, 32
_CONTEXT_MESSAGES, _HISTORY_CALLS = 16, 64
_MESSAGE_CHARS = 20_000


@dataclass(slots=True)
class OfferPoint:
    """A point at which the model is asked: after a user's message, or after a group of calls."""

    digest: bytes
    choice_key: bytes
    """A digest without the system prompt and results, which may change between requests."""
    messages: int
    calls: int
    """`messages` and `calls` count the user messages and history entries up to this point."""
    kept: list[str]
    """The tools that were just called or found."""
    new_turn: bool
    ranked: bool
    state: AgentState


def clipped(text: str) -> str:
    return within_limit(text.strip(), _MESSAGE_CHARS)


def _joined(*texts: str) -> bytes:
    return f"{list(map(len, texts))}{''.join(texts)}".encode(errors="surrogatepass")


class Timeline:
    """A conversation as a list of `OfferPoint`s, from which the current offer is computed."""

    def __init__(self, conversation: Conversation, tool_list: ToolList, limits: Limits) -> None:
        self.tool_list, self.limits = tool_list, limits
        self.messages: list[str] = []
        self.history: list[str] = []
        self.steps: list[OfferPoint] = []
        self.turn = 0
        """The index in `steps` at which the current turn began."""
        self._start = 0
        self._read(conversation)

    def offer(self) -> Offer:
        """The offer at the last step, by the local ranking."""
        offers, at = self.tool_list.offers, len(self.steps) - 1
        while at >= self._start and (offer := offers.get(self.steps[at].digest)) is None:
            at -= 1
        if at < self._start or offer is None:
            offer = self._kept_before(self._start)
        for number, step in enumerate(self.steps[at + 1 :], at + 1):
            before, offer = offer, offer.keeping(self.tool_list.positions(step.kept))
            if step.ranked:
                evidence = self._evidence(number, offer, offer.order != before.order)
                offer = offer.revised(
                    evidence, self.limits, self.tool_list.tokens, number == self._start
                )
            offers[step.digest] = offer
        return offer

    def turn_start_list(self, chosen: list[int]) -> list[int]:
        """The tools to offer at the start of the current turn, given the strategy's choice.

        The previous turn's list is reused if it has all of them, which preserves the prompt cache.
        Otherwise new tools go first, and the tools that stay keep their order.
        """
        kept = self._kept_before(self.turn)
        turns = (step for step in reversed(self.steps[: self.turn]) if step.new_turn)
        earlier = self.tool_list.choices.get(s.choice_key) if (s := next(turns, None)) else None
        before = Offer().keeping(earlier if isinstance(earlier, list) else ()).keeping(kept.order)
        picks = self.limits.pack((p for p in chosen if p not in kept.order), self.tool_list.tokens)
        wanted = dict.fromkeys([*(p for p in chosen if p in picks or p in kept.order), *kept.order])
        if not isinstance(earlier, list):
            return list(wanted)
        entering = [position for position in wanted if position not in before.order]
        return [
            *entering,
            *(position for position in before.order if position in wanted or not entering),
        ]

    def offer_from(self, start_list: list[int]) -> Offer:
        """The offer at the last step: the turn's starting list, plus tools called or found."""
        return Offer().keeping([*start_list, *self._kept_before(len(self.steps)).order])

    def rank(self, step: OfferPoint, count: int) -> tuple[list[int], Ranking]:
        query, context, history = self.request(step)
        return self.tool_list.rank(query, count, history, context, step.state)

    def request(self, step: OfferPoint) -> tuple[str, list[str], list[str]]:
        """The query, the context and the history as they were at a step."""
        *context, query = self.messages[
            max(step.messages - 1 - _CONTEXT_MESSAGES, 0) : step.messages
        ]
        return query, context, self.history[max(step.calls - _HISTORY_CALLS, 0) : step.calls]

    def _evidence(self, number: int, offer: Offer, list_grew: bool) -> Evidence:
        step, after_calls = self.steps[number], number > 0 and not self.steps[number - 1].new_turn
        # Rank extra tools under a token budget, since some of the best will not fit.
        count = self.limits.max_tools * (1 if self.limits.token_budget is None else 3)
        positions, ranking = self.rank(step, count + len(offer.kept))
        matches = dict(zip(positions, ranking, strict=True))
        without = {position: match.score_without_results for position, match in matches.items()}
        return Evidence(
            {position: match.score for position, match in matches.items()},
            ranking.confidence,
            self.messages[step.messages - 1],
            step.new_turn,
            after_calls,
            list_grew,
            {position: score for position, score in without.items() if score is not None},
        )

    def _kept_before(self, number: int) -> Offer:
        """An offer of the pinned tools, and those called or found before step `number`."""
        names = (name for step in self.steps[:number] for name in step.kept)
        return Offer().keeping([*self.tool_list.pinned, *self.tool_list.positions(names)])

    def _read(self, conversation: Conversation) -> None:
        whole, lasting = hashlib.blake2b(digest_size=16), hashlib.blake2b(digest_size=16)

        def add(text: str, kept: list[str], ranked: bool, state: AgentState) -> None:
            sizes = len(self.messages), len(self.history)
            lasting.update(_joined(str(sizes), text, state.assistant))
            whole.update(lasting.digest() + _joined(state.system, *state.results))
            keys = whole.digest(), lasting.digest()
            self.steps.append(OfferPoint(*keys, *sizes, kept, not kept, ranked, state))

        for turn in conversation.turns:
            if turn.query:
                self.turn = len(self.steps)
                if self.turn // _RESTART_STEPS > self._start // _RESTART_STEPS or not self.messages:
                    self._start = self.turn
                self.messages.append(clipped(turn.query))
                add(self.messages[-1], [], True, turn.state_after(0))
            seen: set[str] = set()
            for number, group in enumerate(turn.groups):
                kept, done = [], []
                for call in group:
                    kept.append(call.name)
                    if call.name == SEARCH_TOOL.name and (found := found_names(call.result)):
                        kept += found
                    elif not (call.failed or call.built_in):
                        done.append(call.name)
                self.history += done
                # A failed call is ranked after too, since its error may say what to do instead.
                informs = bool(done) or any(call.failed for call in group)
                ranked = informs and (number < _RANKED_STEPS or not seen.issuperset(done))
                seen.update(done)
                add(repr((kept, done)), kept, ranked, turn.state_after(number + 1))
