"""Which cases a router has already been told the answer to, by its hints or by its logs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors, unit
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.hints import read_hints
from agent_tool_router.hints.hints import example_key
from agent_tool_router.model.context import context_vector, recent
from agent_tool_router.router import Router
from agent_tool_router.text.passages import passage

_CHUNK = 128
_SAME = 0.99
"""The cosine of two embeddings of one text, allowing for rounding and for their batches."""


def in_hints(router: Router, cases: Sequence[Case]) -> list[bool]:
    """Whether each case's query is an example or a task of the router's hints."""
    hints = read_hints(router.hints)
    texts = (*(text for _, text in hints.examples), *(task.query for task in hints.tasks))
    keys = set(map(example_key, texts))
    return [example_key(case.query) in keys for case in cases]


def fitted_tasks(router: Router, cases: Sequence[Case]) -> set[str | None]:
    """The tasks of which the router was fitted on some request.

    A model keeps no text, so a request is known by the embeddings of its query and its context.
    """
    if (replay := router._model.replay) is None or not cases:
        return set()
    texts = list({passage(t): None for case in cases for t in (case.query, *recent(case.context))})
    vectors = dict(zip(texts, router.encoder.encode(texts), strict=True))
    queries = unit(replay.queries.astype(np.float32))

    def embed(text: str) -> Vectors:
        return np.asarray(vectors[passage(text)])

    def is_known(same_query: NDArray[np.bool_], context: tuple[str, ...]) -> bool:
        contexts = replay.contexts[same_query].astype(np.float32)
        if not context:
            return not contexts.any(axis=1).all()
        return bool((unit(contexts) @ context_vector(context, embed) >= _SAME).any())

    tasks = set()
    for start in range(0, len(cases), _CHUNK):
        chunk = cases[start : start + _CHUNK]
        same = np.array([embed(case.query) for case in chunk]) @ queries.T >= _SAME
        pairs = zip(chunk, same, strict=True)
        tasks |= {case.task for case, rows in pairs if is_known(rows, recent(case.context))}
    return tasks
