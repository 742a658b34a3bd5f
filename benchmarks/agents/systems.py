"""The systems that are compared. Each takes a `Job` and gives what `answers.answer` gives."""

import contextlib
import dataclasses
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from agent_tool_router import Router, Tool
from agent_tool_router.conversations import read_conversation
from agent_tool_router.evaluation.baselines import Method, bm25
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.hints import Hints
from benchmarks.agents import answers
from benchmarks.agents.answers import DEPTH, MAX_TOOLS

RELEASE, RELEASE_COMMIT = "0.2.0", "e689108"
Messages = list[dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Job:
    tools: Sequence[Tool]
    cases: Sequence[Case] = ()
    runs: Sequence[Messages] = ()
    logs: Sequence[Messages] = ()
    hints: Hints = dataclasses.field(default_factory=Hints)

    def as_json(self) -> dict[str, Any]:
        requests = [
            {"query": c.query, "history": c.history, "context": c.context}
            | {"state": c.state and dataclasses.asdict(c.state)}
            for c in self.cases
        ]
        tools = list(map(dataclasses.asdict, self.tools))
        logs = [{"messages": messages} for messages in self.logs]
        hints = {"hints": self.hints.to_dict()} if self.hints.names else {}
        return {"tools": tools, "requests": requests, "runs": self.runs, "logs": logs} | hints


System = Callable[[Job], dict[str, Any]]


def ours(job: Job) -> dict[str, Any]:
    return answers.answer(job.as_json())


@contextlib.contextmanager
def release() -> Iterator[System]:
    """The release's own code and model, taken from git and run in another process."""
    command = ["git", "archive", RELEASE_COMMIT, "agent_tool_router", "artifacts"]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        with subprocess.Popen(
            [sys.executable, "-P", answers.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": folder},
        ) as child:

            def ask(job: Job) -> dict[str, Any]:
                assert child.stdout is not None
                print(json.dumps(job.as_json()), file=child.stdin, flush=True)
                return dict(json.loads(child.stdout.readline()))

            yield ask


def lexical(job: Job) -> dict[str, Any]:
    return _by_query_alone(bm25(Router.from_tools(job.tools)), job)


def classic(job: Job) -> dict[str, Any]:
    from benchmarks.classic import Classic  # Lazy: only this system needs torch.

    formula = Classic(job.tools)
    return _by_query_alone(lambda case, k: formula.route(case.query, k), job)


def _by_query_alone(method: Method, job: Job) -> dict[str, Any]:
    """In a run, offer the tools called so far and the best others for the user's last message."""

    def offer(messages: Messages) -> list[str]:
        said = read_conversation(messages)
        ranked = method(Case(said.query, ()), MAX_TOOLS + len(said.called))
        return [*said.called, *[name for name in ranked if name not in said.called][:MAX_TOOLS]]

    return {
        "rankings": [method(case, DEPTH) for case in job.cases],
        "offers": [
            [offer(run[:at]) for at, message in enumerate(run) if message.get("tool_calls")]
            for run in job.runs
        ],
    }
