"""The pretrained ranker: small networks that carry over to any catalog."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors, sigmoid
from agent_tool_router.model.network import member_logits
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
    """The weights of `network.member_logits`."""
    confidence_layers: Mapping[str, Vectors]
    typical: Vectors
    """The mean of each feature in training."""
    term_weights: TermWeights
    tuned_for: str
    """The identity of an encoder that was fine-tuned for routing, and is trusted more."""

    @functools.cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.features)}

    def columns_of(self, signal: str) -> NDArray[np.bool_]:
        return self._signals == signal  # type: ignore[no-any-return]

    @functools.cached_property
    def _signals(self) -> NDArray[np.str_]:
        return np.array([name.partition(".")[0] for name in self.features])

    def logits(self, features: Vectors, relations: Vectors) -> Vectors:
        """The log-odds that each row's tool is needed."""
        return np.asarray(member_logits(self.layers, features, relations, 1, np)[1].mean(axis=0))

    def confidence(self, features: Vectors, logits: Vectors) -> float:
        """The chance that some tool of the catalog is needed."""
        values, layers = confidence_inputs(features, logits), self.confidence_layers
        for depth in range(len(layers) // 2):
            values = np.maximum(values, 0) if depth else values
            values = values @ layers[f"{depth}.weight"] + layers[f"{depth}.bias"]
        return float(sigmoid(values)[0])


@dataclass(frozen=True, eq=False)
class HintRanker:
    """A second network, which adjusts the ranker's logits for the tools that have hints.

    Any other tool keeps its logit, so hints for a few tools leave the rest as they were.
    """

    features: tuple[str, ...]
    """The first is `hints.hinted`."""
    layers: Mapping[str, Vectors]

    @functools.cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.features)}

    def logits(self, features: Vectors, relations: Vectors, logits: Vectors) -> Vectors:
        inputs = hint_inputs(features, logits)
        _, final = member_logits(self.layers, inputs, relations, 1, np, adjusts=True)
        return np.asarray(final.mean(axis=0))


def hint_inputs(features: Vectors, logits: Vectors) -> Vectors:
    return np.column_stack([features, logits - logits.max(), logits])


def confidence_inputs(features: Vectors, logits: Vectors) -> Vectors:
    """The best candidate's features, and a summary of the logits."""
    third, second, best = (-8, -8, *np.sort(logits)[-3:])[-3:]
    summary = np.array([best / 4, second / 4, third / 4, sigmoid(logits).sum()], np.float32)
    return np.concatenate([features[logits.argmax()], summary])
