"""Score every tool of the catalog against one text, and against each of its clauses."""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.model.model import Model
from agent_tool_router.text.clauses import clause_spans
from agent_tool_router.text.excerpts import excerpt
from agent_tool_router.text.passages import QUERY_CHARS
from agent_tool_router.text.terms import TermVector, word_terms
from agent_tool_router.text.words import words

# Well within the encoder's cache, so that an embedding is still there when its turn comes.
_ENCODED_AHEAD = 256


def encoded_ahead(model: Model, queries: Sequence[str]) -> Iterator[str]:
    """Yield each query once it is in the encoder's cache, while a thread encodes those after it."""

    def encode(query: str) -> str:
        if len(query) <= QUERY_CHARS:
            model.encoder.embed_message(query, clause_spans(query))
        return query

    with ThreadPoolExecutor(1) as pool:
        for start in range(0, len(queries), _ENCODED_AHEAD):
            yield from pool.map(encode, queries[start : start + _ENCODED_AHEAD])


def weighted_terms(model: Model, text_words: list[str]) -> TermVector:
    return model.ranker.term_weights.apply(word_terms(text_words))


class TextMatch:
    """A text's embeddings and terms, and their first-stage cosines with every tool.

    The encoder reads at most `chars` of the text, after `label` has said what kind of text it is.
    """

    def __init__(
        self, model: Model, text: str, chars: int, label: Callable[[str], str] = str
    ) -> None:
        self._model = model
        self.words = words(text)
        self.terms = weighted_terms(model, self.words)
        self.lexical = model.tool_index.text.cosines(self.terms)
        self.read = label(excerpt(text, chars, self._relevance))
        self._spans = clause_spans(self.read)
        self.vectors = model.encoder.embed_message(self.read, self._spans)
        """The embedding of the whole text, and then that of each clause."""
        cosines = model.tool_index.dense.scan(self.vectors)
        self.dense, self.clause_dense = cosines[0], cosines[1:]

    @functools.cached_property
    def clause_words(self) -> list[list[str]]:
        return [words(self.read[start:end]) for start, end in self._spans]

    @functools.cached_property
    def clause_lexical(self) -> Vectors:
        return np.array(list(map(self._lexical, self.clause_words)))

    def _lexical(self, text_words: list[str]) -> Vectors:
        return self._model.tool_index.text.cosines(weighted_terms(self._model, text_words))

    def _relevance(self, sentence: str) -> float:
        return float(self._lexical(words(sentence)).max())
