"""Combine the ranker, what was learned from logs, and the fixed rules into one score per tool."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors, sigmoid, softmax
from agent_tool_router.index.top_k import Numbers, best_first
from agent_tool_router.index.traits import DEPRECATED
from agent_tool_router.model import transitions
from agent_tool_router.model.model import Model
from agent_tool_router.model.next_tool import SHARED_FEATURES
from agent_tool_router.ranking.features import Features
from agent_tool_router.ranking.first_stage import FirstStage
from agent_tool_router.ranking.request import Request
from agent_tool_router.text.words import is_mostly_non_latin

Scores = NDArray[np.float64]
RANKER_SIGNALS = ("encoder", "lexical", "context", "history", "usage")
SIGNALS = (*RANKER_SIGNALS, "transitions", "next_tool")

_EXPLICIT_COSINE, _EXPLICIT_MARGIN, _EXPLICIT_SCORE = 0.6, 0.5, 0.08
_MENTION_SCORE, _MENTION_WORDS = 0.5, 8
# The calibrated cosines with a usage centroid at which familiarity is 0 and 1.
_UNFAMILIAR, _FAMILIAR = 0.35, 0.9
_NON_LATIN_WEIGHT = 6.0
_MIN_CLAUSE_SCORE = 0.15
_HALF_TRUST_STEPS = 20
# Public logs show what other agents did next, so they weigh less against the request itself.
_MAX_TRUST, _MAX_TRUST_IN_PUBLIC_LOGS = 0.97, 0.5
_RANKER_EXPONENT = 0.3


@dataclass(frozen=True, slots=True)
class Scored:
    number: int
    score: float
    prior_share: float = 0.0
    """The share of the score that came from the classic rerank's transition prior."""

    def signals(self, shares: list[float]) -> dict[str, float]:
        signals = {n: s * (1 - self.prior_share) for n, s in zip(SIGNALS, shares, strict=True)}
        signals["transitions"] += self.prior_share
        return signals


class Fusion:
    """Scores one request. Each stage's scores are kept, so that `shares` can attribute them."""

    def __init__(self, model: Model, request: Request) -> None:
        self.model, self.request = model, request
        self.first_stage = FirstStage(model, request)
        self._named = model.tool_index.named(request.query)
        self._mentioned = [
            n for n in model.tool_index.mentioned(request.query) if n not in request.history
        ]
        self.candidates = self._with_replacements(
            self.first_stage.candidates(self._named + self._mentioned)
        )
        self.features = Features(self.first_stage, self.candidates)
        self._matrix = self.features.matrix(model.ranker.features)
        self._logits = model.ranker.logits(self._matrix)
        # Familiarity, from 0 to 1: how similar this request is to each tool's logged requests.
        similarity = self.features.values.get("usage.dense", np.float32(0))
        self._familiar = ((similarity - _UNFAMILIAR) / (_FAMILIAR - _UNFAMILIAR)).clip(0, 1)
        logits = self._only_raised_by_usage(self._logits) + self._non_latin_boost()
        # Rounded, since a matrix product may differ in its last digit between equal rows.
        self.ranked = sigmoid(logits.round(3))
        self.with_transitions = self._add_transitions(self.ranked)
        self.with_next_tool = self._add_next_tool(self.with_transitions)
        scores = self.with_next_tool.astype(np.float64)
        self._keep_explicit_request(scores)
        self._promote_clause_leaders(scores)
        self._demote_deprecated(scores)
        self._promote_names(scores)
        self.scores = scores

    def top(self, k: int) -> list[Scored]:
        """The best `k` tools. If the candidates run out, others follow in first-stage order."""
        order = np.argsort(-self.scores, kind="stable")[:k]
        numbers, scores = self.candidates[order], self.scores[order]
        tie_order = self.model.tool_index.tie_order
        if missing := min(k, len(tie_order)) - len(numbers):
            retrieved = self.first_stage.scores.astype(np.float64)
            retrieved[self.candidates] = -np.inf
            rest = best_first(retrieved, missing, tie_order)
            numbers = np.append(numbers, rest)
            scores = np.append(
                scores, scores[-1] * np.exp(retrieved[rest] - retrieved[rest[0]]) / 2
            )
        return list(map(Scored, numbers.tolist(), scores.tolist()))

    def confidence(self) -> float:
        """The chance that some tool of the catalog is needed."""
        if self._named:
            return 1.0
        least = _MENTION_SCORE if self._mentioned else float(self.ranked.max())
        return max(self.model.ranker.confidence(self._matrix, self._logits), least)

    def shares(self, numbers: list[int]) -> list[list[float]]:
        """For each of these tools, the share of its score that came from each of `SIGNALS`.

        A ranker signal is measured by ablation: how far the tool's logit falls when the signal's
        features take the weakest candidate's values, or their training means where those are lower.
        """
        ranker = self.model.ranker
        weakest = np.minimum(self._matrix[self._logits.argmin()], ranker.typical)
        falls = np.zeros((len(RANKER_SIGNALS), len(self.candidates)))
        for row, signal in enumerate(RANKER_SIGNALS):
            muted = [
                n.startswith(f"{signal}.") and n in self.features.values for n in ranker.features
            ]
            if any(muted):
                falls[row] = self._logits - ranker.logits(np.where(muted, weakest, self._matrix))
        falls = falls.clip(0)
        falls[0] += 1e-9
        gains = np.diff([self.ranked, self.with_transitions, self.with_next_tool], axis=0).clip(0)
        parts = np.vstack([falls / falls.sum(axis=0) * self.ranked, gains])
        shares = dict(zip(self.candidates.tolist(), (parts / parts.sum(axis=0)).T, strict=True))
        return [
            (shares[n] if n in shares else self._first_stage_shares(n)).tolist() for n in numbers
        ]

    def _first_stage_shares(self, number: int) -> Scores:
        first_stage, parts = self.first_stage, np.zeros(len(SIGNALS))
        parts[:2] = (
            max(first_stage.dense[number], 1e-9),
            first_stage.span * first_stage.text[number],
        )
        return np.asarray(parts / parts.sum())

    def _with_replacements(self, candidates: Numbers) -> Numbers:
        tool_index = self.model.tool_index
        deprecated = candidates[tool_index.traits[candidates, DEPRECATED]].tolist()
        self._replaced = {number: tool_index.replacement(number) for number in deprecated}
        current = [number for number in self._replaced.values() if number is not None]
        return (
            self.first_stage.candidates([*candidates.tolist(), *current]) if current else candidates
        )

    def _position(self, number: int) -> int:
        return int((self.candidates == number).argmax())

    def _only_raised_by_usage(self, logits: Vectors) -> Vectors:
        """Let usage features raise a logit, in proportion to familiarity, but not lower it.

        A tool with logs but no description can fall, if the request resembles some tool's logs.
        """
        values = self.features.values
        if "usage.known" not in values:
            return logits
        unlogged = self.model.ranker.logits(self._matrix * self.model.ranker.without_usage)
        gain, logs_only = logits - unlogged, values["usage.known"] & ~values["tool.described"]
        trust = np.where(gain > 0, self._familiar, logs_only * self._familiar.max())
        return np.asarray(unlogged + trust * gain)

    def _non_latin_boost(self) -> Vectors | float:
        """Extra logits for lexical matches in a script that the bundled encoder reads poorly."""
        if not is_mostly_non_latin(self.request.query):
            return 0.0
        matched, cosines = (self.features.values[f"lexical.{n}"] for n in ("matched", "text"))
        # Weighting by the cosine discounts a description stuffed with other tools' words.
        return np.asarray(
            _NON_LATIN_WEIGHT * matched.clip(max=0.6) * cosines / (cosines.max() + 1e-9)
        )

    def _add_transitions(self, scores: Vectors) -> Vectors:
        if not self.first_stage.successors:
            return scores
        counts = [self.first_stage.successors.get(number, 0) for number in self.candidates.tolist()]
        others = (np.array(counts) == 0) & (self.candidates != self.request.history[-1])
        return transitions.blend(scores, np.array(counts), self._familiar, scores[others])

    def _add_next_tool(self, scores: Vectors) -> Vectors:
        """Redistribute score among the tools that appear in the logs, by the next-tool model.

        Their total does not grow, and other tools keep their scores.
        """
        next_tool, first_stage = self.model.next_tool, self.first_stage
        if next_tool is None or first_stage.next_tool_logits is None:
            return scores
        rows = self.model.next_tool_rows.rows[self.candidates]
        covered = rows >= 0
        values = self.features.values
        logits = first_stage.next_tool_logits[rows] + _RANKER_EXPONENT * np.log(
            sigmoid(self._logits)
        )
        for name, weight in zip(SHARED_FEATURES, next_tool.shared_weights, strict=True):
            logits += weight * values.get(name, 0)
        chances, total = softmax(logits[covered]), float(scores[covered].sum())
        learned = chances * total if total <= 1 else 1 - (1 - chances) ** total
        most = _MAX_TRUST_IN_PUBLIC_LOGS if next_tool.continues_only else _MAX_TRUST
        trust = most * next_tool.steps / (next_tool.steps + _HALF_TRUST_STEPS)
        scores = scores.copy()
        scores[covered] += trust * (learned - scores[covered])
        return scores

    def _keep_explicit_request(self, scores: Scores) -> None:
        """Keep the ranker's top tool first if the query clearly asks for it, despite the logs."""
        leader, rival = self.ranked.argmax(), scores.argmax()
        if leader == rival or self.candidates[leader] in self.request.history[-1:]:
            return
        values = self.features.values
        asked = values["encoder.query"][leader]
        familiar = values["usage.dense"][rival] if "usage.dense" in values else 0
        # The logs are no evidence against a tool that never appears in them.
        unlogged = self.model.usage_rows.rows[self.candidates[leader]] < 0
        explicit = unlogged or asked > max(_EXPLICIT_COSINE, familiar + _EXPLICIT_MARGIN)
        if explicit and self.ranked[leader] > _EXPLICIT_SCORE:
            scores[leader] = _above(scores[rival], self.ranked[leader])

    def _promote_clause_leaders(self, scores: Scores) -> None:
        """Move each clause's best tool above all other tools, unless it is weak or was called."""
        chances = self.features.clause_chances
        if chances is None:
            return
        leaders = np.unique((np.sqrt(chances) * scores).argmax(axis=1))
        leaders = leaders[scores[leaders] >= _MIN_CLAUSE_SCORE]
        if self.request.history:
            leaders = leaders[~np.isin(self.candidates[leaders], self.request.history)]
        if len(leaders) > 1:
            runner_up = np.delete(scores, leaders).max(initial=0)
            behind = leaders[scores[leaders] <= runner_up]
            scores[behind] = _above(runner_up, scores[behind])

    def _demote_deprecated(self, scores: Scores) -> None:
        for deprecated, replacement in self._replaced.items():
            old = self._position(deprecated)
            if replacement is not None:
                new = self._position(replacement)
                scores[new] = max(scores[old], scores[new])
                scores[old] = min(scores[old], scores[new] / 2)
            elif self._current_copy_follows(old, scores):
                scores[old] = np.nextafter(scores[self._next_best(old, scores)], 0)

    def _current_copy_follows(self, position: int, scores: Scores) -> bool:
        """Whether the next best tool has the same server and description, and is current."""
        tool_index = self.model.tool_index
        numbers = self.candidates[[position, self._next_best(position, scores)]]
        old, new = (tool_index.tools[number] for number in numbers)
        alike = (old.server, old.description) == (new.server, new.description)
        return alike and bool(old.description) and not tool_index.traits[numbers[1], DEPRECATED]

    def _next_best(self, position: int, scores: Scores) -> int:
        """The position of the best other tool that scores no higher, or `position` if none."""
        lower = np.where(scores <= scores[position], scores, -2)
        lower[position] = -1
        return int(lower.argmax())

    def _promote_names(self, scores: Scores) -> None:
        """Move tools that the query names to the top."""
        if self._mentioned:
            positions = [self._position(number) for number in self._mentioned]
            # A name in a long query may be pasted text, so it need not beat a high-scoring tool.
            others = np.delete(scores, positions)
            if len(self.request.query.split()) > _MENTION_WORDS:
                others = others[others < _MENTION_SCORE]
            own = scores[positions]
            scores[positions] = np.maximum(own, _above(others.max(initial=_MENTION_SCORE), own))
        if self._named:
            scores.clip(max=0.999, out=scores)
            for rank, number in enumerate(self._named):
                scores[self._position(number)] = 1 - 0.0005 * rank / len(self._named)


def _above(score: float, own: Scores | float) -> Scores:
    """Values just above `score`, in the same order as `own`."""
    return np.asarray(score + (1 - score) * 1e-3 * (own + 1e-3))
