"""The `Tool` type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_tool_router.common.limits import MAX_NAME_CHARS, MAX_TEXT_CHARS
from agent_tool_router.errors import ToolError

SERVER_SEPARATOR = "__"


@dataclass(frozen=True, slots=True)
class Tool:
    """A tool as the router sees it.

    `parameters` is a JSON schema. `server` is read from a name of the form `server__tool` unless
    it is given. `metadata` is the caller's own; the router reads only `deprecated` and the MCP
    `annotations` from it.
    """

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    server: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ToolError(f"a tool's name must be text that is not blank, got {self.name!r:.80}")
        if len(self.name) > MAX_NAME_CHARS:
            raise ToolError(f"tool {self.name!r:.40}: name is over {MAX_NAME_CHARS:,} characters")
        for attribute, kind, wanted in _FIELD_TYPES:
            value = getattr(self, attribute)
            if value is None:
                object.__setattr__(self, attribute, {} if kind is Mapping else "")
            elif not isinstance(value, kind):
                raise ToolError(
                    f"tool {self.name!r}: {attribute} must be {wanted}, got {type(value).__name__}"
                )
        if len(self.description) > MAX_TEXT_CHARS:
            raise ToolError(
                f"tool {self.name!r}: description is over {MAX_TEXT_CHARS:,} characters"
            )
        if not self.server:
            prefix, _, rest = self.name.rpartition(SERVER_SEPARATOR)
            object.__setattr__(self, "server", prefix if prefix.strip("_") and rest else None)

    @property
    def bare_name(self) -> str:
        """The name without its server prefix."""
        return self.name.removeprefix(self.server + SERVER_SEPARATOR) if self.server else self.name


_FIELD_TYPES: tuple[tuple[str, type, str], ...] = (
    ("description", str, "text"),
    ("parameters", Mapping, "a JSON schema object"),
    ("server", str, "text"),
    ("metadata", Mapping, "a mapping"),
)
