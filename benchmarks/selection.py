"""Replay runs through the selector in catalogs of several sizes, and bill them with a prompt cache.

With `--dev` it uses the dev splits and only prints. That is for choosing the constants in
`agent_tool_router.selector.rules` and `.sizing`: `--dev LEAST_GAIN=0.2 MOST_TOOLS=50,LONGEST=4`
tries two more settings in the same run.
"""

import argparse
import contextlib
import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import mean
from typing import Any
from unittest import mock

from agent_tool_router import Router, Selector, Tool
from agent_tool_router.conversations import Conversation, read_conversation
from agent_tool_router.evaluation.cases import position
from agent_tool_router.evaluation.metrics import estimate
from agent_tool_router.evaluation.replay import Replayer
from agent_tool_router.evaluation.savings import Savings, summarise_replays
from agent_tool_router.ranking.matches import Ranking
from agent_tool_router.selector import SEARCH_TOOL, rules, sizing, with_search_tool
from agent_tool_router.selector.search_tool import name_of
from benchmarks.agents import sets
from benchmarks.agents.systems import Job
from benchmarks.record import save_result
from benchmarks.suites import mcp_test, well_known_dev
from training.corpora import dialogues, livemcpbench
from training.corpora.corpus import unique_tools
from training.corpora.servers import well_known_tools

SMALL_SIZES, LARGE_SIZE = (30, 60, 120), 500
_DEV_RUNS, _DEV_TOOLS_A_RUN = 12, 5
Runs = list[tuple[Sequence[Tool], Conversation]]
"""Conversations, each with its catalog."""


def definitions(tools: Iterable[Tool]) -> list[dict[str, Any]]:
    """The tools in Chat Completions form, with the search tool added."""
    return with_search_tool(
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in tools
    )


def runs_of(jobs: Iterable[Job]) -> Runs:
    return [(job.tools, read_conversation(messages)) for job in jobs for messages in job.runs]


def enlarged(runs: Runs) -> Runs:
    """Add other real servers that repeat no tool's name, until there are enough tools."""
    servers: dict[str | None, list[Tool]] = defaultdict(list)
    for tool in unique_tools([*livemcpbench.tools(), *well_known_tools()]):
        servers[tool.server].append(tool)

    def filled(tools: Sequence[Tool]) -> list[Tool]:
        catalog, taken = list(tools), {name for t in tools for name in (t.bare_name, t.server)}
        for server, own in servers.items():
            if len(catalog) < LARGE_SIZE and taken.isdisjoint(
                {server, *(t.bare_name for t in own)}
            ):
                catalog += own
        assert len(catalog) >= LARGE_SIZE
        return catalog

    catalogs = {key: filled(tools) for key, tools in {id(t): t for t, _ in runs}.items()}
    return [(catalogs[id(tools)], run) for tools, run in runs]


def reduced(runs: Runs, size: int) -> Runs:
    """Give each run the tools that it calls, their servers' others, and then random servers'."""

    def catalog(tools: Sequence[Tool], run: Conversation) -> list[Tool]:
        called, seed = set(run.called), run.turns[0].query
        used = {tool.server for tool in tools if tool.name in called}

        def priority(tool: Tool) -> tuple[bool, bool, float]:
            draw = position(f"{seed} {tool.name if tool.server in used else tool.server}")
            return tool.name not in called, tool.server not in used, draw

        kept = {tool.name for tool in sorted(tools, key=priority)[:size]}
        return [tool for tool in tools if tool.name in kept]

    return [(catalog(tools, run), run) for tools, run in runs]


def plain_requests(dev: bool, searchable: bool = True) -> dict[str, Any]:
    """Requests for one of the well-known tools. Any tool that the label accepts is a hit."""
    every = well_known_dev()[0].cases if dev else (c for c in mcp_test() if c.kind == "plain")
    cases = [case for case in every if len(case.gold) == 1 and not case.context]
    selector, tools = Selector(), definitions(well_known_tools())[: None if searchable else -1]
    offers = [{*map(name_of, selector.select(c.query, tools))} - {SEARCH_TOOL.name} for c in cases]
    hits = [float(not o.isdisjoint(c.gold[0])) for o, c in zip(offers, cases, strict=True)]
    return {
        "requests": len(cases),
        "tools_offered": mean(map(len, offers)),
        "on_offer": dataclasses.asdict(estimate(hits, [case.query for case in cases])),
    }


def tau_runs(dev: bool) -> Runs:
    """Conversations of many turns. Their tools, with no descriptions, are among the MCP tools."""
    corpus = dialogues.tau()
    tasks, tools = {t.task for t in (corpus.dev if dev else corpus.test)}, [*corpus.tools]
    tools += well_known_tools()
    return [(tools, read_conversation(run)) for task, run in dialogues.tau_runs() if task in tasks]


def workloads(dev: bool) -> Iterator[tuple[str, Runs]]:
    if dev:
        long = [r for r in runs_of(sets.imagined_runs()) if len(r[1].called) >= _DEV_TOOLS_A_RUN]
        own = "Imagined runs", long[:: len(long) // (5 * _DEV_RUNS)]
        live = [("LiveMCPBench, studied half", runs_of(sets.live_runs("dev")))]
    else:
        own = "Recorded runs", runs_of(sets.recorded_runs())
        live = [("LiveMCPBench", runs_of(sets.live_runs("test")))]
    for name, runs in (*live, (own[0], enlarged(own[1]))):
        yield name, runs
        yield from ((name, reduced(runs, size)) for size in SMALL_SIZES)
    yield "tau", tau_runs(dev)


def measured(selector: Selector, runs: Runs, deferred: bool = False) -> Savings:
    replayers = {
        key: Replayer(selector, t, deferred) for key, t in {id(t): t for t, _ in runs}.items()
    }
    return summarise_replays([replayers[id(tools)].replay(run) for tools, run in runs])


@contextlib.contextmanager
def varied(variant: str) -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        for name, value in (setting.split("=") for setting in variant.split(",")):
            module = rules if hasattr(rules, name) else sizing
            patches.enter_context(mock.patch.object(module, name, json.loads(value)))
        yield


def rankings_shared() -> contextlib.AbstractContextManager[Any]:
    """Cache `Router.rank`: the selector's settings do not affect a ranking, so systems share it."""
    rank, known = Router.rank, dict[str, Ranking]()

    def shared(router: Router, query: str, k: int, *earlier: Any, **options: Any) -> Ranking:
        key = repr((hash(router.tools), query, earlier, options))
        if key not in known:
            known[key] = rank(router, query, 2 * k, *earlier, **options)
        return Ranking(known[key][:k], known[key].confidence)

    return mock.patch.object(Router, "rank", shared)


def systems(runs: Runs, variants: Sequence[str]) -> Iterator[tuple[str, Savings]]:
    yield "default", measured(Selector(), runs)
    yield "deferred loading", measured(Selector(), runs, deferred=True)
    if len(runs[0][0]) > SMALL_SIZES[-1] or len(runs[0][0]) == SMALL_SIZES[1]:
        yield "max_tools=10", measured(Selector(max_tools=10), runs)
    for variant in variants:
        with varied(variant):
            yield variant, measured(Selector(), runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true", help="use the dev splits; save nothing")
    parser.add_argument("variants", nargs="*", help="with --dev: NAME=VALUE[,NAME=VALUE...]")
    options = parser.parse_args()
    if options.variants and not options.dev:
        parser.error("constants are chosen on --dev")
    with rankings_shared():
        plain = {"default": plain_requests(options.dev)}
        plain["no search tool"] = plain_requests(options.dev, searchable=False)
        for variant in options.variants:
            with varied(variant):
                plain[variant] = plain_requests(options.dev)
    for system, figures in plain.items():
        _print("Plain requests", system, figures)
    rows = []
    for name, runs in workloads(options.dev):
        with rankings_shared():
            for system, savings in systems(runs, options.variants):
                figures = {"tools": max(len(t) for t, _ in runs), **dataclasses.asdict(savings)}
                rows.append({"set": name, "system": system, **figures})
                _print(name, system, figures)
    if not options.dev:
        save_result("selection", {"plain": plain, "runs": rows})


def _print(name: str, system: str, figures: dict[str, Any]) -> None:
    means = {
        key: value["mean"] if isinstance(value, dict) else value for key, value in figures.items()
    }
    listed = ", ".join(f"{key} {value:.3g}" for key, value in means.items())
    print(f"{name} | {system}: {listed}", flush=True)


if __name__ == "__main__":
    main()
