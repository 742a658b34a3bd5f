"""Replay recorded conversations through the selector, their tools mixed into the MCP catalog.

With `--dev` it uses the dev splits and only prints. That is for choosing the thresholds in
`agent_tool_router.selector.rules`: `--dev STEP_GAIN=0.2 STEP_GAIN=0.3,OFFER_SCORE=0` tries two more
settings in the same run.
"""

import argparse
import contextlib
import dataclasses
import functools
import itertools
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import numpy as np

from agent_tool_router import Router, Selector, Tool, Trace
from agent_tool_router.conversations import Conversation, read_conversation
from agent_tool_router.evaluation.baselines import bm25
from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.evaluation.metrics import estimate
from agent_tool_router.ranking.matches import Ranking
from agent_tool_router.selector import SEARCH_TOOL, rules, with_search_tool
from agent_tool_router.tools import estimate_tokens
from benchmarks.record import save_result
from benchmarks.suites import mcp_test, well_known_dev
from training.corpora import bfcl, dialogues
from training.corpora.servers import well_known_tools

Message = dict[str, Any]
System = Callable[[list[Message]], list[str]]
"""From the messages so far to the names of the tools on offer."""

TIMED_STEPS = 500


@dataclass
class Run:
    """A conversation in OpenAI Chat form. Tools are selected before each assistant message."""

    task: str
    messages: list[Message] = field(default_factory=list)
    needs: dict[int, Sequence[Sequence[str]]] = field(default_factory=dict)
    """Maps a scored message's index to the acceptable tools for each of its calls."""

    def say(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})

    def reply(self, needs: Sequence[Sequence[str]] = (), scored: bool = True) -> None:
        at = len(self.messages)
        calls = [{"id": f"{at}-{n}", "function": {"name": need[0]}} for n, need in enumerate(needs)]
        self.messages.append({"role": "assistant", "tool_calls": calls})
        self.messages += [{"role": "tool", "tool_call_id": c["id"], "content": "ok"} for c in calls]
        if scored:
            self.needs[at] = needs

    @functools.cached_property
    def steps(self) -> list[tuple[int, list[Message], Conversation]]:
        asked = (at for at, said in enumerate(self.messages) if said["role"] == "assistant")
        steps = ((at, self.messages[:at], read_conversation(self.messages[:at])) for at in asked)
        return [step for step in steps if step[2].query]


@dataclass(frozen=True)
class Workload:
    name: str
    runs: list[Run]
    own_tools: Sequence[Tool] = ()
    logs: Sequence[Trace] = ()


def tau_runs(traces: Sequence[Trace]) -> Iterator[Run]:
    """The recorded runs of these traces' tasks, failed calls included."""
    tasks = {trace.task for trace in traces}
    for task, messages in dialogues.tau_runs():
        if task in tasks:
            needs = {
                at: [[call.get("function", call)["name"]] for call in said.get("tool_calls") or ()]
                for at, said in enumerate(messages)
            }
            yield Run(task, messages, dict(needs))


def trace_runs(traces: Sequence[Trace]) -> Iterator[Run]:
    for task, turns in itertools.groupby(traces, lambda trace: trace.conversation):
        run, said = Run(task), 0
        for trace in turns:
            for text in trace.context[said:]:
                run.say(text)
                run.reply()
            run.say(trace.query)
            for group in trace.calls:
                run.reply([[name] for name in group])
            run.reply()
            said = len(trace.context) + 1
        yield run


def case_run(case: Case) -> Run:
    """One step per need. The history's calls follow the last context message, or else the query."""
    run = Run(case.task or case.query)
    earlier = case.context or [case.query] * bool(case.history)
    for number, text in enumerate(earlier, 1):
        run.say(text)
        for name in case.history if number == len(earlier) else ():
            run.reply([[name]], scored=False)
        if case.context:
            run.reply(scored=False)
    if case.context or not case.history:
        run.say(case.query)
    for need in case.gold:
        run.reply([need])
    run.reply()
    return run


def workloads(dev: bool) -> Iterator[Workload]:
    for name, corpus, runs_of in (
        ("tau", dialogues.tau(), tau_runs),
        ("BFCL multi-turn", bfcl.bfcl_multi_turn(), trace_runs),
    ):
        logs = corpus.train if dev else corpus.train + corpus.dev
        yield Workload(name, list(runs_of(corpus.dev if dev else corpus.test)), corpus.tools, logs)
    cases = [case for suite in well_known_dev() for case in suite.cases] if dev else mcp_test()
    yield Workload("MCP requests", [case_run(case) for case in cases if case.gold])


def definitions(tools: Iterable[Tool]) -> list[Message]:
    """The tools in Chat Completions form, with the search tool added."""
    return with_search_tool(
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in tools
    )


def systems(
    tools: Sequence[Tool], logs: Sequence[Trace], variants: Sequence[str]
) -> Iterator[tuple[str, System]]:
    """The systems to compare. Use each before taking the next, which undoes its patches."""
    sent, router = definitions(tools), Router.from_tools(tools)
    lexical, count = bm25(router), Selector().max_tools

    def selected(selector: Selector) -> System:
        return lambda messages: [t["function"]["name"] for t in selector.select(messages, sent)]

    yield "all tools", lambda _: [tool.name for tool in tools]
    yield "BM25", lambda messages: lexical(Case(read_conversation(messages).query, ()), count)
    fitted = {"selector, fitted": router.fit(logs)} if logs else {}
    for name, base in {"selector": None, **fitted}.items():
        with rankings_shared():
            yield name, selected(Selector(base))
            if base is None:
                yield f"{name}, max_tools={2 * count}", selected(Selector(max_tools=2 * count))
            for variant in variants:
                settings = (setting.split("=") for setting in variant.split(","))
                thresholds: dict[str, Any] = {key: json.loads(value) for key, value in settings}
                with mock.patch.multiple(rules, **thresholds):
                    yield f"{name}, {variant}", selected(Selector(base))


def rankings_shared() -> contextlib.AbstractContextManager[Any]:
    """Cache `Router.rank`: thresholds do not affect rankings, so variants can share them."""
    rank, known = Router.rank, dict[str, Ranking]()

    def shared(router: Router, query: str, k: int, *earlier: Any, **options: Any) -> Ranking:
        key = repr((query, earlier, options))
        if len(known.get(key, ())) < k:
            known[key] = rank(router, query, 2 * k, *earlier, **options)
        return Ranking(known[key][:k], known[key].confidence)

    return mock.patch.object(Router, "rank", shared)


def measured(system: System, runs: Sequence[Run], tools: Sequence[Tool]) -> dict[str, list[float]]:
    """For each measure: the mean over steps, and the ends of its 95% interval."""
    tokens = {tool.name: estimate_tokens(tool) for tool in (*tools, SEARCH_TOOL)}
    whole = sum(tokens[tool.name] for tool in tools)
    samples: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for run in runs:
        before = None
        for at, messages, said in run.steps:
            offer = system(messages)
            values: dict[str, float] = {
                "tokens saved": 1 - sum(tokens[name] for name in offer) / whole,
                "tools offered": len(offer),
            }
            if needs := run.needs.get(at):
                values["on offer"] = all(set(need) & set(offer) for need in needs)
                called = set(said.called)
                # A tool that was called before is always kept, which makes its step an easy one.
                if any(called.isdisjoint(need) for need in needs):
                    values["on offer at its first call"] = values["on offer"]
            if before is not None:
                when = "at a new message" if messages[-1]["role"] == "user" else "within a turn"
                values[f"unchanged {when}"] = offer == before
            before = offer
            for name, value in values.items() if at in run.needs else ():
                samples[name].append((float(value), run.task))
    return {
        name: list(dataclasses.astuple(estimate([v for v, _ in pairs], [t for _, t in pairs])))
        for name, pairs in sorted(samples.items())
    }


def overhead(runs: Sequence[Run], tools: Sequence[Tool], fresh: bool) -> dict[str, Any]:
    """Milliseconds per step of `select` and `route`. `fresh` parses the tools anew, like a proxy.

    The two alternate in going first, so that background load affects both equally. An untimed
    `route` warms the embedding cache, and tools are parsed before either call, so that both start
    with the same CPU cache. Steps at which `select` does not rank are skipped.
    """
    written = json.dumps(definitions(tools))
    router, selector = Router.from_tools(tools), Selector()
    selector.select("Warm up.", same := json.loads(written))
    times: dict[str, list[float]] = defaultdict(list)
    rank, ranked = Router.rank, []

    def counted(*arguments: Any, **options: Any) -> Ranking:
        ranked.append(True)
        return rank(*arguments, **options)

    steps = itertools.islice((step for run in runs for step in run.steps), TIMED_STEPS)
    with mock.patch.object(Router, "rank", counted):
        for number, (_, messages, said) in enumerate(steps):
            request, context = (said.query, selector.max_tools, said.history), said.context
            router.route(*request, context=context)
            ranked.clear()
            took = {}
            for name in ("route", "select") if number % 2 else ("select", "route"):
                sent = json.loads(written) if fresh else same
                start = time.perf_counter()
                if name == "select":
                    selector.select(messages, sent)
                else:
                    router.route(*request, context=context)
                took[name] = 1000 * (time.perf_counter() - start)
            for name in took if ranked else ():
                times[name].append(took[name])
    extra = np.subtract(times["select"], times["route"])
    return {
        "steps": len(extra),
        **{f"{name}, median": float(np.median(values)) for name, values in times.items()},
        "select over route, median": float(np.median(extra)),
        "select over route, 95th percentile": float(np.percentile(extra, 95)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true", help="use the dev splits; save nothing")
    parser.add_argument("--runs", type=int, help="at most this many a workload; save nothing")
    parser.add_argument("variants", nargs="*", help="with --dev: NAME=VALUE[,NAME=VALUE...]")
    options = parser.parse_args()
    if options.variants and not options.dev:
        parser.error("thresholds are chosen on --dev")
    results: dict[str, Any] = {}
    for load in workloads(options.dev):
        runs = sorted(load.runs, key=lambda run: position(run.task))[: options.runs]
        tools = [*well_known_tools(), *load.own_tools]
        compared = systems(tools, load.logs, options.variants)
        scores = {name: measured(system, runs, tools) for name, system in compared}
        results[load.name] = {"tools": len(tools), "conversations": len(runs), "systems": scores}
        for name, measures in scores.items():
            means = ", ".join(f"{measure} {mean:.3f}" for measure, (mean, *_) in measures.items())
            print(f"{load.name} | {name}: {means}", flush=True)
        results[load.name]["milliseconds"] = milliseconds = {
            "the same list": overhead(runs, tools, fresh=False),
            "fresh dicts": overhead(runs, tools, fresh=True),
        }
        print(f"{load.name} | milliseconds: {milliseconds}", flush=True)
    if not options.dev and options.runs is None:
        thresholds = {
            name: value
            for name, value in vars(rules).items()
            if name[0].isupper() and isinstance(value, int | float)
        }
        save_result(
            "selection",
            {"thresholds": thresholds, "workloads": results},
        )


if __name__ == "__main__":
    main()
