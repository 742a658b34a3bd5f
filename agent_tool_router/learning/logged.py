"""Tell whether a model was fitted on a request. It keeps no text, so embeddings must tell."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors, unit
from agent_tool_router.model.context import context_vector, recent
from agent_tool_router.model.model import Model
from agent_tool_router.text.passages import passage

_CHUNK = 128
_SAME = 0.99
"""The cosine of two embeddings of one text, allowing for rounding and for their batches."""


def in_replay(model: Model, requests: Sequence[tuple[str, Sequence[str]]]) -> list[bool]:
    """For each query and its context, whether the replay buffer has a step with both."""
    if (replay := model.replay) is None or not requests:
        return [False] * len(requests)
    texts = list({passage(t): None for query, said in requests for t in (query, *recent(said))})
    vectors = dict(zip(texts, model.encoder.encode(texts), strict=True))
    queries = unit(replay.queries.astype(np.float32))

    def embed(text: str) -> Vectors:
        return np.asarray(vectors[passage(text)])

    def is_known(same_query: NDArray[np.bool_], context: tuple[str, ...]) -> bool:
        contexts = replay.contexts[same_query].astype(np.float32)
        if not context:
            return not contexts.any(axis=1).all()
        return bool((unit(contexts) @ context_vector(context, embed) >= _SAME).any())

    known: list[bool] = []
    for start in range(0, len(requests), _CHUNK):
        chunk = requests[start : start + _CHUNK]
        same = np.array([embed(query) for query, _ in chunk]) @ queries.T >= _SAME
        known += map(is_known, same, (recent(context) for _, context in chunk))
    return known
