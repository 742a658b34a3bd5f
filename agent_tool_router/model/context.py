"""Turn the context (the user's earlier messages) into an embedding and terms.

Training and ranking share these functions, so that both see the same inputs.
"""

from collections.abc import Callable, Sequence

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, unit
from agent_tool_router.text.terms import Terms, word_terms
from agent_tool_router.text.words import words

CONTEXT_MESSAGES = 6
_DECAY = 0.7


def recent(context: Sequence[str]) -> tuple[str, ...]:
    return tuple(message for message in context if message.strip())[-CONTEXT_MESSAGES:]


def context_vector(context: Sequence[str], embed: Callable[[str], Vectors]) -> Vectors:
    """The weighted mean embedding of the messages, normalised. Later messages weigh more."""
    weights = _DECAY ** np.arange(len(context), dtype=np.float32)[::-1]
    return unit(weights @ np.array([embed(message) for message in context]))


def context_terms(context: Sequence[str], read: Callable[[str], list[str]] = words) -> Terms:
    terms: Terms = {}
    for age, message in enumerate(reversed(context)):
        for term, count in word_terms(read(message)).items():
            terms[term] = terms.get(term, 0) + count * _DECAY**age
    return terms


def intent(query: Vectors, context: Vectors | None) -> Vectors:
    """The query and context as one embedding, used to build and to search usage centroids."""
    return query if context is None else unit(query + 0.6 * context)
