"""The hints that apply to one catalog, by tool number, made searchable."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from agent_tool_router.hints.hints import example_key
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.index.lexical import LexicalIndex, entries_of
from agent_tool_router.index.tool_index import ToolIndex
from agent_tool_router.index.top_k import Numbers
from agent_tool_router.model.encoded_hints import EncodedHints
from agent_tool_router.text.passages import passage
from agent_tool_router.text.terms import Terms, word_terms
from agent_tool_router.text.words import words


class HintIndex:
    def __init__(self, encoded: EncodedHints, tool_index: ToolIndex) -> None:
        self.examples = Examples(encoded, tool_index)
        self.tasks = Tasks(encoded, tool_index)
        self.needs: dict[int, list[int]] = {}
        """The tools that each tool needs, the most important first."""
        for name, own in encoded.hints.tools.items():
            if (number := encoded.number_of(name, tool_index)) is not None:
                needed = (encoded.number_of(need, tool_index, number) for need in own.needs)
                both = dict.fromkeys([*self.needs.get(number, ()), *needed])
                self.needs[number] = [need for need in both if need not in (None, number)]  # type: ignore[misc]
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
        self.by_key: dict[str, list[int]] = defaultdict(list)
        terms: dict[int, Counter[int]] = defaultdict(Counter)
        for number, _, text in kept:
            self.by_key[example_key(text)].append(number)
            terms[number].update(_terms(text))
        hashes, documents, counts = entries_of(map(dict, terms.values()))
        added = hashes, np.fromiter(terms, np.int32)[documents], counts
        self.text = tool_index.text.with_terms(added)
        """Each tool's own terms and those of its examples."""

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
        queries = (_terms(encoded.hints.tasks[row].query) for row in rows)
        self.text = LexicalIndex.of(self.size, entries_of(queries))
        self.counts = _counts(self.tools, tool_index)
        self.first_counts = _counts(self.tools[self.steps == 1], tool_index)
        servers = tool_index.servers
        uses = np.unique(np.stack([servers[self.tools], self.owners]), axis=1)[0]
        self.server_counts = np.bincount(uses, minlength=len(tool_index.server_sizes))[servers]
        """For each tool, how many tasks use its server."""


def _terms(text: str) -> Terms:
    return word_terms(words(passage(text)))


def _counts(numbers: Iterable[int], tool_index: ToolIndex) -> Numbers:
    return np.bincount(np.fromiter(numbers, np.intp), minlength=len(tool_index.tools))
