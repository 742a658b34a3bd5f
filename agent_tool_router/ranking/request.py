"""A request, read into the vectors and terms that the signals compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from agent_tool_router.ranking.cache import Vectors
from agent_tool_router.ranking.dense import unit
from agent_tool_router.ranking.terms import Terms, word_terms
from agent_tool_router.ranking.text import passage, words

CONTEXT_MESSAGES = 6
_DECAY = 0.7


@dataclass(frozen=True, slots=True)
class Request:
    query: str
    context: tuple[str, ...]
    """The latest messages that are not blank, oldest first."""
    history: tuple[int, ...]
    """The numbers in the catalog of the tools called so far."""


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
