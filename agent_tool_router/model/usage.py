"""For each tool, the centroid of the logged requests that used it: an embedding, and terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.index.lexical import Entries, LexicalIndex, entries_of, summed

_TERMS_PER_TOOL = 200


@dataclass(frozen=True, eq=False)
class UsageCentroids:
    names: tuple[str, ...]
    counts: NDArray[np.float32]
    centroids: DenseIndex
    lengths: NDArray[np.float32]
    """The norm of each tool's summed embeddings, so that later logs can be added to the sum."""
    text: LexicalIndex

    @classmethod
    def empty(cls, width: int) -> "UsageCentroids":
        nothing = np.zeros(0, np.float32)
        centroids = DenseIndex(np.zeros((0, width), np.int8))
        return cls((), nothing, centroids, nothing, LexicalIndex.of(0, entries_of([])))

    def added(
        self, names: Sequence[str], counts: Vectors, sums: Vectors, terms: Entries
    ) -> "UsageCentroids":
        """A copy with more requests. Rows of the arrays and documents of `terms` follow `names`."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys((*self.names, *names)))}
        rows, padding = (
            np.array([numbers[name] for name in names]),
            (0, len(numbers) - len(self.names)),
        )
        all_counts = np.pad(self.counts, padding)
        all_counts[rows] += counts
        all_sums = np.pad(self.centroids.vectors() * self.lengths[:, None], (padding, (0, 0)))
        all_sums[rows] += sums
        entries = _commonest(self.text.entries(), (terms[0], rows[terms[1]], terms[2]))
        return UsageCentroids(
            tuple(numbers),
            all_counts,
            DenseIndex.of(all_sums),
            np.linalg.norm(all_sums, axis=1),
            LexicalIndex.of(len(numbers), entries),
        )


def _commonest(*parts: Entries) -> Entries:
    """Sum each tool's term counts, and keep its `_TERMS_PER_TOOL` most frequent terms."""
    terms, tools, sums = summed(*parts)
    order = np.lexsort((-sums, tools))
    kept = order[np.arange(len(order)) - tools.searchsorted(tools) < _TERMS_PER_TOOL]
    return terms[kept], tools[kept], sums[kept]
