"""Fast top-k selection with deterministic ties."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.intp]
_GROUP = 32


def best_first(scores: NDArray[Any], count: int, tie_order: Numbers) -> Numbers:
    """The positions of the `count` highest scores, best first. `tie_order` breaks ties."""
    positions: Numbers = (scores >= _cutoff(scores, count)).nonzero()[0]
    return positions[np.lexsort((tie_order[positions], -scores[positions]))[:count]]


def alphabetical_order(names: Sequence[str]) -> Numbers:
    """Each name's position among the sorted names: a `tie_order`."""
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))


def _cutoff(scores: NDArray[Any], count: int) -> Any:
    """A cutoff that at least `count` scores reach. Group maxima give one without a full sort."""
    if count >= len(scores):
        return -np.inf
    groups = len(scores) // _GROUP
    if groups > 4 * count:
        scores = scores[: groups * _GROUP].reshape(_GROUP, groups).max(axis=0)
    return np.sort(scores)[-count]
