"""Samples of a log's tasks, whose size does not grow with the log."""

import heapq
from dataclasses import dataclass
from typing import Generic, TypeVar

from agent_tool_router.conversations import Conversation
from agent_tool_router.evaluation.cases import position

MAX_STEPS = 2000
Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Run:
    task: str
    conversation: Conversation

    @property
    def answered_steps(self) -> int:
        """How many of its steps can be scored."""
        return sum(len(turn.answers) for turn in self.conversation.turns)


class TaskSample(Generic[Item]):
    """Keeps the first items that have so many steps, in the order in which tasks are held out."""

    def __init__(self, steps: int) -> None:
        self._room, self._added = steps, 0
        self._last_first: list[tuple[float, int, int, Item]] = []

    def add(self, item: Item, task: str, steps: int) -> list[Item]:
        """Returns the items that no longer fit, which may include this one."""
        self._added += 1
        heapq.heappush(self._last_first, (-position(task), -self._added, steps, item))
        self._room -= steps
        dropped = []
        while self._room + self._last_first[0][2] <= 0:
            _, _, freed, last = heapq.heappop(self._last_first)
            self._room += freed
            dropped.append(last)
        return dropped

    def items(self) -> list[Item]:
        return [item for *_, item in sorted(self._last_first, reverse=True)]
