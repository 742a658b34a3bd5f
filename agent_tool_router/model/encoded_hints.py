"""Hints with their embeddings. They belong to no catalog, so they follow a router to any."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.hints import Hints
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.index.tool_index import ToolIndex
from agent_tool_router.text.passages import passage
from agent_tool_router.tools import SERVER_SEPARATOR


@dataclass(frozen=True, eq=False)
class EncodedHints:
    hints: Hints
    examples: DenseIndex
    """A row for each of `hints.examples`."""
    tasks: DenseIndex
    full_names: Mapping[str, str]
    """The tool that each name meant when the hints were given. It does while that tool lasts."""
    not_meant: Sequence[str]
    """The other tools that then had one of these names as their bare name."""

    @classmethod
    def of(cls, hints: Hints, tool_index: ToolIndex, encoder: Encoder) -> "EncodedHints":
        def encoded(texts: Sequence[str]) -> DenseIndex:
            return DenseIndex.of_texts(list(map(passage, texts)), encoder, tool_index.dense.width)

        numbers = {name: tool_index.resolve(name) for name in hints.names}
        meant = {name: tool_index.tools[n].name for name, n in numbers.items() if n is not None}
        return cls(
            hints,
            encoded([text for _, text in hints.examples]),
            encoded([task.query for task in hints.tasks]),
            meant,
            [t.name for t in tool_index.tools if meant.get(t.bare_name, t.name) != t.name],
        )

    def number_of(self, name: str, tool_index: ToolIndex, beside: int | None = None) -> int | None:
        """The tool that a name means. A bare name may mean one of the server of tool `beside`."""
        if (number := tool_index.numbers.get(self.full_names.get(name, name))) is not None:
            return number
        if (number := tool_index.resolve(name)) is not None:
            return None if tool_index.tools[number].name in self.not_meant else number
        if beside is None:
            return None
        return tool_index.numbers.get(f"{tool_index.tools[beside].server}{SERVER_SEPARATOR}{name}")

    def unknown_names(self, tool_index: ToolIndex) -> list[str]:
        hints, unknown = self.hints, []
        for name, own in hints.tools.items():
            number = self.number_of(name, tool_index)
            unknown += [name] * (number is None)
            unknown += [n for n in own.needs if self.number_of(n, tool_index, number) is None]
        called = (name for task in hints.tasks for name in (*task.history, *task.tools))
        unknown += [name for name in called if self.number_of(name, tool_index) is None]
        return list(dict.fromkeys(unknown))
