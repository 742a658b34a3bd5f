"""A public corpus, de-duplicated and split by task."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import position
from agent_tool_router.tools import Tool


@dataclass(frozen=True)
class Corpus:
    tools: list[Tool]
    train: list[Trace] = field(default_factory=list)
    dev: list[Trace] = field(default_factory=list)
    test: list[Trace] = field(default_factory=list)


def unique_tools(tools: Iterable[Tool]) -> list[Tool]:
    """The first tool of each name."""
    by_name: dict[str, Tool] = {}
    for tool in tools:
        by_name.setdefault(tool.name, tool)
    return list(by_name.values())


def split(tools: Iterable[Tool], traces: Iterable[Trace], test: float = 0.2) -> Corpus:
    """Hold out a share of the tasks as test, and a tenth as dev."""
    corpus = Corpus(unique_tools(tools))
    for trace in dict.fromkeys(traces):
        draw = position(trace.conversation)
        part = corpus.test if draw < test else corpus.dev if draw < test + 0.1 else corpus.train
        part.append(trace)
    return corpus


def conversation(turns: Iterable[tuple[str, list[tuple[str, ...]]]], task: str) -> list[Trace]:
    """One trace for each user message that led to calls."""
    traces: list[Trace] = []
    context: list[str] = []
    history: list[str] = []
    for message, calls in turns:
        if calls:
            traces.append(Trace(message, tuple(calls), tuple(context), tuple(history), task))
        context.append(message)
        history += [name for group in calls for name in group]
    return traces


def in_order(names: Iterable[str]) -> tuple[tuple[str, ...], ...]:
    return tuple((name,) for name in names)
