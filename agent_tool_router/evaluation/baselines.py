"""Baselines to compare a router with. They use only the query, and do not learn from logs."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.index.top_k import alphabetical_order, best_first
from agent_tool_router.router import Router
from agent_tool_router.text.words import name_text

Method = Callable[[Case, int], list[str]]
"""Takes a case and k, and returns the names of the k best tools, best first."""


def routed(router: Router, **options: Any) -> Method:
    """The router itself, with the case's context, history and state."""
    return lambda case, k: router.route(
        case.query, k, case.history, context=case.context, state=case.state, **options
    )


def bm25(router: Router) -> Method:
    """BM25 over the words of each tool's name and its description, less English stop words."""
    import bm25s

    def tokenize(texts: list[str]) -> Any:
        return bm25s.tokenize(texts, stopwords="en", return_ids=False, show_progress=False)

    documents = tokenize([f"{name_text(t.name)} {t.description}" for t in router.tools])
    index = bm25s.BM25()
    # bm25s fails on a corpus or a query that has no words.
    if has_words := any(documents):
        index.index(documents, show_progress=False)

    def scores(query: str) -> NDArray[Any]:
        terms = tokenize([query])[0]
        return index.get_scores(terms) if has_words and terms else np.zeros(len(documents))

    return _by_scores(router, scores)


def tfidf_alone(router: Router) -> Method:
    """The router's lexical half."""
    return _by_scores(router, lambda query: router.signal_scores(query, "lexical"))


def encoder_alone(router: Router) -> Method:
    """The router's dense half."""
    return _by_scores(router, lambda query: router.signal_scores(query, "encoder"))


def baselines(router: Router) -> dict[str, Method]:
    """All three, over this router's catalog."""
    return {
        "BM25": bm25(router),
        "TF-IDF alone": tfidf_alone(router),
        "encoder alone": encoder_alone(router),
    }


def _by_scores(router: Router, score: Callable[[str], NDArray[Any]]) -> Method:
    """As in the router, a blank query gets nothing and ties go by name."""
    tie_order = alphabetical_order([tool.name for tool in router.tools])

    def rank(case: Case, k: int) -> list[str]:
        if not (k and router.tools and case.query.strip()):
            return []
        positions = best_first(score(case.query), k, tie_order)
        return [router.tools[position].name for position in positions]

    return rank
