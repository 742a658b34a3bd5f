"""Score one request: candidates, then features, then the ranker, then the constraints."""

from dataclasses import dataclass

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, sigmoid
from agent_tool_router.index.top_k import best_first
from agent_tool_router.model.model import Model
from agent_tool_router.model.network import RELATIONS
from agent_tool_router.ranking.candidates import Candidates
from agent_tool_router.ranking.constraints import Constraints, limit_results
from agent_tool_router.ranking.features import features_of
from agent_tool_router.ranking.first_stage import FirstStage
from agent_tool_router.ranking.request import Request


@dataclass(frozen=True, slots=True)
class Scored:
    number: int
    score: float
    prior_share: float = 0.0
    """The share of the score that came from the classic rerank's transition prior."""


class Scoring:
    def __init__(self, model: Model, request: Request) -> None:
        self.model = model
        self.first_stage = FirstStage(model, request)
        multilingual = None if self.first_stage.in_english else model.multilingual_ranker
        self.ranker = multilingual or model.ranker
        candidates = Candidates(self.first_stage)
        self._constraints = Constraints(self.first_stage, candidates)
        self.numbers = self._constraints.numbers
        self.features = features_of(self.first_stage, candidates, self.numbers)
        self.matrix = self.features.matrix(self.ranker.columns)
        self._hint_ranker = model.hint_ranker if candidates.hint_match else None
        if self._hint_ranker:
            self._hint_matrix = self.features.matrix(self._hint_ranker.columns)
        self.unhinted_logits = self.logits_of(self.matrix)
        self.logits = self._with_hints(self.unhinted_logits)
        scores = sigmoid(self.logits).astype(np.float64)
        self.raised: dict[int, float] = {}
        """The tools that results raised, each with its score without them."""
        if "results" in self.first_stage.seen:
            muted = self.matrix * ~self.ranker.columns_of("results")
            without = sigmoid(self._with_hints(self.logits_of(muted))).astype(np.float64)
            scores = limit_results(without, scores, ~np.isin(self.numbers, request.history[-1:]))
            raised = np.flatnonzero(scores > without)
            self.raised = {int(self.numbers[at]): float(without[at]) for at in raised}
        self.scores = self._constraints.applied(scores)

    def logits_of(self, matrix: Vectors) -> Vectors:
        # Rounded, since a matrix product may differ in its last digit between equal rows.
        return self.ranker.logits(matrix, self.features.relations).round(3)

    def _with_hints(self, logits: Vectors) -> Vectors:
        if self._hint_ranker is None:
            return logits
        relations = self.features.hint_relations
        return self._hint_ranker.logits(self._hint_matrix, relations, logits).round(3)

    def top(self, k: int) -> list[Scored]:
        """The best `k` tools. If the candidates run out, others follow in first-stage order."""
        order = np.argsort(-self.scores, kind="stable")[:k]
        numbers, scores = self.numbers[order], self.scores[order]
        tie_order = self.model.tool_index.tie_order
        if missing := min(k, len(tie_order)) - len(numbers):
            retrieved = self.first_stage.scores.astype(np.float64)
            retrieved[self.numbers] = -np.inf
            rest = best_first(retrieved, missing, tie_order)
            numbers = np.append(numbers, rest)
            scores = np.append(
                scores, scores[-1] * np.exp(retrieved[rest] - retrieved[rest[0]]) / 2
            )
        return list(map(Scored, numbers.tolist(), scores.tolist()))

    def confidence(self) -> float:
        """The chance that some tool of the catalog is needed.

        It is at least that of the best tool and its twins together, since twins split a score.
        """
        learned, best = self.ranker.confidence(self.matrix, self.logits), self.scores.argmax()
        twins = self.features.relations[RELATIONS.index("twin"), best]
        return min(max(learned, float(self.scores[best] + twins @ self.scores)), 1.0)
