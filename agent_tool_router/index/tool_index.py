"""A set of tools with their indexes."""

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.index.deprecation import advised_names
from agent_tool_router.index.lexical import LexicalIndex, entries_of
from agent_tool_router.index.top_k import alphabetical_order
from agent_tool_router.index.traits import DEPRECATED, traits_of
from agent_tool_router.text.passages import tool_text
from agent_tool_router.text.terms import Terms, TermVector, gram_terms, tool_terms
from agent_tool_router.text.words import words
from agent_tool_router.tools import Tool

_IDENTIFIER = re.compile(r"\w[\w./-]*\w|\w")
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]|\w-\w")
_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class ToolIndex:
    tools: tuple[Tool, ...]
    dense: DenseIndex
    text: LexicalIndex
    """Stems of the name, the description and the parameters."""
    spelling: LexicalIndex
    """Runs of letters of the name."""
    traits: NDArray[np.bool_]

    @classmethod
    def empty(cls, width: int) -> "ToolIndex":
        nothing = LexicalIndex.of(0, entries_of([]))
        dense = DenseIndex(np.zeros((0, width), np.int8))
        return cls((), dense, nothing, nothing, np.zeros((0, 4), bool))

    def for_tools(self, tools: Sequence[Tool], encoder: Encoder) -> "ToolIndex":
        """An index of just these tools, in this order. Only those that differ are read anew."""
        sources = np.array([self._number_of_equal(tool) for tool in tools], np.intp)
        is_new = sources < 0
        new = list(compress(tools, is_new))
        levels = [self.dense.levels]
        for start in range(0, len(new), _CHUNK):
            texts = [tool_text(tool) for tool in new[start : start + _CHUNK]]
            levels.append(DenseIndex.of(encoder.embed_tools(texts)).levels)
        traits = np.array([traits_of(tool) for tool in new], bool).reshape(-1, 4)
        # Each tool's row, once the new rows follow the old ones.
        rows = np.where(is_new, len(self.tools) + is_new.cumsum() - 1, sources)
        return ToolIndex(
            tuple(tools),
            DenseIndex(np.concatenate(levels)[rows]),
            self.text.edited(sources, map(tool_terms, new)),
            self.spelling.edited(sources, map(_name_grams, new)),
            np.concatenate([self.traits, traits])[rows],
        )

    def edited(self, add: Sequence[Tool], remove: Collection[str], encoder: Encoder) -> "ToolIndex":
        """Without `remove` and with `add`, which replaces tools of the same name."""
        unchanged = {tool.name for tool in add if self._number_of_equal(tool) >= 0}
        added = [tool for tool in add if tool.name not in unchanged]
        gone = {*remove, *(tool.name for tool in added)} - unchanged
        return self.for_tools([*(t for t in self.tools if t.name not in gone), *added], encoder)

    def _number_of_equal(self, tool: Tool) -> int:
        """The number of the indexed tool that equals this one, or -1."""
        number = self.numbers.get(tool.name, -1)
        try:
            return number if number >= 0 and tool in (self.tools[number],) else -1
        except ValueError:  # Metadata may hold an array, whose comparison is not one truth value.
            return -1

    def __getitem__(self, name: str) -> Tool:
        return self.tools[self.numbers[name]]

    @functools.cached_property
    def numbers(self) -> dict[str, int]:
        return {tool.name: number for number, tool in enumerate(self.tools)}

    @functools.cached_property
    def servers(self) -> NDArray[np.intp]:
        """A number for each tool's server. Those with none count as one more, numbered 0."""
        numbers: dict[str | None, int] = {None: 0}
        return np.array([numbers.setdefault(t.server, len(numbers)) for t in self.tools], np.intp)

    @functools.cached_property
    def server_sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.servers)

    def name_similarity(self, number: int) -> Vectors:
        """How like this tool's name each other's is. With no servers, that tells its siblings."""
        alike = self.spelling.cosines(TermVector.of(_name_grams(self.tools[number])))
        alike[number] = 0
        return alike

    @functools.cached_property
    def tie_order(self) -> NDArray[np.intp]:
        """Each tool's place by name, so that ties do not hang on the order of the catalog."""
        return alphabetical_order([tool.name for tool in self.tools])

    @functools.cached_property
    def _spellings(self) -> dict[str, list[int]]:
        spellings = defaultdict(list)
        for number, tool in enumerate(self.tools):
            for name in {tool.name.casefold(), tool.bare_name.casefold()}:
                spellings[name].append(number)
        return dict(spellings)

    def resolve(self, name: str) -> int | None:
        """The tool of this name, or the only one of this bare name."""
        if name in self.numbers:
            return self.numbers[name]
        found = [
            n for n in self._spellings.get(name.casefold(), ()) if self.tools[n].bare_name == name
        ]
        return found[0] if len(found) == 1 else None

    def resolve_all(self, names: Iterable[str]) -> list[int]:
        return [number for number in map(self.resolve, names) if number is not None]

    def named(self, query: str) -> list[int]:
        """The tools whose name is the whole query; the one that has it in full first."""
        query = query.strip()
        name = (
            query if query.casefold() in self._spellings else query.strip("`'\"").removesuffix("()")
        )
        found = self._spellings.get(name.casefold(), [])
        return sorted(found, key=lambda number: self.tools[number].name != name)

    def mentioned(self, text: str) -> list[int]:
        """The tools whose name stands in the text, where it cannot be an ordinary word."""
        if not _LOOKS_LIKE_CODE.search(text):
            return []
        return [
            number
            for name in dict.fromkeys(filter(_LOOKS_LIKE_CODE.search, _IDENTIFIER.findall(text)))
            for number in self._spellings.get(name.casefold(), ())
            if name in (self.tools[number].name, self.tools[number].bare_name)
        ]

    @functools.cached_property
    def _replacements(self) -> dict[int, int | None]:
        return {}

    def replacement(self, deprecated: int) -> int | None:
        """The current tool that a deprecated one names, by way of any other deprecated ones."""
        if deprecated not in self._replacements:
            number: int | None = deprecated
            passed = set()
            while number is not None and self.traits[number, DEPRECATED]:
                passed.add(number)
                named = [n for n in self._advised(number) if n not in passed]
                # A notice may name one tool for this job, and another for something else.
                cosines = self.dense.cosines(self.dense.vectors(number))[named]
                number = named[cosines.argmax()] if named else None
            self._replacements[deprecated] = number
        return self._replacements[deprecated]

    def _advised(self, deprecated: int) -> Iterator[int]:
        """A bare name in a notice means a tool of the same server."""
        tool = self.tools[deprecated]
        for name in advised_names(tool):
            for number in self._spellings.get(name.casefold(), ()):
                other = self.tools[number]
                if other.server == tool.server or (other.server and other.name == name):
                    yield number


def _name_grams(tool: Tool) -> Terms:
    return gram_terms(words(tool.bare_name))
