"""An encoded sample of logged steps, kept so that a later fit also learns from earlier logs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Rows:
    """Sparse rows, stored flat: row `i` has the next `sizes[i]` keys and weights."""

    sizes: NDArray[np.int32]
    keys: NDArray[np.uint32]
    weights: NDArray[np.float16]

    @classmethod
    def of(cls, rows: Iterable[tuple[Any, Any]]) -> "Rows":
        pairs = [(np.fromiter(k, np.uint32), np.fromiter(w, np.float16)) for k, w in rows]
        keys, weights = zip(*pairs, strict=True)
        sizes = np.array([len(row) for row in keys], np.int32)
        return cls(sizes, np.concatenate(keys), np.concatenate(weights))

    @property
    def owners(self) -> NDArray[np.intp]:
        """The row of each entry."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def where(self, kept: NDArray[np.bool_]) -> "Rows":
        """The same rows, with only the entries for which `kept` is true."""
        sizes = np.bincount(self.owners[kept], minlength=len(self.sizes)).astype(np.int32)
        return Rows(sizes, self.keys[kept], self.weights[kept])

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Rows":
        entries = kept.repeat(self.sizes)
        return Rows(self.sizes[kept], self.keys[entries], self.weights[entries])


@dataclass(frozen=True, eq=False)
class ReplayBuffer:
    """One row per step. A tool's id is its position in `names`, which is append-only."""

    names: tuple[str, ...]
    queries: NDArray[np.int8]
    contexts: NDArray[np.int8]
    terms: Rows
    called: Rows
    """The tools that ran before: weight 2 for the last, else 1."""
    targets: Rows
    stands_for: NDArray[np.float32]
    """Each row's sampling weight: the number of logged steps that it represents."""

    def joined(self, later: "ReplayBuffer") -> "ReplayBuffer":
        return ReplayBuffer(later.names, *map(_join, self._columns(), later._columns()))

    def only(self, kept: NDArray[np.bool_]) -> "ReplayBuffer":
        return ReplayBuffer(self.names, *(column[kept] for column in self._columns()))

    def _columns(self) -> Sequence[Any]:
        return [getattr(self, column.name) for column in fields(self)[1:]]


def _join(first: Any, second: Any) -> Any:
    if isinstance(first, Rows):
        return Rows(*(_join(getattr(first, f.name), getattr(second, f.name)) for f in fields(Rows)))
    return np.concatenate([first, second])
