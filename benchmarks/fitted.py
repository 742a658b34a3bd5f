"""What `fit` gains on the requests that logs cover, and what it costs those that they do not."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from agent_tool_router import Router, Trace
from agent_tool_router.evaluation.cases import Case, position, step_cases
from agent_tool_router.evaluation.metrics import top
from benchmarks.classic import Classic, by_classic
from benchmarks.record import save_result
from benchmarks.suites import held_out_servers
from benchmarks.systems import Rankings, routed, scored
from training.corpora import bfcl, dialogues, single_turn
from training.corpora.corpus import Corpus
from training.corpora.requests import as_trace

CORPORA = {
    "tau": dialogues.tau,
    "BFCL multi-turn": bfcl.bfcl_multi_turn,
    "SGD": dialogues.sgd,
    "UltraTool": single_turn.ultratool,
    "ToolE": single_turn.toole,
}
_CURVE = (10, 100, 1000)


def asked(traces: Sequence[Trace]) -> list[Case]:
    """The cases to score: steps with history or, if the corpus has none, one-tool requests."""
    cases = step_cases(traces)
    return [case for case in cases if case.history] or [c for c in cases if len(c.gold) == 1]


def mean_top(rankings: Rankings, cases: Sequence[Case], k: int) -> float:
    return float(np.mean([top(r, case.gold, k) for r, case in zip(rankings, cases, strict=True)]))


def classic_rankings(corpus: Corpus, cases: Sequence[Case], joined: bool = False) -> Rankings:
    """The classic baseline: its rerank, tuned on dev, or centroids if there is no history."""
    classic = Classic(corpus.tools)
    if not cases[0].history:
        classic.fit_centroids(corpus.train + corpus.dev)
        return by_classic(classic, cases)
    classic.fit_transitions(corpus.train)
    dev = asked(corpus.dev)
    alpha = max(
        np.arange(0, 1, 0.1), key=lambda a: mean_top(by_classic(classic, dev, a, joined), dev, 1)
    )
    classic.fit_transitions(corpus.dev)
    return by_classic(classic, cases, alpha, joined)


def gains(corpus: Corpus) -> dict[str, Any]:
    logs = sorted(
        corpus.train + corpus.dev, key=lambda trace: position(f"curve {trace.conversation}")
    )
    router, cases = Router.from_tools(corpus.tools), asked(corpus.test)
    sizes = [0, *(size for size in _CURVE if size < len(logs)), len(logs)]
    runs = [routed(router.fit(logs[:size]), cases) for size in sizes]
    systems = {"ours": runs[-1], "unfitted": runs[0], "classic": classic_rankings(corpus, cases)}
    if any(case.context for case in cases):
        systems["classic, messages joined"] = classic_rankings(corpus, cases, joined=True)
    curve = [
        [size, mean_top(run, cases, 1), mean_top(run, cases, 3)]
        for size, run in zip(sizes, runs, strict=True)
    ]
    return {"traces": len(logs), "curve": curve, **scored(systems, cases)}


def costs(part: str = "test") -> dict[str, Any]:
    """Accuracy on tools absent from the logs. Half the requests supply logs; half are scored."""
    suite = held_out_servers(part)[0]
    router = Router.from_tools(suite.tools)
    plain = [case for case in suite.cases if len(case.gold) == 1 and not case.context]
    source = [as_trace(case) for case in plain if position(f"cost {case.task}") < 0.5]
    rest = [case for case in plain if position(f"cost {case.task}") >= 0.5]
    busiest = [name for name, _ in Counter(t.tools[0] for t in source).most_common(3)]
    routine = Trace("do the usual", ((busiest[0],), (busiest[1],)))
    logs = {
        "ten traces": (source[:: len(source) // 10][:10], ()),
        "three tools": ([t for t in source if t.tools[0] in busiest] * 50, ()),
        "half the tools": ([t for t in source if position(t.tools[0]) < 0.5], ()),
        "one repeated trace, after its first call": ([routine] * 2000, tuple(busiest[:1])),
    }
    results = {}
    for name, (traces, history) in logs.items():
        covered = {tool for trace in traces for tool in trace.tools}
        cases = [
            dataclasses.replace(c, history=history) for c in rest if covered.isdisjoint(c.gold[0])
        ]
        systems = {"unfitted": routed(router, cases), "ours": routed(router.fit(traces), cases)}
        results[name] = scored(systems, cases)
    return results


def main() -> None:
    measured = {name: gains(load()) for name, load in tqdm(CORPORA.items(), "Fitting")}
    save_result("fitted", {"gains": measured, "costs": costs()})


if __name__ == "__main__":
    main()
