"""Routing with no logs: accuracy, ablations, other languages, and no-tool detection."""

from collections.abc import Sequence
from typing import Any
from unittest import mock

import numpy as np
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

from agent_tool_router import Router
from agent_tool_router.evaluation.baselines import baselines
from agent_tool_router.evaluation.cases import Case
from benchmarks.classic import MINILM, MPNET, Classic, by_classic
from benchmarks.record import save_result
from benchmarks.suites import Suite, mcp_test, suites_for_test, untrained
from benchmarks.systems import Rankings, each, routed, scored
from training.corpora.requests import pooled_tools, requests
from training.corpora.servers import well_known_tools

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# mpnet is skipped on larger catalogs: ToolBench alone would take longer than all other suites.
_MOST_FOR_MPNET = 5000
_OTHER_ENCODERS = {
    "untuned MiniLM": (MINILM, ("MCP", "Held-out", "BFCL")),
    "multilingual MiniLM": (MULTILINGUAL, ("MCP", "Held-out servers, foreign")),
}


def measure(suite: Suite) -> dict[str, Any]:
    router, classic, cases = Router.from_tools(suite.tools), Classic(suite.tools), suite.cases
    systems: dict[str, Rankings] = {"ours": routed(router, cases)}
    with mock.patch("agent_tool_router.ranking.text_match.clause_spans", lambda text: ()):
        systems["no clauses"] = routed(router, cases)
    if any(case.context for case in cases):
        systems["no context"] = routed(router, cases, context=False)
        systems["classic, messages joined"] = by_classic(classic, cases, joined=True)
    if any(case.history for case in cases):
        systems["no history"] = routed(router, cases, history=False)
    systems |= {name: each(method, cases) for name, method in baselines(router).items()}
    systems["classic"] = by_classic(classic, cases)
    if len(suite.tools) <= _MOST_FOR_MPNET:
        systems["mpnet"] = by_classic(Classic(suite.tools, MPNET), cases, dense=1)
    for name, (encoder, prefixes) in _OTHER_ENCODERS.items():
        if suite.name.startswith(prefixes):
            systems[name] = routed(Router.from_tools(suite.tools, encoder=encoder), cases)
    return {"tools": len(suite.tools), "seen": suite.seen, **scored(systems, cases)}


def no_tool_detection(router: Router, cases: Sequence[Case]) -> dict[str, Any]:
    """How well `confidence` detects that no tool is needed, and the scores' calibration error."""
    cases = [case for case in cases if case.gold or case.kind == "none"]
    rankings = [router.rank(c.query, 5, c.history, context=c.context) for c in cases]
    needs_tool = np.array([bool(case.gold) for case in cases])
    refused = np.array([ranking.no_tool_fits for ranking in rankings])
    scores, right = np.array(
        [
            (match.score, any(match.name in need for need in case.gold))
            for case, ranking in zip(cases, rankings, strict=True)
            for match in ranking
        ]
    ).T
    return {
        "need a tool": int(needs_tool.sum()),
        "need none": int((~needs_tool).sum()),
        "auc": float(roc_auc_score(needs_tool, [ranking.confidence for ranking in rankings])),
        "none told": float(refused[~needs_tool].mean()),
        "wrongly refused": float(refused[needs_tool].mean()),
        "calibration error": float(
            np.abs(np.bincount((scores * 10).astype(int), scores - right)).sum() / len(scores)
        ),
    }


def main() -> None:
    suites = {suite.name: measure(suite) for suite in tqdm(suites_for_test(), "No logs")}
    own = untrained(requests("test"))
    no_tool = {
        "MCP": no_tool_detection(Router.from_tools(well_known_tools()), mcp_test()),
        "Held-out servers": no_tool_detection(Router.from_tools(pooled_tools(own)), own),
    }
    save_result("unseen", {"suites": suites, "no tool": no_tool})


if __name__ == "__main__":
    main()
