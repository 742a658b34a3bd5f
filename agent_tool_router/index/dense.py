"""Cosines between a request and every tool, on int8 vectors."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.runtime import open_session
from agent_tool_router.encoding.vectors import Vectors, product

# The query is quantised to 7 bits, so that 16-bit sums cannot saturate on CPUs without VNNI.
_QUERY_LEVELS = 63
_MANY_ROWS, _LEADING_SHARE = 4096, 0.7
_CHUNK = 8192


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

    @classmethod
    def of_texts(cls, texts: Sequence[str], encoder: Encoder, width: int) -> "DenseIndex":
        """Embed through the cache on disk, in chunks so that few float vectors are held at once."""
        levels = [np.zeros((0, width), np.int8)]
        for start in range(0, len(texts), _CHUNK):
            levels.append(cls.of(encoder.embed_tools(texts[start : start + _CHUNK])).levels)
        return cls(np.concatenate(levels))

    @property
    def width(self) -> int:
        return int(self.levels.shape[1])

    @functools.cached_property
    def _scales(self) -> Vectors:
        return np.asarray(_squares(self.levels).clip(1) ** -0.5, np.float32)

    @functools.cached_property
    def _columns(self) -> tuple[NDArray[np.int8], NDArray[np.int32]]:
        """The dimensions that `scan` reads, and each row's offset."""
        levels = self.levels
        if len(levels) > _MANY_ROWS:
            leading = levels[:, : levels.shape[1] // 3]
            if (_squares(leading) * self._scales**2).mean() > _LEADING_SHARE:
                levels = leading
        return np.ascontiguousarray(levels.T), levels.sum(axis=1, dtype=np.int32) * _QUERY_LEVELS

    def vectors(self, rows: Any = slice(None)) -> Vectors:
        return np.asarray(self.levels[rows] * self._scales[rows, None])

    def cosines(self, vector: Vectors) -> Vectors:
        return np.asarray(np.einsum("ij,j->i", self.levels, vector) * self._scales)

    def cosines_of(self, rows: Any, vectors: Vectors) -> Vectors:
        """The exact cosines of each of `vectors` with these rows."""
        products = product(self.levels[rows].astype(np.float32), vectors.T)
        return np.asarray(products.T * self._scales[rows])

    def scan(self, vectors: Vectors) -> Vectors:
        """Fast, approximate cosines of a vector, or of each of several, with each row.

        The bundled encoder orders its dimensions by variance, so a third of them are enough to pick
        candidates from a large index. Integer sums are exact, so identical rows tie exactly.
        """
        columns, offsets = self._columns
        vectors = vectors[..., : len(columns)]
        step = (np.abs(vectors).max(axis=-1, keepdims=True) + 1e-9) / _QUERY_LEVELS
        query = np.atleast_2d((vectors / step + (_QUERY_LEVELS + 0.5)).astype(np.uint8))
        products = _matmul_session().run(None, {"query": query, "columns": columns})[0]
        products -= offsets
        cosines: Vectors = products.astype(np.float32)
        cosines *= self._scales
        cosines *= step
        return cosines if vectors.ndim > 1 else np.asarray(cosines[0])


def _squares(levels: NDArray[np.int8]) -> NDArray[np.int32]:
    return np.asarray(np.einsum("ij,ij->i", levels, levels, dtype=np.int32))
