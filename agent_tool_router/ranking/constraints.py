"""What holds whatever the ranker says. A constraint moves tools, and adds no evidence.

So that scores stay in order, a tool that is moved takes a score next to the one that it passes.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.index.traits import DEPRECATED
from agent_tool_router.ranking.candidates import Candidates
from agent_tool_router.ranking.first_stage import FirstStage
from agent_tool_router.text.passages import QUERY_CHARS
from agent_tool_router.text.words import word_count

Scores = NDArray[np.float64]

ASKED_SCORE, BEST_PENDING_SCORE, RAISED_BY_RESULTS = 0.3, 0.1, 3
_LIKELY, _SHORT_QUERY_WORDS = 0.5, 8
_NAMED_SERVER_PLACES = (2, 5)
_EXAMPLE_SCORE, NEED_SHARE = 0.9, 0.3


def limit_results(without: Scores, with_results: Scores, pending: NDArray[np.bool_]) -> Scores:
    """Let results raise a few tools, but past no pending one that is likely or best without them.

    Anyone may have written a result, so it must not push out what the user asked for.
    """
    # The tool that was just called may be the best, and the one that was asked for then comes next.
    best = max(without[pending].max(initial=0), min(BEST_PENDING_SCORE, without.max()))
    asked = pending & (without >= min(ASKED_SCORE, best))
    ceiling = np.nextafter(without[asked].min(initial=1), 0)
    raised = np.argsort(without - with_results, kind="stable")
    raised = raised[~asked[raised]][:RAISED_BY_RESULTS]
    scores = without.copy()
    scores[raised] = np.maximum(without[raised], np.minimum(with_results[raised], ceiling))
    return scores


class Constraints:
    """A request's constraints. `numbers` is the candidates, and the tools that these bring in."""

    def __init__(self, first_stage: FirstStage, candidates: Candidates) -> None:
        self._index = index = first_stage.model.tool_index
        query, history = first_stage.request.query, first_stage.request.history
        length = len(query.split()) if query.isascii() else word_count(query[:QUERY_CHARS])
        self._is_short = length <= _SHORT_QUERY_WORDS
        self._named = index.named(query)
        self._mentioned = [number for number in index.mentioned(query) if number not in history]
        servers = index.server_names.asked_for(query) if first_stage.named_servers else []
        self._servers = [s for s in servers if s not in index.servers[list(history)]]
        self._hint_match = match = candidates.hint_match
        self._examples = [number for number in match.same if number not in history] if match else []
        self._history = history
        wanted = [*self._named, *self._mentioned, *candidates.of_servers(self._servers)]
        self.numbers = candidates.numbers(wanted)
        deprecated = self.numbers[index.traits[self.numbers, DEPRECATED]].tolist()
        self._replaced = {number: index.replacement(number) for number in deprecated}
        if current := [number for number in self._replaced.values() if number is not None]:
            self.numbers = candidates.numbers(wanted + current)

    def applied(self, scores: Scores) -> Scores:
        self._promote_servers(scores)
        self._demote_deprecated(scores)
        self._promote_names(scores)
        if self._hint_match:
            self._promote_examples(scores)
            self._promote_needs(scores, self._hint_match.hints.needs)
        return scores

    def _position(self, number: int) -> int:
        return int((self.numbers == number).argmax())

    def _promote_servers(self, scores: Scores) -> None:
        """Move the best tools of a server that the query says to use, and is still unused, up."""
        for server in self._servers:
            own = np.flatnonzero(self._index.servers[self.numbers] == server)
            best = own[np.argsort(-scores[own], kind="stable")]
            for position, place in zip(best, _NAMED_SERVER_PLACES, strict=False):
                passed = np.sort(scores)[-min(place, len(scores))]
                if scores[position] < passed:
                    scores[position] = np.nextafter(passed, 1)

    def _demote_deprecated(self, scores: Scores) -> None:
        for deprecated, replacement in self._replaced.items():
            old = self._position(deprecated)
            if replacement is not None:
                new = self._position(replacement)
                scores[new] = max(scores[old], scores[new])
                scores[old] = min(scores[old], scores[new] / 2)
            elif self._current_copy_follows(old, scores):
                scores[old] = np.nextafter(scores[_next_best(old, scores)], 0)

    def _current_copy_follows(self, position: int, scores: Scores) -> bool:
        """Whether the next best tool has the same server and description, and is current."""
        numbers = self.numbers[[position, _next_best(position, scores)]]
        old, new = (self._index.tools[number] for number in numbers)
        alike = (old.server, old.description) == (new.server, new.description)
        return alike and bool(old.description) and not self._index.traits[numbers[1], DEPRECATED]

    def _promote_names(self, scores: Scores) -> None:
        """Move tools that the query names to the top."""
        if self._mentioned:
            positions = [self._position(number) for number in self._mentioned]
            others, own = np.delete(scores, positions), scores[positions]
            # A name in a long query may be pasted text, so it need not beat a likely tool.
            passed = others[(others < _LIKELY) | self._is_short].max(initial=_LIKELY)
            scores[positions] = _just_above(passed, own)
        if self._named:
            scores.clip(max=0.999, out=scores)
            for rank, number in enumerate(self._named):
                scores[self._position(number)] = 1 - 0.0005 * rank / len(self._named)

    def _promote_examples(self, scores: Scores) -> None:
        """Move the tools that have the query itself as an example to the top."""
        if self._examples:
            same = np.isin(self.numbers, self._examples)
            scores.clip(max=0.999, out=scores)
            scores[same] = _just_above(scores[~same].max(initial=_EXAMPLE_SCORE), scores[same])

    def _promote_needs(self, scores: Scores, needs: Mapping[int, Sequence[int]]) -> None:
        """What the best tool needs, and is not yet called, gets a share of that tool's score."""
        raised = [int(scores.argmax())]
        for position in raised:
            for need in needs.get(int(self.numbers[position]), ()):
                at, least = self._position(need), NEED_SHARE * scores[position]
                if self.numbers[at] == need and need not in self._history and at not in raised:
                    scores[at] = max(scores[at], least)
                    raised.append(at)


def _just_above(passed: float, own: Scores) -> Scores:
    """Raise these scores past `passed`, keeping their order."""
    return np.maximum(own, passed + (1 - passed) * 1e-3 * (own + 1e-3))


def _next_best(position: int, scores: Scores) -> int:
    """The position of the best other tool that scores no higher, or `position` if none."""
    lower = np.where(scores <= scores[position], scores, -2)
    lower[position] = -1
    return int(lower.argmax())
