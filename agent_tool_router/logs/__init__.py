"""Read logs as people have them."""

from collections.abc import Iterator
from typing import Any

from agent_tool_router.tools import Tool
from agent_tool_router.traces import Trace, read_trace


class Log:
    """The traces of a source, streamed. `tools` fills with those that it declares."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.tools: dict[str, Tool] = {}

    def __iter__(self) -> Iterator[Trace]:
        return map(read_trace, self._source)
