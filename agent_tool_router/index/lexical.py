"""TF-IDF cosines from an inverted index."""

import functools
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.text.terms import Terms, TermVector, locate

Entries = tuple[NDArray[np.uint32], NDArray[Any], NDArray[Any]]
"""Parallel arrays of term, document and count."""

# Terms in more documents than both limits are skipped: they say little, and are slow to score.
_COMMON_SHARE, _COMMON_COUNT = 0.06, 600
_UNKNOWN_TERM_IDF = 1.5
_ORDINARY_TERMS = 120


def entries_of(documents: Iterable[Terms]) -> Entries:
    terms, counts, sizes = array("I"), array("f"), []
    for document in documents:
        terms.fromlist(list(document))
        counts.fromlist(list(document.values()))
        sizes.append(len(document))
    numbers = np.arange(len(sizes), dtype=np.int32)
    return np.array(terms, np.uint32), numbers.repeat(sizes), np.array(counts, np.float32)


def summed(*parts: Entries) -> Entries:
    """One entry for each document and term, sorted by document."""
    terms, documents, counts = (np.concatenate(column) for column in zip(*parts, strict=True))
    keys, groups = np.unique((documents.astype(np.int64) << 32) | terms, return_inverse=True)
    sums = np.bincount(groups, counts.astype(np.float32))
    return (keys & 0xFFFFFFFF).astype(np.uint32), keys >> 32, sums


@dataclass(frozen=True, eq=False)
class LexicalIndex:
    """An inverted index of raw counts, so it can be edited without the documents' text."""

    terms: NDArray[np.uint32]
    """The distinct term hashes, sorted."""
    frequencies: NDArray[np.int32]
    """Each term's document frequency. `documents` and `counts` hold the postings, term by term."""
    documents: NDArray[np.int32]
    counts: NDArray[np.float16]
    size: int

    @classmethod
    def of(cls, size: int, *parts: Entries) -> "LexicalIndex":
        terms, documents, counts = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = ((terms.astype(np.uint64) << np.uint64(32)) | documents.astype(np.uint64)).argsort()
        unique, frequencies = np.unique(terms, return_counts=True)
        return cls(
            unique,
            frequencies.astype(np.int32),
            documents[order].astype(np.int32),
            counts[order].clip(max=60_000).astype(np.float16),
            size,
        )

    def entries(self) -> Entries:
        return self.terms.repeat(self.frequencies), self.documents, self.counts

    def edited(self, sources: NDArray[np.intp], added: Iterable[Terms]) -> "LexicalIndex":
        """A new index. Each of `sources` is an old document's number, or -1 for the next added."""
        is_added = sources < 0
        numbers = np.full(self.size, -1, np.int32)
        numbers[sources[~is_added]] = np.flatnonzero(~is_added)
        terms, documents, counts = self.entries()
        stays = numbers[documents] >= 0
        old = terms[stays], numbers[documents[stays]], counts[stays]
        terms, documents, counts = entries_of(added)
        new = terms, np.flatnonzero(is_added).astype(np.int32)[documents], counts
        return self.of(len(sources), old, new)

    @functools.cached_property
    def _weighted(self) -> tuple[NDArray[Any], Vectors, Vectors, Vectors]:
        """Each term's end offset and IDF, each posting's weight, and each document's norm."""
        idf = np.log1p((self.size + 1) / (self.frequencies + 0.5)).astype(np.float32)
        weights = np.log1p(self.counts.astype(np.float32)) * idf.repeat(self.frequencies)
        norms = np.zeros(self.size, np.float32)
        np.add.at(norms, self.documents, weights**2)
        norms **= 0.5
        weights /= norms[self.documents]
        return self.frequencies.cumsum(), idf, weights, norms

    @functools.cached_property
    def lengths(self) -> Vectors:
        """The log of each document's TF-IDF norm, centred on the mean."""
        lengths = np.log1p(self._weighted[3])
        return np.asarray(lengths - lengths.mean(), np.float32)

    @functools.cached_property
    def excess(self) -> Vectors:
        """Each document's distinct terms as a multiple of `_ORDINARY_TERMS`, and at least 1."""
        distinct = np.bincount(self.documents, minlength=self.size)
        return (distinct / _ORDINARY_TERMS).clip(1).astype(np.float32)

    @functools.cached_property
    def to_matched(self) -> Vectors:
        """Factors that undo a cosine's normalisation by document length."""
        return np.asarray(self._weighted[3] / np.log1p((self.size + 1) / 1.5), np.float32)

    def cosines(self, query: TermVector) -> Vectors:
        shares, at, sizes = self._postings(query)
        return self._sums(at, self._weighted[2][at] * shares.repeat(sizes))

    def coverage(self, query: TermVector) -> Vectors:
        """For each document, the share of the query's weight (0 to 1) on terms it contains."""
        shares, at, sizes = self._postings(query)
        return self._sums(at, (shares**2).repeat(sizes))

    def _postings(self, query: TermVector) -> tuple[Vectors, NDArray[Any], NDArray[Any]]:
        """The known query terms' normalised weights, posting positions and posting counts."""
        ends, idf, _, _ = self._weighted
        positions, found = locate(self.terms, query.terms)
        known, unknown = query.weights[found] * idf[positions], query.weights[~found]
        norm = float(known @ known + unknown @ unknown * _UNKNOWN_TERM_IDF**2) ** 0.5 or 1.0
        sizes = self.frequencies[positions]
        sizes[sizes > max(_COMMON_COUNT, _COMMON_SHARE * self.size)] = 0
        filled = sizes.cumsum()
        at = (ends[positions] - filled).repeat(sizes)
        at += np.arange(len(at))
        return known / norm, at, sizes

    def _sums(self, at: NDArray[Any], values: Vectors) -> Vectors:
        sums = np.zeros(self.size, np.float32)
        np.add.at(sums, self.documents[at], values)
        return sums
