"""The runs and requests that are scored, for the part `dev` or `test`."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_tool_router import Tool
from agent_tool_router.evaluation.cases import Case, position, step_cases
from benchmarks.agents.measures import as_messages
from benchmarks.agents.systems import Job
from benchmarks.recording.servers import recorded_tools
from benchmarks.suites import held_out_servers
from training.corpora import dialogues, livemcpbench
from training.corpora.openapi import api_tools
from training.corpora.runs import catalogs, run_rows, turns_of
from training.corpora.sources import read_lines

DATA = Path(__file__).parents[1] / "data"
_REST_TEST = {"slack": "slack.com.json", "jira": "atlassian.com/jira.json"}
_SCORED_SHARE, _SHORT_WORDS = 0.3, 40


def live_runs(part: str) -> list[Job]:
    return [Job(livemcpbench.tools(), runs=list(map(as_messages, livemcpbench.runs(part))))]


def live_tasks(part: str) -> list[Job]:
    return [Job(livemcpbench.tools(), list(livemcpbench.tasks(part)))]


def live_searches(part: str) -> list[Job]:
    return [Job(livemcpbench.tools(), list(livemcpbench.searches(part)))]


def recorded_runs() -> list[Job]:
    runs = read_lines(DATA / "recorded-runs.jsonl")
    return [Job(recorded_tools(), runs=list(map(as_messages, runs)))]


def imagined_runs() -> Iterator[Job]:
    """The dev runs over MCP servers."""
    for catalog in catalogs("dev"):
        if not catalog.is_rest:
            rows = (row for row in run_rows("dev") if row["catalog"] == catalog.name)
            yield Job(catalog.tools, runs=list(map(as_messages, rows)))


def rest_test() -> Iterator[Job]:
    rows = read_lines(DATA / "rest-test.jsonl")
    for api, spec in _REST_TEST.items():
        cases = [
            Case(
                r["query"],
                tuple(tuple(re.sub(r"[^\w-]", "_", n) for n in need) for need in r["gold"]),
            )
            for r in rows
            if r["api"] == api
        ]
        yield Job(api_tools(spec), cases)


def _by_api(part: str) -> Iterator[tuple[list[Tool], list[dict[str, Any]]]]:
    """Each API's operations with no prefix, and the short runs of one turn that use only it."""
    for catalog in (catalog for catalog in catalogs(part) if catalog.is_rest):
        for server in dict.fromkeys(tool.server for tool in catalog.tools):
            own = {t.name: t for t in catalog.tools if t.server == server}
            runs = [
                _unprefixed(row, f"{server}__")
                for row in run_rows(part)
                if len(row["task"].split()) < _SHORT_WORDS
                and all("user" not in s and s["calls"] for s in row["steps"])
                and all(name in own for step in row["steps"] for name in step["calls"])
            ]
            yield (
                [dataclasses.replace(t, name=t.bare_name, server=None) for t in own.values()],
                runs,
            )


def _unprefixed(run: dict[str, Any], prefix: str) -> dict[str, Any]:
    steps = [
        step
        | {k: [n.removeprefix(prefix) for n in step[k]] for k in ("calls", "implied") if k in step}
        for step in run["steps"]
    ]
    return run | {"steps": steps}


def _requests(runs: list[dict[str, Any]]) -> list[Case]:
    return [turn.as_request() for run in runs for turn in turns_of(run)]


def api_requests(part: str) -> Iterator[Job]:
    return (Job(tools, _requests(runs)) for tools, runs in _by_api(part))


def look_ups(part: str) -> Iterator[Job]:
    """One case for each call that a request does not ask for and that comes before one it does.

    The dev runs do not mark such calls, so there any call before the last step stands in.
    """
    for tools, runs in _by_api(part):
        cases = []
        for turn in (turn for run in runs for turn in turns_of(run)):
            names = turn.trace.tools
            stated = [at for at, name in enumerate(names) if name not in turn.implied]
            unstated = [
                n for n in names[: max(stated, default=0)] if part == "dev" or n in turn.implied
            ]
            cases += [Case(turn.trace.query, ((name,),)) for name in unstated]
        yield Job(tools, cases)


def dev_apis(fitted: bool) -> Iterator[Job]:
    """Each dev API three times, with another 30% of its tasks scored and the rest as its logs."""
    for tools, runs in _by_api("dev"):
        for fold in range(3):
            asked = [r for r in runs if position(f"logs {r['task']}") // _SCORED_SHARE == fold]
            logs = [as_messages(run) for run in runs if fitted and run not in asked]
            yield Job(tools, _requests(asked), logs=logs)


def need_like_requests(part: str) -> tuple[list[Tool], list[Case]]:
    """The held-out servers, and the requests for one tool that say plainly what they need."""
    suite = held_out_servers(part)[0]
    cases = [c for c in suite.cases if c.kind in ("direct", "keyword") and len(c.gold) == 1]
    return list(suite.tools), cases


def tau_fitted(part: str) -> list[Job]:
    corpus = dialogues.tau()
    asked = corpus.test if part == "test" else corpus.dev
    learned = {t.task for t in (*corpus.train, *(corpus.dev if part == "test" else ()))}
    logs = [messages for task, messages in dialogues.tau_runs() if task in learned]
    return [Job(corpus.tools, [case for case in step_cases(asked) if case.history], logs=logs)]
