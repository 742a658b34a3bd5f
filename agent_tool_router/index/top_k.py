"""The highest of many scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.intp]
_GROUP = 32


def best_first(scores: NDArray[Any], count: int, tie_order: Numbers) -> Numbers:
    """The places of the `count` highest scores, from the highest down."""
    positions: Numbers = (scores >= _floor(scores, count)).nonzero()[0]
    return positions[np.lexsort((tie_order[positions], -scores[positions]))[:count]]


def alphabetical_order(names: Sequence[str]) -> Numbers:
    """Each name's position among the sorted names: a `tie_order`."""
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


def _floor(scores: NDArray[Any], count: int) -> Any:
    """A score that at least `count` reach, and few more. The peaks of groups give one quickly."""
    if count >= len(scores):
        return -np.inf
    groups = len(scores) // _GROUP
    if groups > 4 * count:
        scores = scores[: groups * _GROUP].reshape(_GROUP, groups).max(axis=0)
    return np.sort(scores)[-count]
