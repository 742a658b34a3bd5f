"""The classic formula, as published, on sentence-transformers and scikit-learn."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.encoding.cache import cached_embeddings
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.metrics import DEPTH
from agent_tool_router.tools import Tool
from benchmarks.systems import Rankings

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
Scores = NDArray[Any]


@functools.cache
def load(model: str) -> SentenceTransformer:
    return SentenceTransformer(model, device="cpu")


def embed(model: str, texts: Sequence[str]) -> Scores:
    """Cached on disk, so that a second run of the suites takes minutes."""
    return cached_embeddings(
        model,
        texts,
        lambda new: np.asarray(load(model).encode(list(new), normalize_embeddings=True)),
    )


def classic_text(tool: Tool) -> str:
    name = re.sub(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])", " ", tool.name).lower()
    return f"{tool.description} {name}".strip()


def best(scores: Scores, k: int) -> NDArray[np.intp]:
    top = np.argpartition(-scores, min(k, len(scores)) - 1)[:k]
    return top[np.argsort(-scores[top], kind="stable")]


class Classic:
    """Half TF-IDF cosine and half encoder cosine, with the Markov rerank."""

    def __init__(self, tools: Sequence[Tool], model: str = MINILM) -> None:
        self.names = [tool.name for tool in tools]
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.model = model
        texts = [classic_text(tool) for tool in tools]
        self.vectorizer = TfidfVectorizer(
            ngram_range=(1, 2), sublinear_tf=True, max_features=50_000
        )
        self.sparse = self.vectorizer.fit_transform(texts).T.tocsr()
        self.dense = embed(model, texts)
        self.successors: dict[str, Counter[int]] = defaultdict(Counter)

    def fit_transitions(self, traces: Iterable[Trace]) -> None:
        for step in (step for trace in traces for step in trace.steps() if step.history):
            self.successors[step.history[-1]].update(self.numbers[name] for name in step.tools)

    def fit_centroids(self, traces: Sequence[Trace]) -> None:
        """Represent each tool by the centroid of its logged requests, not by its description."""
        queries = [trace.query for trace in traces]
        used = np.zeros((len(self.names), len(traces)), np.float32)
        for column, trace in enumerate(traces):
            used[[self.numbers[name] for name in trace.tools], column] = 1
        self.sparse = _unit(used @ self.vectorizer.fit_transform(queries)).T
        self.dense = _unit(used @ embed(self.model, queries))

    def halves(self, query: str, vector: Scores) -> tuple[Scores, Scores]:
        """The TF-IDF and the encoder cosines."""
        lexical = self.vectorizer.transform([query]) @ self.sparse
        lexical = lexical if isinstance(lexical, np.ndarray) else lexical.toarray()
        return lexical[0], self.dense @ vector

    def rerank(self, scores: Scores, history: Sequence[str], alpha: float, k: int) -> list[str]:
        if not history:
            return [self.names[number] for number in best(scores, k)]
        top = best(scores, 200)
        counts = self.successors.get(history[-1], Counter())
        prior = np.array([counts[number] + 1 for number in top]) / (counts.total() + len(scores))
        final = alpha * _min_max(scores[top]) + (1 - alpha) * _min_max(prior)
        return [self.names[number] for number in top[np.argsort(-final, kind="stable")[:k]]]

    def route(self, query: str, k: int = 3, history: Sequence[str] = ()) -> list[str]:
        vector = np.asarray(load(self.model).encode(query, normalize_embeddings=True))
        lexical, dense = self.halves(query, vector)
        return self.rerank((lexical + dense) / 2, history, 0.1, k)


def by_classic(
    classic: Classic,
    cases: Sequence[Case],
    alpha: float = 1,
    joined: bool = False,
    dense: float = 0.5,
) -> Rankings:
    """Rank each case. `joined` prepends the context to the query; `dense` weighs the encoder."""
    queries = [" ".join((*case.context, case.query)) if joined else case.query for case in cases]
    rankings = []
    for case, query, vector in zip(cases, queries, embed(classic.model, queries), strict=True):
        lexical, cosines = classic.halves(query, vector)
        scores = (1 - dense) * lexical + dense * cosines
        rankings.append(classic.rerank(scores, case.history, alpha, DEPTH))
    return rankings


def _min_max(values: Scores) -> Scores:
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def _unit(rows: Scores) -> Scores:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9))
