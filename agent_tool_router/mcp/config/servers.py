"""What a config says about each server."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from agent_tool_router.errors import InputError


class ConfigError(InputError):
    """An MCP config cannot be read."""


@dataclass(frozen=True, slots=True)
class _Server:
    name: str
    disabled_tools: tuple[str, ...] = field(default=(), kw_only=True)
    allowed_tools: tuple[tuple[str, ...], ...] = field(default=(), kw_only=True)
    """A tool must be in each of these lists."""
    interchangeable: frozenset[str] = field(default=frozenset(), kw_only=True)
    """The servers that may replace this one, even for a call that writes."""

    def allows(self, tool: str, *other_names: str) -> bool:
        """`other_names` are those under which the user may have seen the tool."""
        prefixes = ("", f"{self.name}__", f"mcp__{self.name}__", f"{self.name}/", f"@{self.name}/")
        whole = (f"mcp__{self.name}", f"@{self.name}")

        def listed(patterns: Iterable[str], spell: Callable[[str], str] = str) -> bool:
            bare = {spell(each.removeprefix(prefix)) for each in patterns for prefix in prefixes}
            return not bare.isdisjoint(map(spell, (*whole, *other_names, tool))) or any(
                fnmatchcase(spell(tool), pattern) for pattern in bare
            )

        # A denial ignores case, and any condition on the arguments, as in `write(path)`.
        denied = [pattern.partition("(")[0] for pattern in self.disabled_tools]
        return all(map(listed, self.allowed_tools)) and not listed(denied, str.lower)


@dataclass(frozen=True, slots=True)
class StdioServer(_Server):
    """A server that runs as a child process. `env` holds only what was configured for it."""

    command: str = field(repr=False)
    args: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    cwd: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class HttpServer(_Server):
    """A server at a URL. The transport is streamable HTTP, or the older SSE."""

    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    transport: Literal["http", "sse"] = "http"


@dataclass(frozen=True, slots=True)
class SkippedServer(_Server):
    """An entry that is invalid, unsupported or turned off.

    `problem` says what is wrong. It is None for a server that the user has turned off.
    """

    problem: str | None = None


ServerConfig = StdioServer | HttpServer
