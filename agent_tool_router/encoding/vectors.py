"""The type of embeddings and scores, and the arithmetic that several packages share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))


# Above this many multiplications OpenBLAS starts threads, which then spin and starve the encoder.
_ONE_THREAD_PRODUCT = 500_000


def product(rows: Vectors, matrix: Vectors) -> Vectors:
    """`rows @ matrix`, in chunks small enough to keep OpenBLAS on one thread."""
    step = max(_ONE_THREAD_PRODUCT // matrix.size, 1)
    if len(rows) <= step:
        return rows @ matrix
    return np.concatenate([rows[at : at + step] @ matrix for at in range(0, len(rows), step)])


def sigmoid(logits: Vectors) -> Vectors:
    return np.asarray(1 / (1 + np.exp(-logits.clip(-40, 40))))


def softmax(logits: NDArray[Any]) -> Vectors:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))
