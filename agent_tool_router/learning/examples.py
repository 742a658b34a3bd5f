"""The batches that the next-tool model learns from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from agent_tool_router.encoding.vectors import Vectors, unit
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.model.model import Model
from agent_tool_router.model.next_tool import FACT_BIT, message_terms, step_vector
from agent_tool_router.model.replay_buffer import Rows
from agent_tool_router.text.passages import tool_text
from agent_tool_router.text.terms import locate

_ANCHORS_PER_TOOL, _LEAST_ANCHOR_SHARE = 1.0, 0.04
_TERM_DROPOUT = 0.2


@dataclass(frozen=True, slots=True)
class Batch:
    vectors: Vectors
    terms: Any
    """Sparse, with a column for each of `term_rows`."""
    term_rows: NDArray[Any]
    shared: Vectors
    """The values of `SHARED_FEATURES`, with shape (feature, step, tool)."""
    targets: Vectors


class Examples:
    """Training examples: the logged steps, and synthetic examples called anchors.

    An anchor uses a tool's description as the query, with the context and history of a random step.
    Anchors teach the model that an explicit request outweighs the usual call sequence.
    """

    def __init__(self, model: Model, most_terms: int, random: np.random.Generator) -> None:
        replay, tool_index = model.replay, model.tool_index
        assert replay is not None
        self.random, self.scale = random, model.calibration.scale
        self.names, self.steps = replay.names, float(replay.stands_for.sum())
        self.queries, self.contexts = DenseIndex(replay.queries), DenseIndex(replay.contexts)
        self.width = 2 * replay.queries.shape[1]
        self.present = np.flatnonzero([name in tool_index.numbers for name in self.names])
        numbers = [tool_index.numbers[self.names[row]] for row in self.present]
        self.tools = np.zeros((len(self.names), replay.queries.shape[1]), np.float32)
        self.tools[self.present] = tool_index.dense.vectors(numbers)
        described = (
            step_vector(message_terms(tool_text(tool_index.tools[n]), ()), {}) for n in numbers
        )
        terms, counts = np.unique(replay.terms.keys, return_counts=True)
        self.terms = np.sort(terms[np.argsort(-counts, kind="stable")[:most_terms]])
        self.step_terms = self._by_term(replay.terms)
        self.facts = self._by_term(replay.terms.where(replay.terms.keys & FACT_BIT > 0))
        self.anchor_terms = self._by_term(Rows.of((v.terms, v.weights) for v in described))
        self.called = _matrix(replay.called, len(self.names))
        # Use the square root of the sampling weight, so that common tools don't drown rare ones.
        weights = np.sqrt(replay.stands_for)
        self.targets = (
            _matrix(replay.targets, len(self.names)) * (weights / weights.mean())[:, None]
        )
        self.targets = self.targets.tocsr()
        self.logged = len(weights)
        anchors = max(_ANCHORS_PER_TOOL * len(numbers), _LEAST_ANCHOR_SHARE * self.logged)
        self.size = self.logged + int(anchors)

    def batches(self, size: int) -> Iterator[Batch]:
        """Yield shuffled batches forever."""
        order = np.zeros(0, np.intp)
        while True:
            while len(order) < size:
                order = np.append(order, self.random.permutation(self.size))
            steps = order[:size][order[:size] < self.logged]
            yield self._batch(steps, size - len(steps))
            order = order[size:]

    def _batch(self, steps: NDArray[np.intp], anchors: int) -> Batch:
        random = self.random
        anchor_tools = random.integers(len(self.present), size=anchors)
        anchor_steps = random.integers(self.logged, size=anchors)
        # Add noise, since a real query is never identical to the tool's description.
        noise = unit(random.standard_normal((anchors, self.width // 2), np.float32))
        noisy = unit(self.tools[self.present[anchor_tools]] + 1.1 * noise)
        queries = np.vstack([self.queries.vectors(steps), noisy])
        contexts = self.contexts.vectors(np.append(steps, anchor_steps))
        called = self.called[np.append(steps, anchor_steps)].toarray()
        targets = np.pad(self.targets[steps].toarray(), ((0, anchors), (0, 0)))
        targets[np.arange(len(steps), len(targets)), self.present[anchor_tools]] = 1
        terms = sparse.vstack(
            [self.step_terms[steps], self.anchor_terms[anchor_tools] + self.facts[anchor_steps]]
        )
        kept = random.random(terms.nnz) > _TERM_DROPOUT
        rows, columns = np.unique(terms.indices, return_inverse=True)
        weights = terms.data * kept / np.float32(1 - _TERM_DROPOUT)
        shared = [
            self.scale(queries @ self.tools.T),
            self.scale(contexts @ self.tools.T) * contexts.any(axis=1, keepdims=True),
            called > 0,
            called > 1,
        ]
        return Batch(
            np.hstack([queries, contexts]),
            sparse.csr_array((weights, columns, terms.indptr), (len(queries), len(rows))),
            rows,
            np.array(shared, np.float32),
            targets,
        )

    def _by_term(self, rows: Rows) -> Any:
        positions, found = locate(self.terms, rows.keys)
        known = rows.where(found)
        return _matrix(
            Rows(known.sizes, positions.astype(np.uint32), known.weights), len(self.terms)
        )


def _matrix(rows: Rows, width: int) -> Any:
    entries = rows.weights.astype(np.float32), (rows.owners, rows.keys.astype(np.intp))
    return sparse.csr_array(entries, (len(rows.sizes), width))
