"""A sample of a log's whole conversations, whose size does not grow with the log."""

import heapq
from dataclasses import dataclass

from agent_tool_router.conversations import Conversation
from agent_tool_router.evaluation.cases import position

MAX_STEPS = 2000


@dataclass(frozen=True, slots=True)
class Run:
    task: str
    conversation: Conversation

    @property
    def answered_steps(self) -> int:
        """How many of its steps can be scored."""
        return sum(len(turn.answers) for turn in self.conversation.turns)


class RunSample:
    """Keeps the first runs that have so many steps, in the order in which tasks are held out."""

    def __init__(self, steps: int) -> None:
        self._room, self._added = steps, 0
        self._last_first: list[tuple[float, int, Run]] = []

    def add(self, run: Run) -> None:
        self._added += 1
        heapq.heappush(self._last_first, (-position(run.task), -self._added, run))
        self._room -= run.answered_steps
        while self._room + self._last_first[0][-1].answered_steps <= 0:
            self._room += heapq.heappop(self._last_first)[-1].answered_steps

    def runs(self) -> list[Run]:
        return [run for _, _, run in sorted(self._last_first, reverse=True)]
