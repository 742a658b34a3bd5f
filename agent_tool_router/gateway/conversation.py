"""What one connection has searched for and called."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from agent_tool_router.traces import Trace

_HISTORY_LENGTH = 64
_OPEN_SEARCHES = 16


@dataclass(slots=True)
class _Search:
    query: str
    shown: frozenset[str]
    history: tuple[str, ...]
    calls: list[list[str]] = field(default_factory=list)
    last_call: int = 0


class Conversation:
    """Keeps the history, and tells which search each call answers.

    An agent may search several times and then call several tools, so a call goes to the latest of
    those searches that showed its tool. A tool that it knew from before answers none of them.
    """

    def __init__(self, write: Callable[[Trace], None]) -> None:
        self.history: deque[str] = deque(maxlen=_HISTORY_LENGTH)
        self.calls_done = 0
        self.active_at = time.monotonic()
        self._write = write
        self._searches: deque[_Search] = deque(maxlen=_OPEN_SEARCHES)
        self._known: set[str] = set()

    def searched(self, query: str, shown: Iterable[str]) -> None:
        if any(search.calls for search in self._searches):
            self.flush()
        self._searches.append(_Search(query, frozenset(shown), tuple(self.history)))
        self._known |= self._searches[-1].shown
        self.active_at = time.monotonic()

    def called(self, name: str, done_before: int, *, listed: bool = False) -> None:
        """Note a call that succeeded. `done_before` is `calls_done` as the call began."""
        self.calls_done += 1
        self.history.append(name)
        self.active_at = time.monotonic()
        search = next((each for each in reversed(self._searches) if name in each.shown), None)
        if search is None and self._searches and not listed and name not in self._known:
            search = self._searches[-1]  # The search missed, and the agent knew better.
        if search is None or sum(map(len, search.calls)) >= _HISTORY_LENGTH:
            return
        if search.last_call > done_before:
            search.calls[-1].append(name)
        else:
            search.calls.append([name])
        search.last_call = self.calls_done

    def flush(self) -> None:
        """Write the searches that led to calls, and close them all."""
        while self._searches:
            search = self._searches.popleft()
            if search.calls:
                calls = tuple(map(tuple, search.calls))
                self._write(Trace(search.query, calls, history=search.history))
