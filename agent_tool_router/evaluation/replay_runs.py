"""Choose the conversations of a log to replay, and give their calls the catalog's names."""

import dataclasses
import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence

from agent_tool_router.conversations import Call, Conversation, Turn
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.bare_traces import conversations_of
from agent_tool_router.evaluation.cases import position
from agent_tool_router.evaluation.dataset import Dataset
from agent_tool_router.evaluation.sample import Run
from agent_tool_router.router import Router

LONGEST_RUN = 200
"""The most requests of one conversation, since the selector reads all the messages at each."""


def runs_to_replay(router: Router, dataset: Dataset, max_steps: int) -> list[Conversation]:
    """Conversations that have a call, in the order of the scored tasks, up to `max_steps` steps."""
    runs = heapq.merge(dataset.runs, _bare_runs(dataset.traces), key=lambda r: position(r.task))
    chosen, steps = [], 0
    for run in runs:
        conversation = Conversation(tuple(_turns(run.conversation, router)))
        if conversation.calls:
            chosen.append(conversation)
            steps += sum(len(turn.groups) or 1 for turn in conversation.turns)
        if steps >= max_steps:
            break
    return chosen


def _bare_runs(traces: Sequence[Trace]) -> Iterator[Run]:
    by_task = defaultdict(list)
    for trace in traces:
        if not trace.states:  # One that has them came from a conversation.
            by_task[trace.conversation].append(trace)
    for task in sorted(by_task, key=position):
        yield from (Run(task, conversation) for conversation in conversations_of(by_task[task]))


def _turns(conversation: Conversation, router: Router) -> Iterator[Turn]:
    room = LONGEST_RUN
    for turn in conversation.turns:
        if room <= 0:
            break
        groups = [[_renamed(call, router) for call in group] for group in turn.groups[: room - 1]]
        yield dataclasses.replace(turn, groups=groups)
        room -= len(groups) + 1


def _renamed(call: Call, router: Router) -> Call:
    tool = router.find(call.name)
    return dataclasses.replace(call, name=tool.name) if tool else call
