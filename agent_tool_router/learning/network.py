"""Train the next-tool model, in numpy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors, softmax
from agent_tool_router.learning.examples import Batch, Examples
from agent_tool_router.learning.steps import Progress
from agent_tool_router.model.model import Model
from agent_tool_router.model.next_tool import NextTool

_BATCH = 128
_EPOCHS, _MIN_UPDATES, _MAX_UPDATES = 32, 150, 1800
_LEARNING_RATE = 4e-3
_DROPOUT = 0.4
_WEIGHT_DECAY = 0.3
# Initial weights of `SHARED_FEATURES`: start by ranking on similarity to the query and context.
_SHARED_START = (4.0, 1.0, 0.0, 0.0)


class _Adam:
    """A parameter array with its AdamW state. A step can update only some of the rows."""

    def __init__(
        self, values: NDArray[Any], speed: float = 1.0, decay: float = _WEIGHT_DECAY
    ) -> None:
        self.values = values.astype(np.float32)
        self._speed, self._decay = speed, decay
        self._mean, self._square = np.zeros_like(self.values), np.zeros_like(self.values)

    def step(self, gradient: Vectors, rate: float, update: int, rows: Any = slice(None)) -> None:
        rate *= self._speed
        mean = self._mean[rows] = 0.8 * self._mean[rows] + 0.2 * gradient
        square = self._square[rows] = 0.99 * self._square[rows] + 0.01 * gradient**2
        unbiased = rate * (1 - 0.99**update) ** 0.5 / (1 - 0.8**update)
        step = unbiased * mean / (np.sqrt(square) + 1e-6)
        self.values[rows] = self.values[rows] * (1 - rate * self._decay) - step


class _Network:
    """The trainable form of `NextTool`, with hand-written backpropagation."""

    def __init__(self, examples: Examples, width: int, random: np.random.Generator) -> None:
        self.random = random
        tools = len(examples.names)
        self.terms = _Adam(random.normal(0, 0.03, (len(examples.terms), width)), speed=2)
        self.vectors = _Adam(random.normal(0, 0.3, (examples.width, width)), speed=2)
        self.hidden_bias = _Adam(np.full(width, 0.1), decay=0)
        self.tools = _Adam(np.zeros((tools, width)))
        self.tool_bias = _Adam(np.zeros(tools))
        self.shared = _Adam(np.array(_SHARED_START), speed=4, decay=0)

    def learn(self, batch: Batch, rate: float, update: int) -> None:
        inner = (
            batch.terms @ self.terms.values[batch.term_rows] + batch.vectors @ self.vectors.values
        )
        inner += self.hidden_bias.values
        active = (inner > 0) & (self.random.random(inner.shape, np.float32) > _DROPOUT)
        gate = active * np.float32(1 / (1 - _DROPOUT))
        hidden = inner * gate
        logits = hidden @ self.tools.values.T + self.tool_bias.values
        logits += np.tensordot(self.shared.values, batch.shared, 1)
        error = softmax(logits) * batch.targets.sum(axis=1, keepdims=True) - batch.targets
        error /= len(error)
        inner_error = (error @ self.tools.values) * gate
        self.tools.step(error.T @ hidden, rate, update)
        self.tool_bias.step(error.sum(axis=0), rate, update)
        self.shared.step(np.tensordot(batch.shared, error, 2), rate, update)
        self.hidden_bias.step(inner_error.sum(axis=0), rate, update)
        self.vectors.step(batch.vectors.T @ inner_error, rate, update)
        self.terms.step(batch.terms.T @ inner_error, rate, update, batch.term_rows)


def train_next_tool(
    model: Model, progress: Progress, width: int = 256, most_terms: int = 24_000
) -> NextTool:
    """Train the next-tool model from scratch on the model's replay buffer."""
    random = np.random.default_rng(0)
    examples = Examples(model, most_terms, random)
    network = _Network(examples, width, random)
    updates = min(max(_EPOCHS * examples.size // _BATCH, _MIN_UPDATES), _MAX_UPDATES)
    for update, batch in zip(range(1, updates + 1), examples.batches(_BATCH), strict=False):
        network.learn(batch, _LEARNING_RATE * (1 - (update - 1) / updates), update)
        progress("Fitting", update, updates)
    return NextTool(
        examples.names,
        examples.terms,
        network.terms.values.astype(np.float16),
        network.vectors.values,
        network.hidden_bias.values,
        network.tools.values,
        network.tool_bias.values,
        network.shared.values,
        examples.steps,
    )
