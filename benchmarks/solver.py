"""The solver's retrieval, which needs no LLM, on servers that training never saw.

Each request that needs one tool is treated as a need, and is looked up four times: in the whole
catalog, in its tool's server alone (the size of a tool store), with only its tool taken out, and
with the tool's whole server taken out.
"""

import argparse
import dataclasses
import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from agent_tool_router import Router, Tool
from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.evaluation.metrics import estimate
from agent_tool_router.solver.planning import Need
from agent_tool_router.solver.retrieval import LEAST_CONFIDENCE, SHORTLIST, shortlist
from benchmarks.record import save_result
from benchmarks.suites import held_out_servers

TARGET = 0.95
# The kinds of request that most resemble an LLM's description of a need.
NEED_LIKE = ("direct", "keyword")
# Building a router per case would be slow, so gold tools are removed one fold at a time.
FOLDS = 20

Outcome = dict[str, bool]


class Grid(NamedTuple):
    """The settings to report on."""

    sizes: Sequence[int] = (SHORTLIST,)
    confidences: Sequence[float] = (LEAST_CONFIDENCE,)


DEV_GRID = Grid((3, 5, 8, 10, 15, 20, 30, 50), (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3))


def verdicts(router: Router, case: Case, setting: str, grid: Grid) -> Outcome:
    ranking = router.rank(case.query, max(grid.sizes, default=1))
    outcome = {f"{setting}: no_tool_fits": ranking.no_tool_fits}
    for least in grid.confidences:
        outcome[f"{setting}: LLM not asked, under {least}"] = ranking.confidence < least
    for size in grid.sizes:
        top = {match.name for match in ranking[:size]}
        outcome[f"{setting}: in top {size}"] = not top.isdisjoint(case.gold[0])
    return outcome


def when_present(router: Router, case: Case, setting: str, grid: Grid) -> Outcome:
    listed = {tool.name for tool in shortlist(router, Need("", case.query))}
    reached = {f"{setting}: in shortlist": not listed.isdisjoint(case.gold[0])}
    return reached | verdicts(router, case, setting, grid)


def when_absent(
    router: Router,
    cases: Sequence[Case],
    setting: str,
    grid: Grid,
    unit: Callable[[Tool], str | None],
) -> dict[Case, Outcome]:
    """Score each case with its gold tools removed, and all tools of the same `unit`."""
    unit_of = {tool.name: unit(tool) or tool.name for tool in router.tools}
    folds: dict[int, list[Case]] = {}
    for case in cases:
        folds.setdefault(int(position(unit_of[case.gold[0][0]]) * FOLDS), []).append(case)
    outcomes: dict[Case, Outcome] = {}
    for members in folds.values():
        gone = {unit_of[name] for case in members for name in case.gold[0]}
        without = router.with_tools(remove=[name for name in unit_of if unit_of[name] in gone])
        outcomes |= {case: verdicts(without, case, setting, grid) for case in members}
    return outcomes


def summary(outcomes: dict[Case, Outcome]) -> dict[str, Any]:
    tools = [case.gold[0][0] for case in outcomes]  # Requests for one tool are not independent.
    rows = list(outcomes.values())
    shares = {name: estimate([float(row[name]) for row in rows], tools) for name in rows[0]}
    return {"cases": len(rows)} | {name: dataclasses.asdict(e) for name, e in shares.items()}


def measure(tools: Sequence[Tool], cases: Sequence[Case], grid: Grid) -> dict[str, Any]:
    router, no_sizes = Router.from_tools(tools), grid._replace(sizes=())
    no_tool = when_absent(router, cases, "tool absent", no_sizes, lambda tool: tool.name)
    no_server = when_absent(router, cases, "server absent", no_sizes, lambda tool: tool.server)
    server_of = {tool.name: tool.server for tool in tools}
    small = functools.cache(
        lambda server: Router.from_tools(t for t in tools if t.server == server)
    )
    outcomes = {
        case: when_present(router, case, "present", grid)
        | when_present(small(server_of[case.gold[0][0]]), case, "only its server", no_sizes)
        | no_tool[case]
        | no_server[case]
        for case in cases
    }
    need_like = {case: row for case, row in outcomes.items() if case.kind in NEED_LIKE}
    return {
        "tools": len(tools),
        "shortlist": SHORTLIST,
        "least_confidence": LEAST_CONFIDENCE,
        "target": TARGET,
        "direct and keyword": summary(need_like),
        "all single-tool kinds": summary(outcomes),
        "kinds": sorted({case.kind for case in cases}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true", help="try other settings; saves nothing")
    parser.add_argument("--limit", type=int, help="use this many cases; saves nothing")
    options = parser.parse_args()
    suites = held_out_servers("dev" if options.dev else "test")
    suite = next(suite for suite in suites if suite.name == "Held-out servers")
    # A need has no context, so skip requests that depend on earlier messages.
    cases = [c for c in suite.cases if len(c.gold) == 1 and not c.context and not c.history]
    cases = sorted(cases, key=lambda case: position(case.query))[: options.limit]
    results = measure(suite.tools, cases, DEV_GRID if options.dev else Grid())
    print(json.dumps(results, indent=1))
    if not options.dev and options.limit is None:
        save_result("solver", results)


if __name__ == "__main__":
    main()
