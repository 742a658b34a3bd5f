"""The hints that apply to one catalog, by tool number, made searchable."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from agent_tool_router.hints.hints import example_key
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.index.lexical import LexicalIndex, entries_of, summed
from agent_tool_router.index.tool_index import ToolIndex
from agent_tool_router.index.top_k import Numbers
from agent_tool_router.model.encoded_hints import EncodedHints
from agent_tool_router.text.passages import passage
from agent_tool_router.text.terms import word_terms
from agent_tool_router.text.words import words

_DESCRIPTION_WEIGHT = 2


class HintIndex:
    def __init__(self, encoded: EncodedHints, tool_index: ToolIndex) -> None:
        self.examples = Examples(encoded, tool_index)
        self.tasks = Tasks(encoded, tool_index)
        self.dense = DenseIndex(
            np.concatenate([self.examples.centroids.levels, self.tasks.dense.levels])
        )
        """The centroids and then the tasks, so that one scan scores both."""
        self.text = _lexical_index(self.examples, self.tasks, tool_index)
        """Each tool's terms with those of its examples, and then each task's."""
        self.needs: dict[int, list[int]] = {}
        """The tools that each tool needs, the most important first."""
        for name, own in encoded.hints.tools.items():
            if (number := encoded.number_of(name, tool_index)) is not None:
                needed = (encoded.number_of(need, tool_index, number) for need in own.needs)
                known = (need for need in needed if need is not None and need != number)
                self.needs[number] = list(dict.fromkeys([*self.needs.get(number, ()), *known]))
        self.needed_by = _counts((n for own in self.needs.values() for n in own), tool_index)
        self.has_needs = _counts((n for n, own in self.needs.items() if own), tool_index) > 0
        self.hinted = (self.examples.counts + self.tasks.counts + self.needed_by) > 0
        """Whether the hints say anything that could raise each tool."""


class Examples:
    """Rows are sorted by tool: those of tool `n` start at `starts[n]`."""

    def __init__(self, encoded: EncodedHints, tool_index: ToolIndex) -> None:
        numbers = {name: encoded.number_of(name, tool_index) for name in encoded.hints.tools}
        kept = sorted(
            (number, row, text)
            for row, (name, text) in enumerate(encoded.hints.examples)
            if (number := numbers[name]) is not None
        )
        self.tools = np.array([number for number, _, _ in kept], np.intp)
        self.dense = DenseIndex(encoded.examples.levels[[row for _, row, _ in kept]])
        self.counts = _counts(self.tools, tool_index)
        self.starts = self.counts.cumsum() - self.counts
        self.owners = self.counts.nonzero()[0]
        """The tools that have examples."""
        sums = _DESCRIPTION_WEIGHT * tool_index.dense.vectors(self.owners)
        np.add.at(sums, self.owners.searchsorted(self.tools), self.dense.vectors())
        self.centroids = DenseIndex.of(sums)
        """For each of `owners`, the mean embedding of its description and its examples."""
        self.by_key: dict[str, list[int]] = defaultdict(list)
        for number, _, text in kept:
            self.by_key[example_key(text)].append(number)
        self.texts = [text for _, _, text in kept]

    def tools_of(self, query: str) -> list[int]:
        """The tools that have this very request as an example."""
        return list(dict.fromkeys(self.by_key.get(example_key(query), ())))


class Tasks:
    """The tasks that call a tool of the catalog. `tools` holds each one's tools, task by task."""

    def __init__(self, encoded: EncodedHints, tool_index: ToolIndex) -> None:
        rows: list[int] = []
        entries: list[tuple[int, int, int]] = []
        self.successors: dict[int, Counter[int]] = defaultdict(Counter)

        def known(names: Iterable[str]) -> list[int]:
            numbers = (encoded.number_of(name, tool_index) for name in names)
            return [number for number in numbers if number is not None]

        for row, task in enumerate(encoded.hints.tasks):
            steps: dict[int, int] = {}
            before = known(task.history)[-1:]
            for step, group in enumerate(filter(None, map(known, task.calls)), 1):
                for number in group:
                    steps.setdefault(number, step)
                for number in before:
                    self.successors[number].update(group)
                before = group
            entries += [(len(rows), number, step) for number, step in steps.items()]
            rows += [row] * bool(steps)
        self.size = len(rows)
        self.owners, self.tools, self.steps = np.array(entries, np.intp).reshape(-1, 3).T.copy()
        """For each entry its task, its tool, and the step (from 1) that first calls the tool."""
        self.dense = DenseIndex(encoded.tasks.levels[rows])
        self.texts = [encoded.hints.tasks[row].query for row in rows]
        self.counts = _counts(self.tools, tool_index)
        self.called = self.counts.nonzero()[0]
        self.first_counts = _counts(self.tools[self.steps == 1], tool_index)
        servers = tool_index.servers
        uses = np.unique(np.stack([servers[self.tools], self.owners]), axis=1)[0]
        self.server_counts = np.bincount(uses, minlength=len(tool_index.server_sizes))[servers]
        """For each tool, how many tasks use its server."""


def _lexical_index(examples: Examples, tasks: Tasks, tool_index: ToolIndex) -> LexicalIndex:
    tools, texts = len(tool_index.tools), (*examples.texts, *tasks.texts)
    terms, rows, counts = entries_of(word_terms(words(passage(text))) for text in texts)
    documents = np.append(examples.tools, tools + np.arange(tasks.size))[rows]
    entries = summed(tool_index.text.entries(), (terms, documents, counts))
    return LexicalIndex.of(tools + tasks.size, entries)


def _counts(numbers: Iterable[int], tool_index: ToolIndex) -> Numbers:
    return np.bincount(np.fromiter(numbers, np.intp), minlength=len(tool_index.tools))
