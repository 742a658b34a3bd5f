"""The user's earlier messages as a vector and as terms, alike in training and in ranking."""

from collections.abc import Callable, Sequence

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, unit
from agent_tool_router.text.passages import passage
from agent_tool_router.text.terms import Terms, word_terms
from agent_tool_router.text.words import words

CONTEXT_MESSAGES = 6
_DECAY = 0.7


def recent(context: Sequence[str]) -> tuple[str, ...]:
    return tuple(message for message in context if message.strip())[-CONTEXT_MESSAGES:]


def context_vector(context: Sequence[str], embed: Callable[[str], Vectors]) -> Vectors:
    """The earlier messages as one direction, in which the latest counts most."""
    weights = _DECAY ** np.arange(len(context), dtype=np.float32)[::-1]
    return unit(weights @ np.array([embed(passage(message)) for message in context]))


def context_terms(context: Sequence[str], read: Callable[[str], list[str]] = words) -> Terms:
    terms: Terms = {}
    for age, message in enumerate(reversed(context)):
        for term, count in word_terms(read(message)).items():
            terms[term] = terms.get(term, 0) + count * _DECAY**age
    return terms


def intent(query: Vectors, context: Vectors | None) -> Vectors:
    """The direction under which a request is remembered and looked up."""
    return query if context is None else unit(query + 0.6 * context)
