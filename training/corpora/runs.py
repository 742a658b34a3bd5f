"""Agent runs: our imagined ones, which `training/runs/README.md` describes, and their format."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.tools import Tool
from training.corpora.openapi import api_tools
from training.corpora.requests import mcp_tools
from training.corpora.servers import registry_tools
from training.corpora.sources import read_json, read_lines

FOLDER = Path(__file__).parent.parent / "runs"


@dataclass(frozen=True)
class Turn:
    """A user's message and what the agent did. The trace has a state even if it has no call."""

    trace: Trace
    implied: tuple[str, ...]
    """The tools that were called without being asked for."""
    kind: str
    """`calls`; `none` if no tool is needed; or `absent` if the catalog lacks the tool."""

    def as_request(self) -> Case:
        """The turn as `Router.route` gets it from a caller who gives no state."""
        trace = self.trace
        gold = tuple(zip(trace.tools))
        return Case(trace.query, gold, trace.context, trace.history, self.kind, trace.task)


@dataclass(frozen=True)
class Catalog:
    name: str
    tools: Sequence[Tool]
    turns: Sequence[Turn]
    searches: Sequence[Case]

    @property
    def is_rest(self) -> bool:
        return "-rest-" in self.name

    @property
    def traces(self) -> list[Trace]:
        return [turn.trace for turn in self.turns if turn.trace.calls]

    def of_api(self, server: str | None) -> "Catalog":
        """One API's operations with no prefix, as a user who has only that API gives them."""
        names = {tool.name: tool.bare_name for tool in self.tools if tool.server == server}

        def bare(some: Sequence[str]) -> tuple[str, ...]:
            return tuple(names[name] for name in some if name in names)

        turns = [
            dataclasses.replace(
                turn,
                trace=dataclasses.replace(
                    turn.trace,
                    calls=tuple(map(bare, turn.trace.calls)),
                    history=bare(turn.trace.history),
                ),
                implied=bare(turn.implied),
            )
            for turn in self.turns
            if turn.trace.calls and names.keys() >= set(turn.trace.tools)
        ]
        searches = [
            dataclasses.replace(case, gold=tuple(map(bare, case.gold)))
            for case in self.searches
            if all(map(bare, case.gold))
        ]
        own = (tool for tool in self.tools if tool.server == server)
        tools = [dataclasses.replace(tool, name=tool.bare_name, server=None) for tool in own]
        return Catalog(self.name, tools, turns, searches)


@functools.cache
def run_rows(part: str) -> list[dict[str, Any]]:
    """The runs of `train`, `ranker`, `dev` or `test`, as they are stored."""
    return read_lines(FOLDER / f"{part}.jsonl")


@functools.cache
def catalogs(part: str) -> list[Catalog]:
    searches = read_lines(FOLDER / "searches.jsonl")
    return [
        Catalog(
            name,
            _tools(contents),
            [turn for row in run_rows(part) if row["catalog"] == name for turn in turns_of(row)],
            [
                Case(row["query"], tuple(zip(row["gold"])), kind="keyword", task=row["query"])
                for row in searches
                if row["catalog"] == name
            ],
        )
        for name, contents in read_json(FOLDER / "catalogs.json").items()
        if name.startswith(f"{part}-")
    ]


def _tools(contents: Mapping[str, Any]) -> list[Tool]:
    if "apis" in contents:
        return [tool for api, spec in contents["apis"].items() for tool in api_tools(spec, api)]
    listed = (tool for tools in registry_tools().values() for tool in tools)
    servers = set(contents["servers"])
    return [tool for tool in (*mcp_tools().values(), *listed) if tool.server in servers]


def turns_of(run: Mapping[str, Any]) -> Iterator[Turn]:
    """A run's turns, without those in which the agent only asks or answers and the user goes on."""
    parts: list[tuple[str, list[Any]]] = [(run["task"], [])]
    for step in run["steps"]:
        if "user" in step:
            parts.append((step["user"], []))
        parts[-1][1].append(step)
    said, system = "", run.get("system", "")
    history: tuple[str, ...] = ()
    for number, (query, steps) in enumerate(parts):
        states = [AgentState(said, (), system)]
        for step in steps:
            said = step.get("say") or said
            if step["calls"]:
                states.append(AgentState(said, (step.get("saw", ""),), system))
        calls = tuple(tuple(step["calls"]) for step in steps if step["calls"])
        context = tuple(earlier for earlier, _ in parts[:number])
        trace = Trace(query, calls, context, history, run["task"], tuple(states[: len(calls) or 1]))
        implied = tuple(dict.fromkeys(name for step in steps for name in step.get("implied", ())))
        if calls:
            yield Turn(trace, implied, "calls")
        elif any(step.get("absent") for step in steps):
            yield Turn(trace, implied, "absent")
        elif number == len(parts) - 1:
            yield Turn(trace, implied, "none")
        history += tuple(name for group in calls for name in group)


@functools.cache
def pastes() -> list[str]:
    """Texts that ask for nothing, of the kinds that people paste and that tools return."""
    return [row["text"] for row in read_lines(FOLDER / "pastes.jsonl")]
