"""Turn text into hashed terms, so that an index stores no words and needs no vocabulary."""

import functools
import re
import unicodedata
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.text.words import UNSPACED_RUN, words
from agent_tool_router.tools import Tool
from agent_tool_router.tools.parameters import parameter_text

Terms = dict[int, float]
"""Maps a term's hash to its weighted count."""

_ENDING = re.compile(r"(?<=\w{3})(?:ings?|ions?|ies|ied|ed|es|e|y|(?<![su])s)$")
_PAIR_COUNT = 0.4
_PARAMETER_COUNT = 0.3
_NAME_COUNT = 2.0
_MOST_REPEATS = 3.0  # A cap, so that keyword stuffing cannot raise a tool's rank.
_GRAM = 4
_WORD_CHARS = 40


def hashed(term: str) -> int:
    return zlib.crc32(term.encode(errors="replace"))


def _stems(word: str) -> Iterable[int]:
    """The word's hashed stem, or one hash per character in a script that has no spaces."""
    if word.isdecimal():  # Numbers seldom repeat, and would evict words from the cache.
        return (hashed(word[:_WORD_CHARS]),)
    return map(hashed, word) if UNSPACED_RUN.match(word) else (_stem(word[:_WORD_CHARS]),)


@functools.lru_cache(1 << 15)
def _stem(word: str) -> int:
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    return hashed(re.sub(r"([^\d])\1$", r"\1", _ENDING.sub("", plain)))


def _grams(word: str) -> tuple[int, ...]:
    padded = f" {word} "
    return tuple([hashed(padded[at : at + _GRAM]) for at in range(len(padded) - _GRAM + 1)])


_cached_grams = functools.lru_cache(1 << 15)(_grams)


def word_terms(text_words: list[str], pairs: bool = True) -> Terms:
    """Count the stems and, if `pairs` is set, the bigrams of stems."""
    stems = [stem for word in text_words for stem in _stems(word)]
    terms: Terms = {}
    for stem in stems:
        terms[stem] = terms.get(stem, 0) + 1
    for pair in _pairs(stems) if pairs else ():
        terms[pair] = terms.get(pair, 0) + _PAIR_COUNT
    return terms


def pair_terms(text_words: list[str]) -> Terms:
    """The bigrams of stems, each counted once."""
    return dict.fromkeys(_pairs(stem for word in text_words for stem in _stems(word)), 1.0)


def _pairs(stems: Iterable[int]) -> list[int]:
    return [(first * 0x9E3779B1 + second) & 0xFFFFFFFF for first, second in pairwise(stems)]


def gram_terms(text_words: list[str]) -> Terms:
    """Count character n-grams, which match despite typos and words run together."""
    terms: Terms = {}
    for word in text_words:
        grams = _grams if word.isdecimal() else _cached_grams  # As in `_stems`.
        for gram in grams(word[:_WORD_CHARS]):
            terms[gram] = terms.get(gram, 0) + 1
    return terms


def tool_terms(tool: Tool) -> Terms:
    described = word_terms(words(tool.description))
    terms = {term: min(count, _MOST_REPEATS) for term, count in described.items()}
    for text, pairs, count in (
        (tool.bare_name, True, _NAME_COUNT),
        (tool.server, True, 1.0),
        (parameter_text(tool.parameters), False, _PARAMETER_COUNT),
    ):
        for term, occurrences in word_terms(words(text), pairs).items() if text else ():
            terms[term] = terms.get(term, 0) + count * min(occurrences, 2)
    return terms


@dataclass(frozen=True, slots=True)
class TermVector:
    """A sparse vector: term hashes, and a weight for each."""

    terms: NDArray[np.uint32]
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, terms: Terms) -> "TermVector":
        counts = np.fromiter(terms.values(), np.float32, len(terms))
        return cls(np.fromiter(terms, np.uint32, len(terms)), np.log1p(counts))


def locate(
    known: NDArray[np.uint32], terms: NDArray[np.uint32]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Look up `terms` in sorted `known`. Returns the hits' positions, and a mask of the hits."""
    if not len(known):
        return np.zeros(0, np.intp), np.zeros(len(terms), bool)
    positions = known[:-1].searchsorted(terms)
    found = known[positions] == terms
    return positions[found], found
