"""The bundled model against its whole catalog: the tool for a request, and the next tool."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from agent_tool_router import Router
from agent_tool_router.evaluation.baselines import baselines
from agent_tool_router.evaluation.cases import Case, request_cases, step_cases
from agent_tool_router.evaluation.metrics import DEPTH
from benchmarks.classic import Classic, by_classic
from benchmarks.record import save_result
from benchmarks.suites import mcp_test
from benchmarks.systems import Rankings, each, routed, scored
from training.bundle import CORPORA, SEQUENCES, bundled_tools, bundled_traces, training_traces


def with_overall(cases: dict[str, Sequence[Case]], runs: dict[str, dict[str, Rankings]]) -> Any:
    pooled: dict[str, Rankings] = defaultdict(list)
    for systems in runs.values():
        for name, rankings in systems.items():
            pooled[name] += rankings
    overall = scored(pooled, [case for corpus in runs for case in cases[corpus]])
    return {corpus: scored(runs[corpus], cases[corpus]) for corpus in runs} | {"overall": overall}


def main() -> None:
    tools, router = bundled_tools(), Router.from_pretrained()
    # The bundled tools have no descriptions, which BM25 needs.
    unfitted, classic = Router.from_tools(tools), Classic(tools)
    simple = baselines(unfitted)
    classic.fit_transitions(trace for traces in training_traces().values() for trace in traces)
    tests = {name: bundled_traces(name, loaders[0]().test) for name, loaders in CORPORA.items()}

    requests: dict[str, Sequence[Case]] = {
        name: [Case(c.query, c.gold, task=c.task) for c in request_cases(traces) if not c.history]
        for name, traces in tests.items()
        if name != "tau"  # Its messages say little without the conversation.
    }
    requests["mcp"] = [case for case in mcp_test() if case.kind in ("plain", "multi")]
    by_request = {
        name: {
            "ours": routed(router, cases),
            "no centroids": routed(unfitted, cases),
            "classic": by_classic(classic, cases),
            **{system: each(method, cases) for system, method in simple.items()},
        }
        for name, cases in tqdm(requests.items(), "Bundled catalog")
    }

    steps: dict[str, Sequence[Case]] = {
        name: [case for case in step_cases(tests[name]) if case.history] for name in SEQUENCES
    }
    by_step = {
        name: {
            "ours": routed(router, cases),
            "no history": routed(router, cases, history=False),
            "markov_alpha=0.1": [
                router.route(c.query, DEPTH, c.history, context=c.context, markov_alpha=0.1)
                for c in cases
            ],
            "classic": by_classic(classic, cases, alpha=0.1),
            "classic, no history": by_classic(classic, cases),
        }
        for name, cases in tqdm(steps.items(), "Next tool")
    }
    results = {"requests": with_overall(requests, by_request), "next": with_overall(steps, by_step)}
    save_result("bundled", {"tools": len(tools), **results})


if __name__ == "__main__":
    main()
