"""What a config says about each server."""

from collections.abc import Mapping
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
    """The servers to which a call that may write can go in its place."""
    program: tuple[str, ...] = field(default=(), kw_only=True, repr=False, compare=False)
    """As much as is known of what it runs: its transport, then its command or its domain."""

    def allows(self, tool: str) -> bool:
        prefixes = ("", f"{self.name}__", f"mcp__{self.name}__", f"{self.name}/", f"@{self.name}/")

        def listed(patterns: tuple[str, ...]) -> bool:
            bare = {pattern.removeprefix(prefix) for pattern in patterns for prefix in prefixes}
            return tool in bare or any(fnmatchcase(tool, pattern) for pattern in bare)

        return all(map(listed, self.allowed_tools)) and not listed(self.disabled_tools)

    def may_run_same_program(self, other: "_Server") -> bool:
        return all(
            ours == theirs for ours, theirs in zip(self.program, other.program, strict=False)
        )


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
    """An entry that is wrong, or asks for what cannot be done. `problem` says what."""

    problem: str


ServerConfig = StdioServer | HttpServer
