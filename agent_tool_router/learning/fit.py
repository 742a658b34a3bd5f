"""Fit a model on logs: usage centroids, transition counts and the next-tool model."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from agent_tool_router.errors import TraceError
from agent_tool_router.index.tool_index import ToolIndex
from agent_tool_router.learning.network import train_next_tool
from agent_tool_router.learning.sample import Sampled, Sampler
from agent_tool_router.learning.steps import EncodedSteps, Progress
from agent_tool_router.logs import Log
from agent_tool_router.model.model import Model
from agent_tool_router.tools import Tool

_log = logging.getLogger(__name__)


def fit_model(model: Model, source: Any, progress: Progress | None = None) -> Model:
    report = progress or _silent
    fitted, steps = fit_counts(model, source, "logs", report)
    if steps is None:
        return fitted
    fitted = dataclasses.replace(fitted, replay=steps.add_to_replay(model.replay))
    return dataclasses.replace(fitted, next_tool=train_next_tool(fitted, report))


def _silent(stage: str, done: int, total: int) -> None:
    """Report no progress."""


def fit_counts(
    model: Model, source: Any, name: str, progress: Progress = _silent
) -> tuple[Model, EncodedSteps | None]:
    """Add usage centroids and transition counts. Also returns the encoded steps, if any."""
    log, sampler = source if isinstance(source, Log) else Log(source), Sampler()
    for trace in log:
        sampler.add(trace)
        if sampler.traces % 500 == 0:
            progress("Reading", sampler.traces, 0)
    progress("Reading", sampler.traces, sampler.traces)
    tool_index = _with_logged_tools(model, log.tools, sampler.calls)
    origin = {"tools_from_logs": True} if _catalog_is_from_logs(model) else {}
    model = dataclasses.replace(model, tool_index=tool_index)
    names = _Names(tool_index)
    _report_unknown(sampler.calls, names)
    sample = [item for item in map(names.rename, sampler.sample()) if item.step.tools]
    if not sample:
        return model, None
    steps = EncodedSteps(sample, model.encoder, progress)
    transitions: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for before, counts in sampler.transitions.items():
        for after, count in counts.items():
            if (first := names[before]) and (second := names[after]):
                transitions[first][second] += count
    fitted = dataclasses.replace(
        model,
        usage=steps.add_to_usage(model.usage),
        transitions=model.transitions.added(transitions),
        sources=(*model.sources, {"name": name, "part": "usage", "count": sampler.traces} | origin),
    )
    return fitted, steps


def _catalog_is_from_logs(model: Model) -> bool:
    """Whether the catalog is empty, or was first built by fitting an empty one on logs."""
    return not model.tool_index.tools or any(
        "tools_from_logs" in source for source in model.sources
    )


def _with_logged_tools(
    model: Model, declared: Mapping[str, Tool], called: Counter[str]
) -> ToolIndex:
    """The tool index, with the tools that the logs declare added.

    A name that is called but never declared may be retired or made up, so it is added only to a
    catalog that is built from logs.
    """
    index, tools = model.tool_index, dict(declared)
    if _catalog_is_from_logs(model):
        tools |= {name: Tool(name) for name in called if name not in declared}
    new = [tool for name, tool in tools.items() if index.resolve(name) is None]
    return index.edited(new, (), model.encoder) if new else index


class _Names(dict[str, str | None]):
    """Maps a name in the logs to the catalog's name for that tool, or to None."""

    def __init__(self, tool_index: ToolIndex) -> None:
        self._tool_index = tool_index

    def __missing__(self, name: str) -> str | None:
        number = self._tool_index.resolve(name)
        self[name] = None if number is None else self._tool_index.tools[number].name
        return self[name]

    def rename(self, item: Sampled) -> Sampled:
        renamed: dict[str, Any] = {
            field: tuple(filter(None, map(self.__getitem__, getattr(item.step, field))))
            for field in ("history", "previous", "tools", "later")
        }
        renamed["previous"] = renamed["previous"] or renamed["history"][-1:]
        renamed["later"] = tuple(name for name in renamed["later"] if name not in renamed["tools"])
        return dataclasses.replace(item, step=dataclasses.replace(item.step, **renamed))


def _report_unknown(calls: Counter[str], names: _Names) -> None:
    unknown = Counter({name: count for name, count in calls.items() if names[name] is None})
    if not unknown:
        return
    examples = ", ".join(repr(name) for name, _ in unknown.most_common(5))
    if len(unknown) == len(calls):
        raise TraceError(
            f"traces: none of the tools called is in the catalog ({examples}). Add them with "
            "with_tools, or fit Router.from_tools([]) to learn from the logs alone"
        )
    _log.warning(
        "%d calls were not learned from, because their %d tools are not in the catalog: %s",
        unknown.total(),
        len(unknown),
        examples,
    )
