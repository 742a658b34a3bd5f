"""The next-tool model: predicts the next call from the query, the context and the history."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.model.context import context_terms
from agent_tool_router.text.passages import passage
from agent_tool_router.text.terms import Terms, TermVector, hashed, locate, word_terms
from agent_tool_router.text.words import plain_words

SHARED_FEATURES = ("encoder.query", "context.messages", "history.is_any", "history.is_last")
"""Ranker features whose weights all tools share, so they help tools with few logged calls."""

FACT_BIT = np.uint32(1)
"""Set in the hashes of history terms and clear in those of words, to tell the two apart."""

_CONTEXT_SALT, _ASSISTANT_SALT = 0x5BD1E995, 0x27D4EB2F


def message_terms(query: str, context: Sequence[str], state: AgentState | None = None) -> Terms:
    """The terms of the query, the context and the agent's text, salted to keep them distinct."""
    now, earlier = word_terms(plain_words(query)), context_terms(context, plain_words)
    said = word_terms(plain_words(passage(state.assistant))) if state else {}
    return {
        **now,
        **{term ^ _CONTEXT_SALT: count * 0.5 for term, count in earlier.items()},
        **{term ^ _ASSISTANT_SALT: count for term, count in said.items()},
    }


def history_terms(history: Sequence[str], messages: int, state: AgentState | None = None) -> Terms:
    """Hashed features of the history: which tools ran, the last two, and the length so far."""
    facts = {f"called {name}": 1.0 for name in history}
    facts[f"calls {min(len(history), 6)}"] = facts[f"messages {min(messages, 5)}"] = 1.0
    if history:
        before, last = ("", *history)[-2:]
        facts[f"last {last}"] = 2.0
        facts[f"last {last} times {min(history.count(last), 4)}"] = 1.0
        facts[f"last {last} after {before}"] = facts[f"before {before}"] = 1.0
    if state:
        moment = "within a turn" if state.results else "at a message"
        facts[moment] = 1.0
        facts[f"{moment} after {''.join(history[-1:])}"] = 2.0
    return {hashed(fact): weight for fact, weight in facts.items()}


def step_vector(words: Terms, facts: Terms) -> TermVector:
    """Join both kinds of term. Words get a fixed norm, so they cannot drown out the history."""
    word_vector, fact_vector = TermVector.of(words), TermVector.of(facts)
    weights = word_vector.weights * (2.5 / (float(np.linalg.norm(word_vector.weights)) or 1))
    terms = np.append(word_vector.terms & ~FACT_BIT, fact_vector.terms | FACT_BIT)
    return TermVector(terms, np.append(weights, fact_vector.weights))


@dataclass(frozen=True, eq=False)
class NextTool:
    """A network with one hidden layer, over the tools that the logs cover."""

    names: tuple[str, ...]
    terms: NDArray[np.uint32]
    term_weights: NDArray[np.float16]
    vector_weights: Vectors
    """Input weights for the query embedding and the context embedding, concatenated."""
    hidden_bias: Vectors
    tool_weights: Vectors
    tool_bias: Vectors
    shared_weights: Vectors
    """One for each of `SHARED_FEATURES`."""
    steps: float
    """How many logged steps it was fitted on."""
    continues_only: bool = False
    """If set, the model applies only when the last call was to one of its tools."""

    def hidden(self, query: Vectors, context: Vectors | None, step: TermVector) -> Vectors:
        positions, found = locate(self.terms, step.terms)
        hidden = self.hidden_bias + step.weights[found] @ self.term_weights[positions]
        hidden += query @ self.vector_weights[: len(query)]
        if context is not None:
            hidden += context @ self.vector_weights[len(query) :]
        return np.asarray(np.maximum(hidden, 0))

    def logits(self, hidden: Vectors) -> Vectors:
        """Each tool's logit, before the `SHARED_FEATURES` are added."""
        return np.asarray(self.tool_weights @ hidden + self.tool_bias)
