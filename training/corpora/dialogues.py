"""The public corpora of conversations: the tau agent runs and Schema-Guided Dialogue."""

import functools
from collections.abc import Iterator
from typing import Any

from agent_tool_router.conversations import read_conversation
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.tools import Tool
from training.corpora.corpus import Corpus, conversation, in_order, split
from training.corpora.sources import corpus_folder, read_json

_TAU2_RUNS = "web/leaderboard/public/submissions/toolorchestra_nvidia_2025-12-02/trajectories"
Turns = list[tuple[str, list[tuple[str, ...]]]]


def tau_runs() -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each run's task id and messages. tau-bench and tau2-bench share their task ids."""
    for run in read_json(
        corpus_folder("tau-bench") / "historical_trajectories/gpt-4o-airline.json"
    ):
        yield f"airline-{run['task_id']}", run["traj"]
    for domain in ("airline", "retail"):
        file = (
            corpus_folder("tau2-bench") / _TAU2_RUNS / f"toolorchestra_{domain}_gpt-5_1trial.json"
        )
        for run in read_json(file)["simulations"]:
            yield f"{domain}-{run['task_id']}", run["messages"]


@functools.cache
def tau() -> Corpus:
    """The recorded airline and retail runs, without their failed calls. No descriptions."""
    traces = [t for task, run in tau_runs() for t in read_conversation(run).traces(task)]
    names = sorted({name for trace in traces for name in trace.tools})
    return split(map(Tool, names), traces)


@functools.cache
def tau_tasks() -> Corpus:
    """Each task's reason for calling and its gold actions, split like the runs."""
    traces = []
    for domain in ("airline", "retail"):
        for task in read_json(
            corpus_folder("tau2-bench") / f"data/tau2/domains/{domain}/tasks.json"
        ):
            reason = task["user_scenario"]["instructions"]["reason_for_call"]
            calls = in_order(action["name"] for action in task["evaluation_criteria"]["actions"])
            if calls:
                traces.append(Trace(reason, calls, task=f"{domain}-{task['id']}"))
    return split(map(Tool, sorted({name for trace in traces for name in trace.tools})), traces)


def _sgd(part: str) -> tuple[list[Tool], list[Trace]]:
    folder = corpus_folder("sgd") / part
    tools = []
    for service in read_json(folder / "schema.json"):
        slots = {slot["name"]: {"description": slot["description"]} for slot in service["slots"]}
        for intent in service["intents"]:
            used = {s: slots[s] for s in (*intent["required_slots"], *intent["optional_slots"])}
            name = f"{service['service_name']}__{intent['name']}"
            tools.append(Tool(name, intent["description"], {"properties": used}))
    traces = []
    for file in sorted(folder.glob("dialogues_*.json")):
        for dialogue in read_json(file):
            turns: Turns = []
            for turn in dialogue["turns"]:
                if turn["speaker"] == "USER":
                    turns.append((turn["utterance"], []))
                turns[-1][1].extend(
                    (f"{frame['service']}__{frame['service_call']['method']}",)
                    for frame in turn["frames"]
                    if "service_call" in frame
                )
            traces += conversation(turns, f"sgd-{part}-{dialogue['dialogue_id']}")
    return tools, traces


@functools.cache
def sgd() -> Corpus:
    """SGD's training files, split by dialogue. Share-alike: nothing we ship is fitted on it."""
    return split(*_sgd("train"))


@functools.cache
def sgd_test() -> Corpus:
    """SGD's test files, which have services of their own. Test only."""
    tools, traces = _sgd("test")
    return Corpus(tools, test=traces)
