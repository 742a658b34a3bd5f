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
from agent_tool_router.index.server_names import ServerNames
from agent_tool_router.index.signatures import Signatures, signatures_of
from agent_tool_router.index.top_k import alphabetical_order
from agent_tool_router.index.traits import DEPRECATED, traits_of
from agent_tool_router.text.passages import tool_text
from agent_tool_router.text.terms import Terms, TermVector, gram_terms, tool_terms
from agent_tool_router.text.words import identifiers, words
from agent_tool_router.tools import Tool

_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]|\w-\w")


@dataclass(frozen=True, eq=False)
class ToolIndex:
    """A catalog and its indexes. A tool's number is its position in `tools` and in each index."""

    tools: tuple[Tool, ...]
    dense: DenseIndex
    text: LexicalIndex
    """Stems of the name, the description and the parameters."""
    spelling: LexicalIndex
    """Character n-grams of the name."""
    traits: NDArray[np.bool_]
    signatures: Signatures

    @classmethod
    def empty(cls, width: int) -> "ToolIndex":
        nothing = LexicalIndex.of(0, entries_of([]))
        dense = DenseIndex(np.zeros((0, width), np.int8))
        return cls((), dense, nothing, nothing, np.zeros((0, 4), bool), signatures_of(()))

    def for_tools(self, tools: Sequence[Tool], encoder: Encoder) -> "ToolIndex":
        """An index of just these tools, in this order. Unchanged tools reuse their rows."""
        sources = np.array([self._number_of_equal(tool) for tool in tools], np.intp)
        is_new = sources < 0
        new = list(compress(tools, is_new))
        added = DenseIndex.of_texts(list(map(tool_text, new)), encoder, self.dense.width)
        traits = np.array([traits_of(tool) for tool in new], bool).reshape(-1, 4)
        # Each tool's row in the old rows followed by the new rows.
        rows = np.where(is_new, len(self.tools) + is_new.cumsum() - 1, sources)
        return ToolIndex(
            tuple(tools),
            DenseIndex(np.concatenate([self.dense.levels, added.levels])[rows]),
            self.text.edited(sources, map(tool_terms, new)),
            self.spelling.edited(sources, map(_name_grams, new)),
            np.concatenate([self.traits, traits])[rows],
            np.concatenate([self.signatures, signatures_of(new)])[rows],
        )

    def edited(self, add: Sequence[Tool], remove: Collection[str], encoder: Encoder) -> "ToolIndex":
        """A new index without `remove` and with `add`, which replaces tools of the same name."""
        unchanged = {tool.name for tool in add if self._number_of_equal(tool) >= 0}
        added = [tool for tool in add if tool.name not in unchanged]
        gone = {*remove, *(tool.name for tool in added)} - unchanged
        return self.for_tools([*(t for t in self.tools if t.name not in gone), *added], encoder)

    def _number_of_equal(self, tool: Tool) -> int:
        """The number of the indexed tool that equals this one, or -1."""
        number = self.numbers.get(tool.name, -1)
        try:
            return number if number >= 0 and tool in (self.tools[number],) else -1
        except ValueError:  # Metadata may hold a numpy array, for which `==` has no truth value.
            return -1

    def __getitem__(self, name: str) -> Tool:
        return self.tools[self.numbers[name]]

    @functools.cached_property
    def numbers(self) -> dict[str, int]:
        return {tool.name: number for number, tool in enumerate(self.tools)}

    @functools.cached_property
    def servers(self) -> NDArray[np.intp]:
        """Each tool's server, as a number. All tools without a server share the number 0."""
        return np.array([self._server_numbers[tool.server] for tool in self.tools], np.intp)

    @functools.cached_property
    def _server_numbers(self) -> dict[str | None, int]:
        names = dict.fromkeys([None, *(tool.server for tool in self.tools)])
        return {name: number for number, name in enumerate(names)}

    @functools.cached_property
    def server_sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.servers)

    def members(self, servers: Iterable[int]) -> NDArray[np.intp]:
        """The numbers of these servers' tools."""
        order, ends = self._by_server
        sizes = self.server_sizes
        return np.concatenate([order[ends[s] - sizes[s] : ends[s]] for s in set(servers)])

    @functools.cached_property
    def _by_server(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return self.servers.argsort(), self.server_sizes.cumsum()

    @functools.cached_property
    def server_names(self) -> ServerNames:
        return ServerNames(self._server_numbers)

    def name_similarity(self, numbers: Iterable[int]) -> Vectors:
        """Each tool's name similarity to these tools. It finds related tools without a server."""
        names = [word for number in numbers for word in words(self.tools[number].bare_name)]
        return self.spelling.cosines(TermVector.of(gram_terms(names)))

    @functools.cached_property
    def tie_order(self) -> NDArray[np.intp]:
        """Each tool's alphabetical rank, so that ties do not depend on the catalog's order."""
        return alphabetical_order([tool.name for tool in self.tools])

    @functools.cached_property
    def _by_name(self) -> dict[str, list[int]]:
        spellings = defaultdict(list)
        for number, tool in enumerate(self.tools):
            for name in {tool.name.casefold(), tool.bare_name.casefold()}:
                spellings[name].append(number)
        return dict(spellings)

    def resolve(self, name: str) -> int | None:
        """The number of the tool with this full name, or with this bare name if it is unique."""
        if name in self.numbers:
            return self.numbers[name]
        found = [
            n for n in self._by_name.get(name.casefold(), ()) if self.tools[n].bare_name == name
        ]
        return found[0] if len(found) == 1 else None

    def resolve_all(self, names: Iterable[str]) -> list[int]:
        return [number for number in map(self.resolve, names) if number is not None]

    def named(self, query: str) -> list[int]:
        """The tools whose name is the whole query. An exact match of the full name is first."""
        query = query.strip()
        name = (
            query if query.casefold() in self._by_name else query.strip("`'\"").removesuffix("()")
        )
        found = self._by_name.get(name.casefold(), [])
        return sorted(found, key=lambda number: self.tools[number].name != name)

    def mentioned(self, text: str) -> list[int]:
        """The tools that the text names in a form that looks like code, such as `get_user`."""
        if not _LOOKS_LIKE_CODE.search(text):
            return []
        return [
            number
            for name in filter(_LOOKS_LIKE_CODE.search, identifiers(text))
            for number in self._by_name.get(name.casefold(), ())
            if name in (self.tools[number].name, self.tools[number].bare_name)
        ]

    @functools.cached_property
    def _replacements(self) -> dict[int, int | None]:
        return {}

    def replacement(self, deprecated: int) -> int | None:
        """The current tool that replaces a deprecated tool, following a chain of notices."""
        if deprecated not in self._replacements:
            number: int | None = deprecated
            passed = set()
            while number is not None and self.traits[number, DEPRECATED]:
                passed.add(number)
                named = [n for n in self._advised(number) if n not in passed]
                # A notice may name several tools for different jobs. Take the most similar.
                cosines = self.dense.vectors(named) @ self.dense.vectors(number)
                number = named[cosines.argmax()] if named else None
            self._replacements[deprecated] = number
        return self._replacements[deprecated]

    def _advised(self, deprecated: int) -> Iterator[int]:
        """The tools that a notice recommends. A bare name means a tool of the same server."""
        tool = self.tools[deprecated]
        for name in advised_names(tool):
            for number in self._by_name.get(name.casefold(), ()):
                other = self.tools[number]
                if other.server == tool.server or (other.server and other.name == name):
                    yield number


def _name_grams(tool: Tool) -> Terms:
    return gram_terms(words(tool.bare_name))
