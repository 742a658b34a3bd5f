"""What one connection has searched for and called."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from agent_tool_router.conversations.traces import Trace

_HISTORY_LENGTH = 64
_OPEN_SEARCHES = 16


@dataclass(slots=True)
class _Search:
    query: str
    ranks: dict[str, int]
    """The rank of each tool that the search returned, from 0."""
    history: tuple[str, ...]
    calls: list[list[str]] = field(default_factory=list)
    last_call: int = 0


class AgentSession:
    """Keeps a session's call history, and attributes each call to the search that found its tool.

    An agent may search several times before it calls, and results include unrelated tools. A wrong
    trace would train the router wrongly, so an ambiguous call is attributed to no search.
    """

    def __init__(self, write: Callable[[Trace], None]) -> None:
        self.history: deque[str] = deque(maxlen=_HISTORY_LENGTH)
        self.calls_done = 0
        self.active_at = time.monotonic()
        self._write = write
        self._searches: list[_Search] = []
        self._found_by: dict[str, str] = {}
        self._best_of_unanswered: dict[str, str] = {}

    def searched(self, query: str, shown: Iterable[str]) -> None:
        if len(self._searches) == _OPEN_SEARCHES or any(each.calls for each in self._searches):
            self.flush()
        ranks = {name: rank for rank, name in enumerate(shown)}
        # A repeated query, as with a higher limit, replaces the earlier search.
        self._searches = [each for each in self._searches if each.query != query]
        self._searches.append(_Search(query, ranks, tuple(self.history)))
        self.active_at = time.monotonic()

    def called(self, name: str, done_before: int, *, listed: bool = False) -> None:
        """Record a successful call. `done_before` is `calls_done` at the time the call began."""
        self.calls_done += 1
        self.history.append(name)
        self.active_at = time.monotonic()
        search = self._finder_of(name, listed)
        if search is None or sum(map(len, search.calls)) >= _HISTORY_LENGTH:
            return
        if search.last_call > done_before:
            search.calls[-1].append(name)
        else:
            search.calls.append([name])
        search.last_call = self.calls_done

    def flush(self) -> None:
        """Write the searches that led to calls, and close them all."""
        if self._searches:
            self._best_of_unanswered = {}
        while self._searches:
            search = self._searches.pop(0)
            if search.calls:
                trace = Trace(search.query, tuple(map(tuple, search.calls)), history=search.history)
                self._found_by |= dict.fromkeys(trace.tools, search.query)
                self._write(trace)
            elif search.ranks:
                # The agent may still call this search's top tool after its next search.
                self._best_of_unanswered[next(iter(search.ranks))] = search.query

    def _finder_of(self, name: str, listed: bool) -> _Search | None:
        showing = [search for search in self._searches if name in search.ranks]
        if first_in := [search for search in showing if search.ranks[name] == 0]:
            return first_in[0] if len(first_in) == 1 else None
        if listed or len(showing) != 1:
            return None
        query = showing[0].query
        earlier = {self._found_by.get(name, query), self._best_of_unanswered.get(name, query)}
        return showing[0] if earlier == {query} else None
