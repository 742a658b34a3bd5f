"""The ranker's network. Training runs this same code on torch, with a leading batch axis.

It scores each candidate alone, and then again knowing how the candidates related to it scored. So a
look-up rises with the tool that needs its id, and the second of two twins falls.
"""

from collections.abc import Mapping
from typing import Any

from agent_tool_router.encoding.vectors import product

RELATIONS = ("server", "twin", "name", "rival", "requires", "follows")
"""Row `i`, column `j` says how far tool `i` is on the server of `j`, does the same job, has words
of its name, answers the same clause, requires an id that `j` names, or is called after it."""

HINT_RELATIONS = ("server", "twin", "needs", "together")
"""The last two say how far hints have tool `i` as a need of `j`, and in the tasks that call `j`."""


def neighbour_features(relations: int) -> int:
    return 3 * relations + 3


def member_logits(
    layers: Mapping[str, Any],
    features: Any,
    relations: Any,
    present: Any,
    xp: Any,
    adjusts: bool = False,
) -> tuple[Any, Any]:
    """Each ensemble member's first and final logits, with shape (member, candidate).

    `xp` is numpy or torch. `present` is 0 for a row that only pads a batch, and otherwise 1.
    A network that `adjusts` adds to a logit, which is its last feature, where its first is 1.
    """

    def layer(name: str, values: Any) -> Any:
        return values @ layers[f"{name}.weight"] + layers[f"{name}.bias"]

    members, width, _ = layers["hidden.weight"].shape
    multiply = product if features.ndim == 2 else xp.matmul
    inputs = _relu(multiply(features, layers["input.weight"]) + layers["input.bias"])
    hidden = _relu(
        layer("hidden", inputs.reshape(*inputs.shape[:-1], members, width).swapaxes(-2, -3))
    )
    start, gate = (features[..., None, :, -1], features[..., None, :, 0]) if adjusts else (0, 1)
    first = start + gate * layer("first", hidden)[..., 0]
    neighbours = _neighbours(first.mean(-2), relations, present, xp)[..., None, :, :]
    joined = _relu(layer("joined", hidden) + neighbours @ layers["neighbours.weight"])
    return first, first + gate * layer("final", joined)[..., 0]


def _neighbours(logits: Any, relations: Any, present: Any, xp: Any) -> Any:
    """For each candidate, the summed chances of the candidates that are related to it."""
    chances = (0.5 + 0.5 * xp.tanh(logits / 2)) * present
    column, row = chances[..., None, :, None], chances[..., None, None, :]
    higher = 0.5 + 0.5 * xp.tanh(2 * (logits[..., None, :] - logits[..., :, None]))
    summaries = [
        chances / (xp.amax(chances, -1)[..., None] + 0.01),
        (higher @ column[..., 0, :, :])[..., 0],
    ]
    summaries.append(chances.sum(-1)[..., None] - chances)
    sums = [
        (relations @ column)[..., 0],
        (row @ relations)[..., 0, :],
        ((relations * higher[..., None, :, :]) @ column)[..., 0],
        xp.stack(summaries, -2),
    ]
    return xp.log1p(8 * xp.concatenate(sums, -2)).swapaxes(-1, -2)


def _relu(values: Any) -> Any:
    return values * (values > 0)
