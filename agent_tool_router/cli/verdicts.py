"""What `train` says of its check, and of what a replaced router had and the new one lacks."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from agent_tool_router.evaluation.fit_check import LEAST_TASKS, METRIC, Difference
from agent_tool_router.evaluation.summary import counted
from agent_tool_router.hints import read_hints
from agent_tool_router.router import Router

_NAMED = 5


def on_fitting(difference: Difference) -> str:
    if difference.gain is None:
        return f"There are too few tasks to tell whether fitting helped {_count(difference)}."
    verdicts = {"better": "helped", "worse": "did harm", "unclear": "made no clear difference"}
    return f"Fitting {verdicts[difference.verdict]}: {_figures(difference)}."


def on_replacing(difference: Difference) -> str:
    if difference.gain is None:
        return f"There are too few tasks to compare it with the old router {_count(difference)}."
    verdicts = {"better": "better", "worse": "clearly worse", "unclear": "not clearly worse"}
    return f"It is {verdicts[difference.verdict]} than the old router: {_figures(difference)}."


def as_json(difference: Difference | None) -> dict[str, Any] | None:
    if difference is None:
        return None
    return {"verdict": difference.verdict, "metric": METRIC, **asdict(difference)}


def is_clearly_worse(old: Router, new: Router, difference: Difference | None) -> bool:
    """By the measured difference. With none, by a loss greater than that of a few tools."""
    if difference and difference.gain:
        return difference.verdict == "worse"
    return 2 * len(_lost_tools(old, new)) > len(old.tools) or any(_lost_knowledge(old, new))


def losses(old: Router, new: Router) -> Iterator[str]:
    """What the logs may never ask for, so that no score would show its loss."""
    if lost := _lost_tools(old, new):
        names = ", ".join(map(repr, lost[:_NAMED])) + (", ..." if len(lost) > _NAMED else "")
        yield f"the new router lacks {counted(len(lost), 'tool')} of the old one: {names}"
    yield from _lost_knowledge(old, new)


def _lost_tools(old: Router, new: Router) -> list[str]:
    return [tool.name for tool in old.tools if new.find(tool.name) is None]


def _lost_knowledge(old: Router, new: Router) -> Iterator[str]:
    described = (new.find(tool.name) for tool in old.tools if tool.description)
    if bare := sum(tool is not None and not tool.description for tool in described):
        yield f"the new router lacks the old one's descriptions of {counted(bare, 'tool')}"
    if read_hints(old.hints).names and not read_hints(new.hints).names:
        yield "the old router has hints and the new one has none; --hints or --model gives it some"
    if _is_fitted(old) and not _is_fitted(new):
        yield "the old router was fitted on logs and the new one is not; --model keeps that"


def _is_fitted(router: Router) -> bool:
    return any(source["name"] == "logs" for source in router.sources)


def _count(difference: Difference) -> str:
    return f"({difference.tasks} could be held out, and it takes {LEAST_TASKS})"


def _figures(difference: Difference) -> str:
    gain = difference.gain
    assert gain is not None
    tasks = "held-out tasks" if difference.held_out else "tasks that both were fitted on"
    return (
        f"on {difference.tasks} {tasks}, {METRIC} went from {difference.before:.0%} to "
        f"{difference.after:.0%} (95% interval {gain.low * 100:+.0f} to {gain.high * 100:+.0f} "
        "points)"
    )
