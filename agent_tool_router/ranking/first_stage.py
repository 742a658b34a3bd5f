"""The first stage: score the whole catalog cheaply, and pick the candidates for the ranker."""

import heapq
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors, softmax
from agent_tool_router.errors import InputError
from agent_tool_router.index.top_k import Numbers, best_first
from agent_tool_router.model.context import context_terms, context_vector, intent
from agent_tool_router.model.model import Model
from agent_tool_router.model.next_tool import history_terms, message_terms, step_vector
from agent_tool_router.ranking.request import Request
from agent_tool_router.text.clauses import clauses
from agent_tool_router.text.passages import passage, situation_text
from agent_tool_router.text.terms import TermVector, gram_terms, word_terms
from agent_tool_router.text.words import words

# How many candidates each source contributes. Siblings are tools of the same server.
_PER_QUERY, _PER_SITUATION, _PER_CLAUSE, _PER_USAGE, _PER_NEXT_TOOL = 40, 24, 6, 12, 12
_PER_WORDS, _PER_SIBLINGS, _LEADERS = 4, 12, 4
SPELLING_WEIGHT = 0.4
_CLAUSE_CHARS = 300
_HISTORY_CALLS = 64


class Clause(NamedTuple):
    """One clause of the query: its embedding, and its cosines with every tool."""

    vector: Vectors
    dense: Vectors
    text: Vectors
    spelling: Vectors


def signal_scores(model: Model, query: str, signal: Literal["encoder", "lexical"]) -> Vectors:
    """Every tool's dense or lexical first-stage score, for a query with no context."""
    index, query_words = model.tool_index, words(query)
    if signal == "encoder":
        return index.dense.cosines(model.encoder.embed_message(passage(query)))
    if signal != "lexical":
        raise InputError(f"signal must be 'encoder' or 'lexical', got {signal!r:.40}")
    text = index.text.cosines(model.ranker.term_weights.apply(word_terms(query_words)))
    return text + SPELLING_WEIGHT * index.spelling.cosines(TermVector.of(gram_terms(query_words)))


class FirstStage:
    """One request's embeddings, and its scores for every tool. Cosines are not yet calibrated."""

    def __init__(self, model: Model, request: Request) -> None:
        self.model, self.request = model, request
        tool_index, embed = model.tool_index, model.encoder.embed_message
        # Multiplying by `span` puts a lexical score on the scale of this encoder's cosines.
        self.span = model.calibration.matched - model.calibration.unrelated
        self.words = words(request.query)
        self.terms = model.ranker.term_weights.apply(word_terms(self.words))
        self.query = embed(passage(request.query))
        self.dense = tool_index.dense.cosines(self.query)
        self.text = tool_index.text.cosines(self.terms)
        self.spelling = tool_index.spelling.cosines(TermVector.of(gram_terms(self.words)))
        self.scores = self.dense + self.span * (self.text + SPELLING_WEIGHT * self.spelling)
        self.matched = self.text * tool_index.text.to_matched
        sharing = (self.matched > 0).nonzero()[0]
        leaders = self._best(self.scores, _PER_QUERY)
        self._picks = [leaders, self._best(self.matched[sharing], _PER_WORDS, sharing)]
        self._retrieve_by_clauses()
        if self.clauses:
            self._retrieve_siblings(leaders[:_LEADERS])
        self._retrieve_by_context()
        self._retrieve_by_usage()
        self._retrieve_by_history()

    def candidates(self, also: Iterable[int] = ()) -> Numbers:
        """The candidates and `also`, sorted by name so that the catalog's order has no effect."""
        numbers = np.fromiter({*np.concatenate(self._picks).tolist(), *also}, np.intp)
        return numbers[self.model.tool_index.tie_order[numbers].argsort()]

    def _best(self, scores: NDArray[Any], count: int, among: Numbers | None = None) -> Numbers:
        tie_order = self.model.tool_index.tie_order
        if among is None:
            return best_first(scores, count, tie_order)
        return among[best_first(scores, count, tie_order[among])]

    def _retrieve_by_clauses(self) -> None:
        model = self.model
        self.clauses: list[Clause] = []
        for clause in clauses(self.request.query):
            vector = model.encoder.embed_message(passage(clause, _CLAUSE_CHARS))
            dense = model.tool_index.dense.cosines(vector)
            tokens = words(clause)
            text = model.tool_index.text.cosines(
                model.ranker.term_weights.apply(word_terms(tokens))
            )
            spelling = model.tool_index.spelling.cosines(TermVector.of(gram_terms(tokens)))
            self.clauses.append(Clause(vector, dense, text, spelling))
            # The rest of the request says what a clause such as "and its reviews" is about.
            scores = dense + self.span * text + 0.5 * self.scores
            self._picks.append(self._best(scores, _PER_CLAUSE))

    def _retrieve_siblings(self, leaders: Numbers) -> None:
        """Add tools related to the top ones by server or name: a request often needs several."""
        tool_index = self.model.tool_index
        chances = softmax(self.scores[leaders] * (4 / self.span))
        self.name_similarity = chances @ np.array(
            [tool_index.name_similarity(number) for number in leaders]
        )
        with_leader = tool_index.servers == tool_index.servers[leaders[0]]
        scores = self.scores + self.span * (self.name_similarity + 0.3 * with_leader)
        self._picks.append(self._best(scores, 2 * _PER_SIBLINGS))

    def _retrieve_by_context(self) -> None:
        model, request = self.model, self.request
        self.context: Vectors | None = None
        if not request.context:
            return
        embed = model.encoder.embed_message
        self.context = context_vector(request.context, embed)
        self.last_message = embed(passage(request.context[-1]))
        last_tool = model.tool_index.tools[request.history[-1]] if request.history else None
        self.situation_vector = embed(situation_text(request.query, request.context, last_tool))
        self.situation = model.tool_index.dense.cosines(self.situation_vector)
        terms = model.ranker.term_weights.apply(context_terms(request.context))
        self.context_text = model.tool_index.text.cosines(terms)
        scores = self.situation + self.span * 0.5 * (self.text + self.context_text)
        self._picks.append(self._best(scores, _PER_SITUATION))
        self.scores = np.maximum(self.scores, scores)

    def _retrieve_by_usage(self) -> None:
        """Score the usage centroids. The scores are indexed by usage row, not by tool number."""
        usage, row_map = self.model.usage, self.model.usage_rows
        if len(row_map.numbers):
            self.usage_dense = usage.centroids.cosines(intent(self.query, self.context))
            self.usage_text = usage.text.cosines(self.terms)
            scores = (self.usage_dense + self.span * self.usage_text)[row_map.live_rows]
            self._picks.append(self._best(scores, _PER_USAGE, row_map.numbers))

    def _retrieve_by_history(self) -> None:
        model, history = self.model, self.request.history
        self.successors = model.successors(history[-1]) if history else {}
        commonest = heapq.nlargest(_PER_NEXT_TOOL, self.successors, key=self.successors.__getitem__)
        self._picks.append(np.array(commonest, np.intp))
        if history:
            servers = model.tool_index.servers
            siblings = (servers == servers[history[-1]]).nonzero()[0]
            self._picks.append(self._best(self.scores[siblings], _PER_SIBLINGS, siblings))
        self.next_tool_logits: Vectors | None = None
        if model.next_tool and model.next_tool_applies(history):
            row_map = model.next_tool_rows
            names = [model.tool_index.tools[number].name for number in history[-_HISTORY_CALLS:]]
            step = step_vector(
                message_terms(self.request.query, self.request.context),
                history_terms(names, len(self.request.context)),
            )
            hidden = model.next_tool.hidden(self.query, self.context, step)
            self.next_tool_logits = model.next_tool.logits(hidden)
            self._picks.append(
                self._best(
                    self.next_tool_logits[row_map.live_rows], _PER_NEXT_TOOL, row_map.numbers
                )
            )
