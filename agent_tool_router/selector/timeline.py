"""Compute the offer from the messages alone, by replaying the conversation step by step.

Each step's offer is cached under a digest of the conversation up to that step. The cache only saves
time, so conversations cannot affect each other and a restart gives the same offers.
"""

from agent_tool_router.conversations import Conversation
from agent_tool_router.ranking.matches import Ranking
from agent_tool_router.selector import sizing
from agent_tool_router.selector.offer_points import OfferPoint, OfferPoints
from agent_tool_router.selector.rules import Evidence, Offer, Policy
from agent_tool_router.selector.tool_list import ToolList

RANKED_TOOLS = 100
"""How many tools are ranked at a step, unless `max_tools` is higher."""


class Timeline:
    def __init__(self, conversation: Conversation, tool_list: ToolList, policy: Policy) -> None:
        self._tool_list, self._policy = tool_list, policy
        self.points = OfferPoints(conversation)

    def offer(self, last: int) -> Offer:
        """The offer at the step with this index."""
        steps, offers = self.points.steps, self._tool_list.offers
        start = steps[last].restart
        keys, choices = {}, {}
        chosen: tuple[object, ...] = ()
        for number in range(start, last + 1):
            step = steps[number]
            choices[number] = choice = self._choice(steps[step.turn])
            chosen += ((number, choice),) if step.new_turn and choice is not None else ()
            keys[number] = step.digest, chosen, self._policy.searchable
        at = last
        while at >= start and (offer := offers.get(keys[at])) is None:
            at -= 1
        if at < start or offer is None:
            offer = self._kept_before(start)
        for number in range(at + 1, last + 1):
            offer = offers[keys[number]] = self._next(offer, number, choices[number])
        return offer

    def _kept_before(self, number: int) -> Offer:
        """An offer of the pinned tools, and those called or found before step `number`."""
        names = (name for step in self.points.steps[:number] for name in step.kept)
        return Offer().keeping([*self._tool_list.pinned, *self._tool_list.positions(names)])

    def rank(self, step: OfferPoint, extra: int = 0) -> tuple[list[int], Ranking]:
        query, context, history = self.points.request(step)
        count = max(RANKED_TOOLS, 3 * (self._policy.limits.max_tools or 0)) + extra
        return self._tool_list.rank(query, count, history, context, step.state)

    def size(self, query: str, ranking: Ranking) -> int:
        """How many tools a request calls for. If it is unclear, a given `max_tools` is used up."""
        chances, policy = [match.score for match in ranking], self._policy
        size = sizing.list_size(chances, sizing.task_length(query), policy.searchable)
        return max(size, policy.limits.max_tools or 0) if ranking.no_tool_fits else size

    def _choice(self, turn: OfferPoint) -> tuple[int, ...] | None:
        """The strategy's picks for a turn, unless there is none, or it failed or declined."""
        choice = self._tool_list.choices.get(turn.choice_key) if turn.new_turn else None
        return choice if isinstance(choice, tuple) else None

    def _next(self, before: Offer, number: int, choice: tuple[int, ...] | None) -> Offer:
        step = self.points.steps[number]
        offer = before.keeping(self._tool_list.positions(step.kept))
        if choice is not None:  # It holds for the whole turn.
            return offer.revised(_chosen(choice, step), self._policy) if step.new_turn else offer
        if offer.is_whole or not step.ranked:
            return offer
        return offer.revised(self._ranked(number, offer, offer.order != before.order), self._policy)

    def _ranked(self, number: int, offer: Offer, list_grew: bool) -> Evidence:
        steps = self.points.steps
        step = steps[number]
        positions, ranking = self.rank(step, len(offer.kept))
        matches, query = dict(zip(positions, ranking, strict=True)), self.points.query(step)
        # What a result adds does not last, or a few results in a row could fill the list.
        without = {position: match.score_without_results for position, match in matches.items()}
        return Evidence(
            {position: match.score for position, match in matches.items()},
            self.size(query, ranking),
            step.prompt_tokens,
            step.new_turn,
            sizing.task_length(query),
            after_calls=number > 0 and not steps[number - 1].new_turn,
            free_change=list_grew,
            lasting={position: score for position, score in without.items() if score is not None},
        )


def _chosen(picks: tuple[int, ...], turn: OfferPoint) -> Evidence:
    """A strategy's picks are taken as certain, for this turn alone."""
    scores, lasting = dict.fromkeys(picks, 1.0), dict.fromkeys(picks, 0.0)
    return Evidence(scores, len(picks), turn.prompt_tokens, True, lasting=lasting, chosen=True)
