"""Name tools `server__tool`, within what every LLM provider accepts, and match such names."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from agent_tool_router.arguments import check_texts
from agent_tool_router.errors import InputError
from agent_tool_router.tools import SERVER_SEPARATOR

MAX_NAME_LENGTH = 64
_MAX_PREFIX_LENGTH = 32
_DIGEST_LENGTH = 8


def server_prefixes(servers: Sequence[str]) -> dict[str, str]:
    """Each server's prefix. None holds the separator, so a tool's name tells its server."""
    cleaned = {name: re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_") for name in servers}
    return _distinct(cleaned, _MAX_PREFIX_LENGTH)


def tool_names(prefix: str, tools: Sequence[str]) -> dict[str, str]:
    """The name under which each of a server's tools is offered."""
    start = prefix + SERVER_SEPARATOR
    cleaned = {name: re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in tools}
    ends = _distinct(cleaned, MAX_NAME_LENGTH - len(start))
    return {name: start + end for name, end in ends.items()}


def _distinct(cleaned: dict[str, str], limit: int) -> dict[str, str]:
    """Names that were valid stay. The order given is ignored, so logs hold across restarts."""
    names: dict[str, str] = {}
    taken = {""}
    for original in sorted(cleaned, key=lambda name: (cleaned[name] != name, name)):
        name = cleaned[original]
        while name in taken or len(name) > limit:
            digest = hashlib.sha256(ascii((original, name)).encode()).hexdigest()[:_DIGEST_LENGTH]
            name = f"{name[: limit - _DIGEST_LENGTH - 1].rstrip('_')}_{digest}".lstrip("_")
        names[original] = name
        taken.add(name)
    return names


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
