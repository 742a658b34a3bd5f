"""Turn the misses of the worst tools into hints."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.mistakes import all_misses, worst_tools
from agent_tool_router.evaluation.results import Evaluation
from agent_tool_router.evaluation.wordings import asks_for_several, stands_alone
from agent_tool_router.hints import Hints, ToolHints
from agent_tool_router.hints.hints import example_key
from agent_tool_router.index.traits import READS, traits_of

_EXAMPLES, _NEEDS, _TASKS = 5, 3, 3
"""The most that are offered for one tool."""

_LONGEST_REQUEST = 2000


def suggested_hints(evaluation: Evaluation) -> Hints:
    """Hints that the router does not have yet. No request is in them twice."""
    suggestions, missed = _Suggestions(evaluation), defaultdict(list)
    for miss in all_misses(evaluation):
        missed[miss.needed].append(miss.case)
    for tool in worst_tools(evaluation):
        for case in missed[tool.name]:
            suggestions.add(tool.name, case)
    return suggestions.hints()


class _Suggestions:
    def __init__(self, evaluation: Evaluation) -> None:
        self._requests = _Requests(evaluation)
        self._tools, self._given = evaluation.tools, evaluation.hints
        texts = [text for _, text in self._given.examples] + [t.query for t in self._given.tasks]
        self._quoted = set(map(example_key, texts))
        self._examples: dict[str, list[str]] = defaultdict(list)
        self._needs: dict[str, list[str]] = defaultdict(list)
        self._tasks: dict[str, list[Trace]] = defaultdict(list)

    def add(self, missed: str, case: Case) -> None:
        request = self._requests.of(case)
        served = self._requests.served_by(missed, request)
        for name in served:
            self._add_need(name, missed)
        key = example_key(request.query)
        if key in self._quoted or len(request.query) > _LONGEST_REQUEST:
            return
        if not stands_alone(request):
            return
        asked = self._requests.asked_for(request)
        if asked == missed:
            if len(self._examples[missed]) < _EXAMPLES:
                self._examples[missed].append(request.query)
                self._quoted.add(key)
                # The example puts its tool first, so the look-ups must come along.
                for name in request.tools:
                    if missed in self._requests.served_by(name, request):
                        self._add_need(missed, name)
        elif not (asked and served) and len(self._tasks[missed]) < _TASKS:
            calls = (tuple(n for n in group if n in self._tools) for group in request.calls)
            self._tasks[missed].append(Trace(request.query, tuple(calls)))
            self._quoted.add(key)

    def hints(self) -> Hints:
        tools = {
            name: ToolHints(tuple(self._examples[name]), tuple(self._needs[name]))
            for name in (*self._examples, *self._needs)
            if self._examples[name] or self._needs[name]
        }
        return Hints(tools, tuple(task for own in self._tasks.values() for task in own))

    def _add_need(self, name: str, need: str) -> None:
        needs = self._needs_of(name)
        if need not in needs and len(needs) < _NEEDS and name not in self._needs_of(need):
            self._needs[name].append(need)

    def _needs_of(self, name: str) -> list[str]:
        return [*self._given.tools.get(name, ToolHints()).needs, *self._needs[name]]


class _Requests:
    """The scored requests, whole, and the part that each tool played in them."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._tools = evaluation.tools
        requests = list(dict.fromkeys(map(self.of, evaluation.cases)))
        self._calls = Counter(name for request in requests for name in request.tools)
        self._pairs = Counter(pair for request in requests for pair in set(_in_order(request)))
        self._followed = {example_key(r.context[-1]) for r in requests if r.context}
        self._goals: dict[str, set[str | None]] = defaultdict(set)
        for request in requests:
            self._goals[example_key(request.query)].add(self._goal(request))

    def of(self, case: Case) -> Trace:
        """A labelled row's tools have no order, so they make one group."""
        names = (next((n for n in need if n in self._tools), need[0]) for need in case.gold)
        return case.trace or Trace(case.query, (tuple(names),), case.context, case.history)

    def asked_for(self, request: Trace) -> str | None:
        """The one tool that these words ask for, wherever they were said."""
        key = example_key(request.query)
        goal, *others = self._goals[key]
        # A look-up may only have opened a task that the user's next message went on with.
        if goal and self._looks_up(goal) and key in self._followed:
            return None
        return None if others else goal

    def served_by(self, name: str, request: Trace) -> list[str]:
        """The tools for which `name` looked something up in this request, as it mostly does."""
        if not self._looks_up(name):
            return []
        at = next(at for at, group in enumerate(request.calls) if name in group)
        later = request.calls[at + 1 :]
        acting = ([n for n in group if not self._looks_up(n)] for group in later)
        # Two things that were asked for may follow each other once by chance.
        least = 2 if asks_for_several(request.query) else 1
        return [
            tool
            for tool in next(filter(None, acting), later[-1] if later else ())
            if tool != name and tool in self._tools
            if self._pairs[name, tool] >= max(least, self._calls[tool] / 2)
        ]

    def _goal(self, request: Trace) -> str | None:
        """The request's only tool, or its last if the others merely looked things up for it."""
        *before, last = request.tools
        if not before:
            return last
        if set(request.calls[-1]) != {last} or asks_for_several(request.query):
            return None
        return last if all(map(self._looks_up, before)) else None

    def _looks_up(self, name: str) -> bool:
        return name in self._tools and traits_of(self._tools[name])[READS]


def _in_order(request: Trace) -> Iterator[tuple[str, str]]:
    """Each tool of the request, after each that was called before it in the conversation."""
    earlier = set(request.history)
    for group in request.calls:
        yield from ((first, second) for first in earlier for second in group)
        earlier.update(group)
