"""The published Markov rerank, which `markov_alpha` asks for."""

from collections.abc import Mapping

import numpy as np

from agent_tool_router.ranking.constraints import Scores
from agent_tool_router.ranking.scoring import Scored, Scoring


def classic_top(
    scoring: Scoring, successors: Mapping[int, float], k: int, alpha: float, depth: int
) -> list[Scored]:
    """Rerank the top `depth` tools and the last tool's successors by score and transition count.

    `scoring` must be built without history. The published prior's add-one smoothing is left out,
    because min-max scaling cancels it.
    """
    if alpha == 1:
        return scoring.top(k)
    retrieved = {item.number: item.score for item in scoring.top(max(k, depth))}
    numbers = list(dict.fromkeys([*list(retrieved)[:depth], *sorted(successors)]))
    text = alpha * _min_max(np.array([retrieved.get(number, 0.0) for number in numbers]))
    prior = (1 - alpha) * _min_max(np.array([successors.get(number, 0.0) for number in numbers]))
    scores = text + prior
    reranked = {
        numbers[at]: Scored(numbers[at], float(scores[at]), float(prior[at] / (scores[at] or 1)))
        for at in np.argsort(-scores, kind="stable")
    }
    rest = (Scored(number, 0.0) for number in retrieved if number not in reranked)
    return [*reranked.values(), *rest][:k]


def _min_max(values: Scores) -> Scores:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))
