"""Features from what `fit` learned, each with the amount of evidence behind it."""

import math

import numpy as np

from agent_tool_router.encoding.vectors import softmax
from agent_tool_router.model.next_tool import SHARED_FEATURES
from agent_tool_router.ranking.features.table import Features

# Evidence past this many calls counts the same, as the ranker was trained on little more.
_MOST_CALLS, _MOST_STEPS = 100, 2000


def add_logs(features: Features) -> None:
    if len(features.model.usage_rows.numbers):
        _add_usage(features)
    if features.first_stage.successors:
        _add_transitions(features)
    _add_next_tool(features)


def _add_usage(features: Features) -> None:
    stage, values = features.first_stage, features.values
    rows = features.model.usage_rows.rows[features.numbers]
    known = rows >= 0
    dense = features.scale(features.model.usage.centroids.vectors(rows) @ stage.intent) * known
    familiar, text = dense.max(), stage.usage_text[rows] * known
    values["usage.known"] = known
    values["usage.count"] = np.log1p(np.minimum(features.model.usage.counts[rows], 30)) * known
    values["usage.dense"], values["usage.dense_gap"] = dense, (dense - familiar) * known
    values["usage.text"], values["usage.text_gap"] = text, (text - text.max()) * known
    values["usage.familiar"], values["usage.covered"] = familiar, known.mean()


def _add_transitions(features: Features) -> None:
    successors, values = features.first_stage.successors, features.values
    counts = np.array([successors.get(number, 0) for number in features.numbers.tolist()])
    total = sum(successors.values())
    values["transitions.chance"] = counts / (total + 1)
    values["transitions.count"] = np.log1p(np.minimum(counts, _MOST_CALLS))
    values["transitions.total"] = math.log1p(min(total, _MOST_CALLS))
    values["transitions.peak"] = counts.max() / (total + 1)


def _add_next_tool(features: Features) -> None:
    next_tool, values = features.model.next_tool, features.values
    own_logits = features.first_stage.next_tool_logits
    if next_tool is None or own_logits is None:
        return
    rows = features.model.next_tool_rows.rows[features.numbers]
    known, logits = rows >= 0, own_logits[rows]
    for name, weight in zip(SHARED_FEATURES, next_tool.shared_weights, strict=True):
        logits += weight * values.get(name, 0)
    chances = softmax(np.where(known, logits, -np.inf))
    values["next_tool.known"], values["next_tool.chance"] = known, chances
    values["next_tool.log_chance"] = np.log1p(chances * 1000)
    values["next_tool.peak"] = chances.max()
    values["next_tool.steps"] = math.log1p(min(next_tool.steps, _MOST_STEPS))
    steps_per_tool = next_tool.steps / len(next_tool.names)
    values["next_tool.density"] = math.log1p(min(steps_per_tool, _MOST_CALLS))
    values["next_tool.public"] = next_tool.continues_only
