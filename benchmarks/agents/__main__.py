"""Score agent work beside BM25, the classic formula and the last release.

With `--dev` it scores only this code, on the dev splits, and saves nothing.
"""

import argparse
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from agent_tool_router.evaluation.metrics import estimate
from benchmarks.agents import sets, systems
from benchmarks.agents.measures import (
    Samples,
    confidences,
    first_calls_on_offer,
    ranked,
    threshold_for,
)
from benchmarks.agents.systems import System
from benchmarks.record import save_result
from benchmarks.tables import percent


def without_logs(part: str, system: System) -> Iterator[tuple[str, Samples]]:
    for half, suffix in (("test", ""), ("dev", ", studied half"))[part == "dev" :]:
        name = f"LiveMCPBench{suffix}"
        yield f"{name}: first calls on offer", first_calls_on_offer(sets.live_runs(half), system)
        yield f"{name}: tasks, recall@5", ranked(sets.live_tasks(half), "recall@5", system)
        yield f"{name}: searches, recall@5", ranked(sets.live_searches(half), "recall@5", system)
    if part == "test":
        yield (
            "Recorded runs: first calls on offer",
            first_calls_on_offer(sets.recorded_runs(), system),
        )
        yield "Slack and Jira: recall@5", ranked(sets.rest_test(), "recall@5", system)
    else:
        yield (
            "Imagined runs: first calls on offer",
            first_calls_on_offer(sets.imagined_runs(), system),
        )
    yield "Held-out APIs: recall@5", ranked(sets.api_requests(part), "recall@5", system)
    yield "Held-out APIs: look-ups in the top ten", ranked(sets.look_ups(part), "recall@10", system)


def of_a_router(part: str, system: System) -> Iterator[tuple[str, Samples]]:
    """The measures that need a confidence or `fit`, which the baselines lack."""
    tools, cases = sets.need_like_requests(part)
    present, absent = confidences(tools, cases, system)

    def under(threshold: float, values: list[float]) -> Samples:
        return ((v < threshold, case.gold[0][0]) for v, case in zip(values, cases, strict=True))

    yield "Absent tool: told", under(0.5, absent)
    yield "Absent tool: wrongly refused when it is there", under(0.5, present)
    yield (
        "Absent tool: told, at the threshold that refuses 5%",
        under(threshold_for(present), absent),
    )
    yield "tau after fitting: next tool, top-1", ranked(sets.tau_fitted(part), "top-1", system)
    for fitted, when in ((False, "before"), (True, "after")):
        yield (
            f"Dev APIs {when} fitting: recall@5",
            ranked(sets.dev_apis(fitted), "recall@5", system),
        )


def record(results: dict[str, Any], system: str, measures: Iterable[tuple[str, Samples]]) -> None:
    for name, samples in measures:
        values, tasks = zip(*samples, strict=True)
        found = estimate(list(map(float, values)), tasks)
        row = results.setdefault(name, {"requests": len(values), "systems": {}})
        row["systems"][system] = {"share": dataclasses.astuple(found)}
        print(f"{system:8}{name:56}{len(values):6}{percent(found.mean):>7}", flush=True)


def main(part: str = "test") -> None:
    results: dict[str, Any] = {}
    for measures in (without_logs, of_a_router):
        record(results, "ours", measures(part, systems.ours))
    if part == "test":
        with systems.release() as release:
            for measures in (without_logs, of_a_router):
                record(results, systems.RELEASE, measures(part, release))
        record(results, "BM25", without_logs(part, systems.lexical))
        record(results, "classic", without_logs(part, systems.classic))
        save_result("agents", {"sets": results})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.agents", description=__doc__)
    parser.add_argument("--dev", action="store_true", help="use the dev splits; save nothing")
    main("dev" if parser.parse_args().dev else "test")
