"""Relations between candidates, by which one tool's score bears on another's."""

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, product, sigmoid, unit
from agent_tool_router.index.signatures import REQUIRED_IDS
from agent_tool_router.model.network import RELATIONS
from agent_tool_router.ranking.features.table import Features

# Keys are folded into a small table. A collision only adds a little noise.
_BUCKETS = 1021


def add_relations(features: Features) -> None:
    vectors, same_server = features.vectors, features.same_server
    count = len(vectors)
    names, required = _buckets(features.names), _buckets(features.signatures[:, REQUIRED_IDS].T)
    holders = np.zeros((_BUCKETS + 1, count), np.float32)
    holders[names, np.arange(count)] = 1
    holders[0] = 0
    sharing = holders[names]
    # A word that most candidates' names have, such as "get", says little.
    rarity = (names > 0) / np.sqrt(sharing.sum(axis=2) + 1, dtype=np.float32)
    rarity /= rarity.sum(axis=0) + 1e-9
    related = {
        "server": same_server,
        "twin": np.minimum(np.maximum(features.scale(product(vectors, vectors.T)), 0) / 1.6, 1)
        ** 3,
        "name": np.einsum("ki,kij->ij", rarity, sharing),
        "rival": _rivals(features.clause_chances),
        "requires": holders[required].max(axis=0) * same_server,
    }
    if features.order is not None:
        related["follows"] = sigmoid(features.order - 2) * same_server
    features.relations = np.zeros((len(RELATIONS), count, count), np.float32)
    for name, relation in related.items():
        features.relations[RELATIONS.index(name)] = relation
    features.relations.reshape(len(RELATIONS), -1)[:, :: count + 1] = 0


def _buckets(keys: np.ndarray) -> np.ndarray:
    return np.asarray((keys % _BUCKETS + 1) * (keys > 0))


def _rivals(clause_chances: Vectors | None) -> Vectors | float:
    """How far two tools answer the same clause. With one clause, all do."""
    if clause_chances is None:
        return 1.0
    clauses = unit(clause_chances.T)
    return clauses @ clauses.T
