"""Cosines between a request and every tool, on int8 vectors."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.runtime import open_session
from agent_tool_router.encoding.vectors import Vectors

# The query is quantised to 7 bits, so that 16-bit sums cannot saturate on CPUs without VNNI.
_QUERY_LEVELS = 63


@functools.cache
def _matmul_session() -> Any:
    # ONNX does the product: numpy has no fast integer one, and float32 reads four times the memory.
    # A second thread is 20% faster on an idle machine, but six times slower on a busy one.
    return open_session(Path(__file__).with_name("scan.onnx").read_bytes(), threads=1)


@dataclass(frozen=True, eq=False)
class DenseIndex:
    """Embeddings quantised to int8, one per row. Only their directions are kept."""

    levels: NDArray[np.int8]

    @classmethod
    def of(cls, vectors: Vectors) -> "DenseIndex":
        peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)
        return cls(np.round(vectors * (127 / peaks)).astype(np.int8))

    @functools.cached_property
    def _scales(self) -> Vectors:
        squares = np.einsum("ij,ij->i", self.levels, self.levels, dtype=np.int32)
        return np.asarray(squares.clip(1) ** -0.5, np.float32)

    @functools.cached_property
    def _columns(self) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
        offsets = self.levels.sum(axis=1, dtype=np.int32) * _QUERY_LEVELS
        return np.ascontiguousarray(self.levels.T), offsets

    def vectors(self, rows: Any = slice(None)) -> Vectors:
        return np.asarray(self.levels[rows] * self._scales[rows, None])

    def cosines(self, vector: Vectors) -> Vectors:
        """The cosine with each row. Integer sums are exact, so identical rows tie exactly."""
        columns, offsets = self._columns
        step = max(float(np.abs(vector).max()), 1e-9) / _QUERY_LEVELS
        query = (vector / step + (_QUERY_LEVELS + 0.5)).astype(np.uint8)
        products = _matmul_session().run(None, {"query": query[None], "columns": columns})[0][0]
        products -= offsets
        cosines: Vectors = products.astype(np.float32)
        cosines *= self._scales
        cosines *= step
        return cosines
