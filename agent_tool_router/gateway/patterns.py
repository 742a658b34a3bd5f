"""Match tools against the patterns of `pin` and `deny`."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from agent_tool_router.common.arguments import check_texts
from agent_tool_router.errors import InputError
from agent_tool_router.tools import SERVER_SEPARATOR


class Patterns:
    """Shell-style patterns for tools: `server__tool`, a tool on any server, or a whole server.

    A name matches both as the server or config wrote it and as the gateway offers it.
    """

    def __init__(self, patterns: Iterable[str], option: str, prefixes: dict[str, str]) -> None:
        self.option, self._prefixes = option, prefixes
        self._patterns = check_texts(patterns, option)
        self._used: set[str] = set()
        for pattern in self._patterns:
            if prefixes and not any(self._may_match(pattern, server) for server in prefixes):
                raise InputError(
                    f"{option}: {pattern!r} names no enabled server of {', '.join(prefixes)}"
                )

    def match(self, server: str, tool: str, offered: str) -> bool:
        ends = {tool, offered.partition(SERVER_SEPARATOR)[2]}
        starts = {server, self._prefixes[server]}
        spellings = {start + SERVER_SEPARATOR + end for start in starts for end in ends} | ends
        found = {
            pattern
            for pattern in self._patterns
            if pattern in starts | spellings
            or any(fnmatchcase(name, pattern) for name in spellings)
        }
        self._used |= found
        return bool(found)

    def may_match(self, server: str) -> bool:
        return any(self._may_match(pattern, server) for pattern in self._patterns)

    def unused(self) -> list[str]:
        return [pattern for pattern in self._patterns if pattern not in self._used]

    def _may_match(self, pattern: str, server: str) -> bool:
        start, separator, _ = pattern.partition(SERVER_SEPARATOR)
        return (
            not separator
            or (pattern + SERVER_SEPARATOR).startswith(server + SERVER_SEPARATOR)
            or any(fnmatchcase(name, start) for name in (server, self._prefixes[server]))
        )
