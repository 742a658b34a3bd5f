"""What hints gain and cost, beside the same router without them.

With `--dev` it scores the dev splits, and saves nothing.
"""

import argparse
import dataclasses
import functools
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from agent_tool_router import Router
from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.evaluation.metrics import estimate, recall
from agent_tool_router.hints import Hints, ToolHints, read_hints
from benchmarks.agents import sets, systems
from benchmarks.agents.measures import Samples, as_messages, first_calls_on_offer, ranked
from benchmarks.agents.systems import Job, System
from benchmarks.record import save_result
from benchmarks.suites import held_out_servers
from benchmarks.tables import percent
from training.augment import with_typos
from training.corpora.hints import taught
from training.corpora.requests import requests
from training.corpora.runs import run_rows

Measure = Callable[[Sequence[Job], System], Samples]
NONE, ALL = "no hints", "all hints"
_TRIALS, _OTHERS, _SHORT_WORDS, _TIMED_ROUNDS = 30, 400, 40, 5


def _only(hints: Hints, *, needs: bool) -> Hints:
    return Hints({n: ToolHints(own.examples, own.needs * needs) for n, own in hints.tools.items()})


VARIANTS: dict[str, Callable[[Hints], Hints]] = {
    NONE: lambda hints: Hints(),
    "examples": functools.partial(_only, needs=False),
    "and needs": functools.partial(_only, needs=True),
    ALL: lambda hints: hints,
}


def recall_at_5(jobs: Sequence[Job], system: System) -> Samples:
    return ranked(jobs, "recall@5", system)


def _hinted(jobs: Sequence[Job], *names: str) -> list[Job]:
    files = (sets.DATA / "hints" / f"{name}.json" for name in names)
    return [dataclasses.replace(j, hints=read_hints(f)) for j, f in zip(jobs, files, strict=True)]


def _dev_apis() -> list[Job]:
    jobs = []
    for each in (each for each in taught("dev") if each.catalog.is_rest):
        turns = (t for t in each.catalog.turns if len(t.trace.query.split()) < _SHORT_WORDS)
        jobs.append(Job(each.catalog.tools, [t.as_request() for t in turns], hints=each.hints))
    return jobs


def _for_a_tenth(job: Job) -> Job:
    """Hints for a tenth of the tools, and the requests that need none of those."""
    entries = {name: own for name, own in job.hints.tools.items() if position(name) < 0.1}
    cases = [case for case in job.cases if all(need[0] not in entries for need in case.gold)]
    return dataclasses.replace(job, cases=cases, hints=Hints(entries))


def _with_logs(job: Job) -> Job:
    asked = [case for case in job.cases if position(f"logs {case.task}") < 0.4]
    logs = [
        as_messages({"task": case.query, "steps": [{"calls": list(need)} for need in case.gold]})
        for case in job.cases
        if case not in asked
    ]
    return dataclasses.replace(job, cases=asked, logs=logs)


def suites(part: str) -> Iterator[tuple[str, Measure, list[Job]]]:
    if part == "test":
        yield "Slack and Jira: recall@5", recall_at_5, _hinted([*sets.rest_test()], "slack", "jira")
    for half, suffix in (("test", ""), ("dev", ", studied half"))[part == "dev" :]:
        for name, measure, jobs in (
            ("tasks, recall@5", recall_at_5, sets.live_tasks),
            ("first calls on offer", first_calls_on_offer, sets.live_runs),
            ("searches, recall@5", recall_at_5, sets.live_searches),
        ):
            yield f"LiveMCPBench{suffix}: {name}", measure, _hinted(jobs(half), "livemcpbench")
    if part == "test":
        recorded = _hinted(sets.recorded_runs(), "recorded")
        yield "Recorded runs: first calls on offer", first_calls_on_offer, recorded
    else:
        imagined = [
            Job(
                each.catalog.tools,
                runs=[as_messages(r) for r in run_rows("dev") if r["catalog"] == each.catalog.name],
                hints=each.hints,
            )
            for each in taught("dev")
            if not each.catalog.is_rest
        ]
        yield "Imagined runs: first calls on offer", first_calls_on_offer, imagined
    apis = _dev_apis()
    yield "Dev APIs: recall@5", recall_at_5, apis
    yield "Dev APIs after fitting: recall@5", recall_at_5, list(map(_with_logs, apis))
    yield "Dev APIs, hints only for other tools: recall@5", recall_at_5, [*map(_for_a_tenth, apis)]


def gains(part: str) -> dict[str, Any]:
    results = {}
    for name, measure, jobs in suites(part):
        scored = {}
        for variant, kept in VARIANTS.items():
            varied = [dataclasses.replace(j, hints=kept(j.hints)) for j in jobs]
            values, tasks = zip(*measure(varied, systems.ours), strict=True)
            scored[variant] = list(map(float, values))
        scored["gain"] = [new - old for new, old in zip(scored[ALL], scored[NONE], strict=True)]
        found = {variant: estimate(values, tasks) for variant, values in scored.items()}
        shares = {variant: dataclasses.astuple(each) for variant, each in found.items()}
        results[name] = {"requests": len(tasks), "shares": shares}
        print(f"{name:52}{len(tasks):5}", *(f"{percent(e.mean):>6}" for e in found.values()))
    return results


def one_example(part: str) -> dict[str, Any]:
    """Add a missed request as an example of its tool, one request at a time."""
    suite, rng = held_out_servers(part)[0], random.Random(0)
    router = Router.from_tools(suite.tools)
    cases = [case for case in suite.cases if len(case.gold) == 1 and not case.context]

    def found(scored: Router, case: Case, query: str = "") -> float:
        return recall(scored.route(query or case.query, 5), case.gold, 5)

    before = {case: found(router, case) for case in cases}
    missed = [case for case in cases if not before[case]]
    fixed, reworded, moves = [], [], []
    for number, case in enumerate(rng.sample(missed, len(missed))):
        hinted = router.with_hints({"tools": {case.gold[0][0]: {"examples": [case.query]}}})
        fixed.append(hinted.route(case.query, 1) == [case.gold[0][0]])
        said = case.query.split()
        if len(said) > 3:
            said.pop(rng.randrange(len(said)))
        reworded.append(found(hinted, case, with_typos(f"hi, {' '.join(said)} please", rng)))
        if number < _TRIALS:
            others = rng.sample([other for other in cases if other != case], _OTHERS)
            moves.append(statistics.mean(found(hinted, c) - before[c] for c in others))
    return {
        "missed requests": len(missed),
        "ranked first": statistics.mean(fixed),
        "in the top five when reworded": statistics.mean(reworded),
        "mean change of the others": statistics.mean(moves),
        "largest change of the others": max(moves, key=abs),
    }


def refusals() -> list[dict[str, Any]]:
    """How often `no_tool_fits` is true on the dev APIs, for requests of three kinds."""
    jobs, small_talk = _dev_apis(), [case for case in requests("dev") if case.kind == "none"]
    told: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        foreign = [case for other in jobs if other is not job for case in other.cases]
        kinds = {"For this API": job.cases, "For another API": foreign, "Small talk": small_talk}
        plain = Router.from_tools(job.tools)
        for variant, router in ((NONE, plain), (ALL, plain.with_hints(job.hints.to_dict()))):
            for kind, cases in kinds.items():
                rankings = (router.rank(case.query, signals=False) for case in cases)
                told[kind][variant] += (ranking.no_tool_fits for ranking in rankings)
    return [
        {"Request": kind} | {variant: 100 * statistics.mean(v) for variant, v in own.items()}
        for kind, own in told.items()
    ]


def speed(part: str) -> dict[str, Any]:
    """The two routers take turns, on requests that the encoder has not cached."""
    apis = _hinted([*sets.rest_test()], "slack", "jira") if part == "test" else _dev_apis()
    rest = max(apis, key=lambda job: len(job.tools))
    live = _hinted(sets.live_searches(part) + sets.live_tasks(part), *["livemcpbench"] * 2)
    results = {}
    for name, job in zip(
        ("REST requests", "MCP searches", "MCP tasks"), (rest, *live), strict=True
    ):
        plain = Router.from_tools(job.tools)
        routers = {NONE: plain, ALL: plain.with_hints(job.hints.to_dict())}
        times: dict[str, list[float]] = {variant: [] for variant in routers}
        for case in [*job.cases] * _TIMED_ROUNDS:
            for variant, router in routers.items():
                plain.encoder.embed_message.cache_clear()
                start = time.perf_counter()
                router.route(case.query, 5)
                times[variant].append(1000 * (time.perf_counter() - start))
        without, hinted = map(statistics.median, times.values())
        results[name] = {
            "tools": len(job.tools),
            "no hints, ms": without,
            "with hints, ms": hinted,
            "ratio": hinted / without,
        }
    return results


def main(part: str = "test") -> None:
    scored = gains(part)
    others = {"one example": one_example(part), "refusals": refusals(), "speed": speed(part)}
    print(*others.values(), sep="\n")
    if part == "test":
        save_result("hints", {"sets": scored, **others})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hints", description=__doc__)
    parser.add_argument("--dev", action="store_true", help="use the dev splits; save nothing")
    main("dev" if parser.parse_args().dev else "test")
