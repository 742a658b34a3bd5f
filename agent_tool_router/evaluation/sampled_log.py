"""A log that keeps a bounded sample of its tasks while `fit` reads it, since it may be a pipe."""

from collections import Counter
from collections.abc import Iterator

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.sample import TaskSample
from agent_tool_router.learning.sample import MAX_STEPS
from agent_tool_router.logs import Log

_TASK_STEPS = 1000
"""So that one task, such as a request that is repeated all day, cannot fill the sample."""


class SampledLog(Log):
    sample: list[Trace]
    """Once the log is read, traces that have a call, in the order in which tasks are held out."""

    def __iter__(self) -> Iterator[Trace]:
        # As many steps as `fit` learns from, so that a router fitted on them is about as good.
        sample, kept = TaskSample[Trace](MAX_STEPS), Counter[str]()
        for trace in super().__iter__():
            yield trace
            if trace.calls and kept[task := trace.conversation] < _TASK_STEPS:
                kept[task] += len(trace.calls)
                for dropped in sample.add(trace, task, len(trace.calls)):
                    kept[dropped.conversation] -= len(dropped.calls)
                    if not kept[dropped.conversation]:
                        del kept[dropped.conversation]
        self.sample = sample.items()
