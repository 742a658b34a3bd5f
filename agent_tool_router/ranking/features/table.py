"""The table that holds the candidates' features, and what its writers share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, product, softmax
from agent_tool_router.index.signatures import KEYS, NAME, keys_of
from agent_tool_router.index.top_k import Numbers
from agent_tool_router.ranking.first_stage import FirstStage

SOFTMAX_SCALE = 9.0


class Features:
    """`values` maps `signal.name` to a scalar or a value per candidate. Absent ones count as 0."""

    def __init__(self, first_stage: FirstStage, numbers: Numbers) -> None:
        self.first_stage, self.numbers = first_stage, numbers
        self.model, index = first_stage.model, first_stage.model.tool_index
        self.scale = self.model.calibration.scale
        self.vectors = index.dense.vectors(numbers)
        self.servers, self.traits = index.servers[numbers], index.traits[numbers]
        self.signatures = index.signatures[numbers]
        self.names = self.signatures[:, NAME].T.astype(np.intp)
        """The keys of the words of the candidates' names. Each candidate has a column."""
        self.name_lengths = np.maximum((self.names > 0).sum(axis=0), 1)
        self.same_server = (self.servers[:, None] == self.servers).astype(np.float32)
        self.values: dict[str, Any] = {}
        self.clause_chances: Vectors | None = None
        """For each clause, each candidate's probability of being the tool that it asks for."""
        self.order: Vectors | None = None
        """Row `i`, column `j` is high if tool `i` tends to be called after `j`, by the priors."""
        if priors := self.model.priors:
            later, earlier = (product(self.vectors, p) for p in (priors.later, priors.earlier))
            self.order = product(later, earlier.T)
        self.relations: Vectors
        """For each of the network's `RELATIONS`, a value from 0 to 1 for each pair."""
        self.hint_relations: Vectors
        """Likewise for `HINT_RELATIONS`, if there are hints."""

    def matrix(self, columns: Mapping[str, int]) -> Vectors:
        """A row for each candidate. Features that `columns` does not name are left out."""
        matrix, values = np.zeros((len(columns), len(self.numbers)), np.float32), self.values
        for name in columns.keys() & values.keys():
            matrix[columns[name]] = values[name]
        return matrix.T

    def add_with_gap(self, name: str, scores: Vectors) -> None:
        self.values[name] = scores
        self.values[f"{name}_gap"] = scores - scores.max()

    def add_score(self, name: str, scores: Vectors) -> None:
        """Add a score, its gap to the best, its softmax, and that softmax summed by server."""
        self.add_with_gap(name, scores)
        chances = self.values[f"{name}_chance"] = softmax(scores * SOFTMAX_SCALE)
        self.values[f"{name}_server"] = self.same_server @ chances

    def name_words_in(self, text_words: list[str]) -> Any:
        """For each candidate, how many words of its name are among these."""
        said = np.zeros(KEYS, bool)
        said[keys_of(text_words)] = True
        return said[self.names].sum(axis=0)

    def like(self, vectors: Vectors) -> Vectors:
        """The calibrated cosine of a vector, or of each of several, with each candidate."""
        return self.scale(
            product(vectors, self.vectors.T) if vectors.ndim > 1 else self.vectors @ vectors
        )

    def like_no_tool(self, vectors: Vectors) -> Vectors:
        return self.scale(vectors @ self.model.calibration.no_tool)
