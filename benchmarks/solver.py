"""The solver's retrieval, which needs no LLM, on servers that training never saw.

Each request that needs one tool stands for a need, and is looked up three times: with its tool in
the catalog, with only that tool taken out, and with the tool's whole server taken out.
"""

import argparse
import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

from agent_tool_router import Router, Tool
from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.evaluation.metrics import estimate
from agent_tool_router.solver.planning import Need
from agent_tool_router.solver.retrieval import SHORTLIST, shortlist
from benchmarks.record import save_result
from benchmarks.suites import suites_for_dev, suites_for_test

TARGET = 0.95
# The kinds closest to a need as an LLM names it.
NEED_LIKE = ("direct", "keyword")
DEV_SIZES = (3, 5, 8, 10, 15, 20, 30)
# A router for each case would be slow, so the tools of a twentieth of the cases go at once.
FOLDS = 20

Outcome = dict[str, bool]


def listed(router: Router, case: Case, size: int) -> set[str]:
    return {tool.name for tool in shortlist(router, Need("", case.query), size)}


def verdicts(router: Router, case: Case, setting: str) -> Outcome:
    return {
        f"{setting}: no_tool_fits": router.rank(case.query).no_tool_fits,
        f"{setting}: LLM not asked": not listed(router, case, SHORTLIST),
    }


def when_present(router: Router, case: Case, sizes: Sequence[int]) -> Outcome:
    reached = {
        f"present: in shortlist of {size}": not listed(router, case, size).isdisjoint(case.gold[0])
        for size in sizes
    }
    return reached | verdicts(router, case, "present")


def when_absent(
    router: Router, cases: Sequence[Case], setting: str, unit: Callable[[Tool], str | None]
) -> dict[Case, Outcome]:
    """Take out each tool that shares its `unit` with one that would meet the case."""
    unit_of = {tool.name: unit(tool) or tool.name for tool in router.tools}
    folds: dict[int, list[Case]] = {}
    for case in cases:
        folds.setdefault(int(position(unit_of[case.gold[0][0]]) * FOLDS), []).append(case)
    outcomes: dict[Case, Outcome] = {}
    for members in folds.values():
        gone = {unit_of[name] for case in members for name in case.gold[0]}
        without = router.with_tools(remove=[name for name in unit_of if unit_of[name] in gone])
        outcomes |= {case: verdicts(without, case, setting) for case in members}
    return outcomes


def summary(outcomes: dict[Case, Outcome]) -> dict[str, Any]:
    tools = [case.gold[0][0] for case in outcomes]  # Requests for one tool are not independent.
    rows = list(outcomes.values())
    shares = {name: estimate([float(row[name]) for row in rows], tools) for name in rows[0]}
    return {"cases": len(rows)} | {name: dataclasses.asdict(e) for name, e in shares.items()}


def measure(tools: Sequence[Tool], cases: Sequence[Case], sizes: Sequence[int]) -> dict[str, Any]:
    router = Router.from_tools(tools)
    no_tool = when_absent(router, cases, "tool absent", lambda tool: tool.name)
    no_server = when_absent(router, cases, "server absent", lambda tool: tool.server)
    outcomes = {c: when_present(router, c, sizes) | no_tool[c] | no_server[c] for c in cases}
    need_like = {case: row for case, row in outcomes.items() if case.kind in NEED_LIKE}
    return {
        "tools": len(tools),
        "shortlist": SHORTLIST,
        "target": TARGET,
        "direct and keyword": summary(need_like),
        "all single-tool kinds": summary(outcomes),
        "kinds": sorted({case.kind for case in cases}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true", help="try shortlist sizes; saves nothing")
    parser.add_argument("--limit", type=int, help="use this many cases; saves nothing")
    options = parser.parse_args()
    suites = suites_for_dev() if options.dev else suites_for_test()
    suite = next(suite for suite in suites if suite.name == "Held-out servers")
    # A need stands alone, so a request that leans on earlier messages is not one.
    cases = [c for c in suite.cases if len(c.gold) == 1 and not c.context and not c.history]
    cases = sorted(cases, key=lambda case: position(case.query))[: options.limit]
    results = measure(suite.tools, cases, DEV_SIZES if options.dev else [SHORTLIST])
    print(json.dumps(results, indent=1))
    if not options.dev and options.limit is None:
        save_result("solver", results)


if __name__ == "__main__":
    main()
