"""Count every logged step, and keep a bounded sample of them."""

import dataclasses
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.conversations.traces import Step, Trace
from agent_tool_router.model.context import recent
from agent_tool_router.text.passages import passage

MAX_STEPS = 30_000
_MESSAGE_CHARS = 1200


def cap_for(sizes: Iterable[int], budget: int) -> int:
    """The largest per-tool cap (at least 2) that fits the budget. Rare tools keep all steps."""
    ordered = np.sort(np.fromiter(sizes, np.int64))
    shares = (budget - ordered.cumsum() + ordered) // np.arange(len(ordered), 0, -1)
    return max(2, int(shares[ordered > shares][0])) if ordered.sum() > budget else budget


@dataclasses.dataclass(frozen=True, slots=True)
class Sampled:
    """A sampled step, a hash of its conversation, and how many logged steps it represents."""

    step: Step
    conversation: int
    stands_for: float = 1.0


class Sampler:
    """Reservoir sampling with one reservoir per tool. Their shared cap falls as the logs grow."""

    def __init__(self) -> None:
        self.traces = 0
        self.calls: Counter[str] = Counter()
        self.transitions: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._seen: Counter[str] = Counter()
        self._kept: dict[str, list[Sampled]] = defaultdict(list)
        self._until_shrink, self._cap = MAX_STEPS, MAX_STEPS
        self._random = random.Random(0)

    def add(self, trace: Trace) -> None:
        self.traces += 1
        for step in trace.steps():
            self.calls.update(step.tools)
            for before in step.previous:
                for name in step.tools:
                    self.transitions[before][name] += 1 / len(step.previous)
            self._add_to_reservoir(step, trace)

    def sample(self) -> Iterator[Sampled]:
        self._shrink()
        for name, kept in self._kept.items():
            for item in kept:
                yield Sampled(item.step, item.conversation, self._seen[name] / len(kept))

    def _add_to_reservoir(self, step: Step, trace: Trace) -> None:
        name = min(step.tools)
        self._seen[name] += 1
        kept = self._kept[name]
        if len(kept) < self._cap:
            kept.append(self._shortened(step, trace))
            self._until_shrink -= 1
            if not self._until_shrink:
                self._shrink()
        elif (position := self._random.randrange(self._seen[name])) < len(kept):
            kept[position] = self._shortened(step, trace)

    def _shortened(self, step: Step, trace: Trace) -> Sampled:
        query = passage(step.query, _MESSAGE_CHARS)
        context = tuple(passage(message, _MESSAGE_CHARS) for message in recent(step.context))
        # Only the fact that there were results is learned from, never their text.
        state = step.state and AgentState(
            passage(step.state.assistant), ("",) if step.state.results else ()
        )
        shortened = dataclasses.replace(step, query=query, context=context, state=state)
        return Sampled(shortened, hash(trace.conversation))

    def _shrink(self) -> None:
        self._cap = min(self._cap, cap_for(map(len, self._kept.values()), MAX_STEPS))
        for name, kept in self._kept.items():
            if len(kept) > self._cap:
                self._kept[name] = self._random.sample(kept, self._cap)
        self._until_shrink = MAX_STEPS // 4
