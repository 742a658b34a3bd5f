"""The first stage: score the whole catalog cheaply, and keep a shortlist for the ranker."""

import heapq
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.ranking.cache import Vectors
from agent_tool_router.ranking.model import Model
from agent_tool_router.ranking.next_tool import history_terms, message_terms, step_vector
from agent_tool_router.ranking.request import Request, context_terms, context_vector, intent
from agent_tool_router.ranking.terms import TermVector, gram_terms, word_terms
from agent_tool_router.ranking.text import clauses, passage, situation_text, words

Numbers = NDArray[np.intp]
_PER_QUERY, _PER_SITUATION, _PER_CLAUSE, _PER_USAGE, _PER_HABIT = 40, 24, 6, 12, 12
_PER_WORDS = 4
SPELLING_WEIGHT = 0.4
_CLAUSE_CHARS = 300
_REMEMBERED_CALLS = 64


def best(scores: NDArray[Any], count: int, tie_order: Numbers) -> Numbers:
    """The places of the highest scores, in no order."""
    if count >= len(scores):
        return np.arange(len(scores))
    places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    if len(places) > count:
        return places[np.lexsort((tie_order[places], -scores[places]))[:count]]
    return places


def best_first(scores: NDArray[Any], count: int, tie_order: Numbers) -> Numbers:
    """The same places, from the highest score down."""
    places = best(scores, count, tie_order)
    return places[np.lexsort((tie_order[places], -scores[places]))]


class Retrieval:
    """One request's vectors, and its scores for every tool. Cosines are not yet calibrated."""

    def __init__(self, model: Model, request: Request) -> None:
        self.model, self.request = model, request
        catalog, embed = model.catalog, model.encoder.embed_message
        self.span = model.calibration.matched - model.calibration.unrelated
        self.words = words(request.query)
        self.terms = model.ranker.term_weights.apply(word_terms(self.words))
        self.query = embed(passage(request.query))
        self.dense = catalog.dense.cosines(self.query)
        self.text = catalog.text.cosines(self.terms)
        self.spelling = catalog.spelling.cosines(TermVector.of(gram_terms(self.words)))
        self.rough = self.dense + self.span * (self.text + SPELLING_WEIGHT * self.spelling)
        self.matched = self.text * catalog.text.to_matched
        self._picks = [self._best(self.rough, _PER_QUERY), self._best(self.matched, _PER_WORDS)]
        self._read_clauses()
        self._read_context()
        self._read_usage()
        self._read_history()

    def shortlist(self, also: Iterable[int] = ()) -> Numbers:
        """In order of name, so that nothing after it hangs on the order of the catalog."""
        numbers = np.fromiter({*np.concatenate(self._picks).tolist(), *also}, np.intp)
        return numbers[self.model.catalog.tie_order[numbers].argsort()]

    def _best(self, scores: NDArray[Any], count: int, among: Numbers | None = None) -> Numbers:
        tie_order = self.model.catalog.tie_order
        if among is None:
            return best(scores, count, tie_order)
        return among[best(scores, count, tie_order[among])]

    def _read_clauses(self) -> None:
        model = self.model
        self.clauses: list[tuple[Vectors, Vectors]] = []
        for clause in clauses(self.request.query):
            vector = model.encoder.embed_message(passage(clause, _CLAUSE_CHARS))
            dense = model.catalog.dense.cosines(vector)
            terms = model.ranker.term_weights.apply(word_terms(words(clause)))
            text = model.catalog.text.cosines(terms)
            self.clauses.append((dense, text))
            self._picks.append(self._best(dense + self.span * text, _PER_CLAUSE))

    def _read_context(self) -> None:
        model, request = self.model, self.request
        self.context: Vectors | None = None
        if not request.context:
            return
        embed = model.encoder.embed_message
        self.context = context_vector(request.context, embed)
        self.last_message = embed(passage(request.context[-1]))
        last_tool = model.catalog.tools[request.history[-1]] if request.history else None
        self.situation_vector = embed(situation_text(request.query, request.context, last_tool))
        self.situation = model.catalog.dense.cosines(self.situation_vector)
        terms = model.ranker.term_weights.apply(context_terms(request.context))
        self.context_text = model.catalog.text.cosines(terms)
        scores = self.situation + self.span * 0.5 * (self.text + self.context_text)
        self._picks.append(self._best(scores, _PER_SITUATION))
        self.rough = np.maximum(self.rough, scores)

    def _read_usage(self) -> None:
        """These two arrays have a place for each row of the usage, not each tool."""
        usage, link = self.model.usage, self.model.usage_link
        if len(link.numbers):
            self.usage_dense = usage.centroids.cosines(intent(self.query, self.context))
            self.usage_text = usage.text.cosines(self.terms)
            scores = (self.usage_dense + self.span * self.usage_text)[link.live_rows]
            self._picks.append(self._best(scores, _PER_USAGE, link.numbers))

    def _read_history(self) -> None:
        model, history = self.model, self.request.history
        self.successors = model.successors(history[-1]) if history else {}
        commonest = heapq.nlargest(_PER_HABIT, self.successors, key=self.successors.__getitem__)
        self._picks.append(np.array(commonest, np.intp))
        self.habit_logits: Vectors | None = None
        link = model.next_tool_link
        if model.next_tool and len(link.numbers):
            names = [model.catalog.tools[number].name for number in history[-_REMEMBERED_CALLS:]]
            step = step_vector(
                message_terms(self.request.query, self.request.context),
                history_terms(names, len(self.request.context)),
            )
            hidden = model.next_tool.hidden(self.query, self.context, step)
            self.habit_logits = model.next_tool.logits(hidden)
            self._picks.append(
                self._best(self.habit_logits[link.live_rows], _PER_HABIT, link.numbers)
            )
