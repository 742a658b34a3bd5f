"""The first stage: score the whole catalog cheaply against all that is known at a step."""

from typing import Literal

import numpy as np

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.errors import InputError
from agent_tool_router.model.context import context_terms, context_vector, intent
from agent_tool_router.model.model import Model
from agent_tool_router.model.next_tool import history_terms, message_terms, step_vector
from agent_tool_router.ranking.request import Request
from agent_tool_router.ranking.text_match import TextMatch, weighted_terms
from agent_tool_router.text import passages
from agent_tool_router.text.clauses import clause_spans
from agent_tool_router.text.passages import QUERY_CHARS, STATE_TEXT_CHARS
from agent_tool_router.text.terms import TermVector, gram_terms
from agent_tool_router.text.words import unescaped, words

SPELLING_WEIGHT = 0.4
_HISTORY_CALLS = 64


def signal_scores(model: Model, query: str, signal: Literal["encoder", "lexical"]) -> Vectors:
    """Every tool's dense or lexical first-stage score, for a query with no context."""
    if signal == "encoder":
        return model.tool_index.dense.cosines(TextMatch(model, query, QUERY_CHARS).vectors[0])
    if signal != "lexical":
        raise InputError(f"signal must be 'encoder' or 'lexical', got {signal!r:.40}")
    text = model.tool_index.text.cosines(weighted_terms(model, words(query)))
    return text + SPELLING_WEIGHT * _spelling(model, words(query))


def _spelling(model: Model, query_words: list[str]) -> Vectors:
    return model.tool_index.spelling.cosines(TermVector.of(gram_terms(query_words)))


class FirstStage:
    """One request's embeddings, and its scores for every tool. Cosines are not yet calibrated."""

    def __init__(self, model: Model, request: Request) -> None:
        self.model, self.request = model, request
        self.state = request.state or AgentState()
        history = request.history
        self._last_tool = model.tool_index.tools[history[-1]] if history else None
        self.span = model.calibration.matched - model.calibration.unrelated
        """Multiplying by this puts a lexical score on the scale of the encoder's cosines."""
        self.query = TextMatch(model, request.query, QUERY_CHARS)
        said = (self.query.read, self.state.assistant, *request.context[-1:])
        self.in_english = all(model.encoder.reads_as_english(text[-QUERY_CHARS:]) for text in said)
        self.spelling = _spelling(model, self.query.words)
        lexical = self.query.lexical + SPELLING_WEIGHT * self.spelling
        self.query_scores = self.scores = self.query.dense + self.span * lexical
        self.named_servers = model.tool_index.server_names.mentioned(request.query)
        self.successors = model.successors(history[-1]) if history else {}
        self._match_context()
        self._match_situation()
        self._match_state()
        self._match_usage()
        self._predict_next_tool()

    def _match_context(self) -> None:
        model, context = self.model, self.request.context
        self.context: Vectors | None = None
        if context:
            self.context = context_vector(context, self._embed_earlier)
            self.last_message = self._embed_earlier(context[-1])
            terms = model.ranker.term_weights.apply(context_terms(context))
            self.context_lexical = model.tool_index.text.cosines(terms)

    def _embed_earlier(self, message: str) -> Vectors:
        """Embed a message as it was when it was the query, so that the cache has it."""
        text = message if len(message) <= QUERY_CHARS else passages.passage(message)
        return np.asarray(self.model.encoder.embed_message(text, clause_spans(text))[0])

    def _match_situation(self) -> None:
        """Read the query together with what led to it. "Yes please" means nothing alone."""
        request, state = self.request, self.state
        # Within a turn the text stays the same, so that it is not encoded again at each step.
        reply, last_tool = ("", None) if state.results else (state.assistant, self._last_tool)
        self.situation: Vectors | None = None
        if not (request.context or reply):
            return
        text = passages.situation_text(request.query, request.context, reply, last_tool)
        self.situation_vector = self.model.encoder.embed_message(text, ())[0]
        self.situation = self.model.tool_index.dense.scan(self.situation_vector)
        lexical = self.query.lexical + (self.context_lexical if request.context else 0)
        self.situation_scores = self.situation + self.span * 0.5 * lexical
        self.scores = np.maximum(self.scores, self.situation_scores)

    def _match_state(self) -> None:
        state, tool = self.state, self._last_tool
        results = unescaped("\n".join(state.results).strip())
        parts = {
            "assistant": (state.assistant, passages.assistant_text),
            "system": (state.system, passages.system_text),
            "results": (results, lambda t: passages.result_text(t, tool)),
        }
        self.seen = {
            name: TextMatch(self.model, text, STATE_TEXT_CHARS, label)
            for name, (text, label) in parts.items()
            if text
        }

    def _match_usage(self) -> None:
        """Score the usage centroids. The scores are indexed by usage row, not by tool number."""
        usage = self.model.usage
        if len(self.model.usage_rows.numbers):
            self.intent = intent(self.query.vectors[0], self.context)
            self.usage_dense = usage.centroids.scan(self.intent)
            self.usage_text = usage.text.cosines(self.query.terms)

    def _predict_next_tool(self) -> None:
        model, request = self.model, self.request
        self.next_tool_logits: Vectors | None = None
        if model.next_tool and model.next_tool_applies(request.history):
            names = [model.tool_index.tools[n].name for n in request.history[-_HISTORY_CALLS:]]
            step = step_vector(
                message_terms(request.query, request.context, request.state),
                history_terms(names, len(request.context), request.state),
            )
            hidden = model.next_tool.hidden(self.query.vectors[0], self.context, step)
            self.next_tool_logits = model.next_tool.logits(hidden)
