"""The pretrained ranker: small networks that carry over to any catalog."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors, product, sigmoid
from agent_tool_router.text.terms import Terms, TermVector, locate


@dataclass(frozen=True, eq=False)
class TermWeights:
    """Learned weights of query terms: high for a word like "commit", low for "please"."""

    terms: NDArray[np.uint32]
    weights: NDArray[np.float32]

    def apply(self, terms: Terms) -> TermVector:
        vector = TermVector.of(terms)
        positions, found = locate(self.terms, vector.terms)
        vector.weights[found] *= self.weights[positions]
        return vector


@dataclass(frozen=True, eq=False)
class Ranker:
    """Two networks over the named `features`: one scores candidates, one gives the confidence."""

    features: tuple[str, ...]
    layers: Mapping[str, Vectors]
    """`tool.0.weight`, `tool.0.bias` and so on score a tool; `fit.*` give the confidence."""
    typical: Vectors
    """The mean of each feature in training."""
    term_weights: TermWeights
    tuned_for: str
    """The identity of the encoder that was fine-tuned for this ranker."""

    @functools.cached_property
    def without_usage(self) -> Vectors:
        """A mask that zeroes the features that come from logs."""
        logged = ("usage.", "request.familiar", "request.covered")
        return np.array([not name.startswith(logged) for name in self.features], np.float32)

    def logits(self, features: Vectors) -> Vectors:
        """The log-odds that each row's tool is needed."""
        return self._run("tool", features)

    def confidence(self, features: Vectors, logits: Vectors) -> float:
        """The chance that some tool of the catalog is needed."""
        return float(sigmoid(self._run("fit", fit_inputs(features, logits)[None]))[0])

    def _run(self, network: str, values: Vectors) -> Vectors:
        for depth in range(3):
            values = np.maximum(values, 0) if depth else values
            values = product(values, self.layers[f"{network}.{depth}.weight"])
            values += self.layers[f"{network}.{depth}.bias"]
        return values[..., 0]


def fit_inputs(features: Vectors, logits: Vectors) -> Vectors:
    """The confidence network's input: the best candidate's features and a summary of the logits."""
    best = logits.argmax()
    summary = np.array([logits[best] / 4, sigmoid(logits).sum()], np.float32)
    return np.concatenate([features[best], summary])
