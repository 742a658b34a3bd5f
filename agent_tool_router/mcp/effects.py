"""What a call of a tool may change, by the tool's MCP annotations."""

from collections.abc import Mapping
from typing import Any, Literal

from agent_tool_router.tools import Tool

Effect = Literal["none", "idempotent", "possible"]
"""What the calls of an attempt may have changed at the provider."""


def effect_of(annotations: Mapping[str, Any]) -> Effect:
    """What a call may change, by a tool's MCP annotations."""
    if annotations.get("readOnlyHint") is True:
        return "none"
    return "idempotent" if annotations.get("idempotentHint") is True else "possible"


def only_reads(tool: Tool) -> bool:
    """Whether the server marks it read-only. A name is no guide: `query` can drop a table."""
    return effect_of(tool.metadata.get("annotations") or {}) == "none"
