"""Each measure takes a system and gives samples: pairs of a value and the task that it is from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from agent_tool_router import Tool
from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.evaluation.metrics import METRICS
from benchmarks.agents.systems import Job, Messages, System

Samples = Iterator[tuple[float, str]]
MOST_REFUSED = 0.05
_FOLDS = 20


def as_messages(run: Mapping[str, Any]) -> Messages:
    """A run in our format, as OpenAI Chat messages."""
    messages: Messages = [{"role": "system", "content": run["system"]}] if "system" in run else []
    messages.append({"role": "user", "content": run["task"]})
    for step in run["steps"]:
        if "user" in step:
            messages.append({"role": "user", "content": step["user"]})
        ids = [f"{position(run['task'])}-{len(messages)}-{n}" for n in range(len(step["calls"]))]
        calls = [
            {"id": i, "function": {"name": n}} for i, n in zip(ids, step["calls"], strict=True)
        ]
        messages.append({"role": "assistant", "content": step.get("say", ""), "tool_calls": calls})
        results = (step.get("saw", ""), *[""] * len(ids))
        messages += [
            {"role": "tool", "tool_call_id": i, "content": text}
            for i, text in zip(ids, results, strict=False)
        ]
    return messages


def first_calls_on_offer(jobs: Iterable[Job], system: System) -> Samples:
    """Each time that a run calls a tool for the first time: was it among those offered?"""
    for job in jobs:
        for messages, offers in zip(job.runs, system(job)["offers"], strict=True):
            task = next(message["content"] for message in messages if message["role"] == "user")
            steps = (m["tool_calls"] for m in messages if m.get("tool_calls"))
            called: set[str] = set()
            for calls, offer in zip(steps, offers, strict=True):
                new = {call["function"]["name"] for call in calls} - called
                yield from ((name in offer, task) for name in sorted(new))
                called |= new


def ranked(jobs: Iterable[Job], metric: str, system: System) -> Samples:
    for job in jobs:
        for case, ranking in zip(job.cases, system(job)["rankings"], strict=True):
            yield METRICS[metric](ranking, case.gold), case.task or case.query


def confidences(
    tools: Sequence[Tool], cases: Sequence[Case], system: System
) -> tuple[list[float], list[float]]:
    """Each request's confidence with its tool in the catalog, and with it taken out."""
    folds: dict[int, list[Case]] = defaultdict(list)
    for case in cases:
        folds[int(position(case.gold[0][0]) * _FOLDS)].append(case)
    absent: dict[Case, float] = {}
    for members in folds.values():
        gone = {name for case in members for name in case.gold[0]}
        job = Job([tool for tool in tools if tool.name not in gone], members)
        absent |= zip(members, system(job)["confidences"], strict=True)
    return system(Job(tools, cases))["confidences"], [absent[case] for case in cases]


def threshold_for(present: Sequence[float]) -> float:
    """The highest threshold that refuses at most `MOST_REFUSED` of these requests."""
    return float(np.sort(present)[int(MOST_REFUSED * len(present))])
