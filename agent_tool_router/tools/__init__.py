"""The `Tool` type, and readers for the formats in which tools are defined."""

from agent_tool_router.tools.dialects import read_tool
from agent_tool_router.tools.listings import read_tools
from agent_tool_router.tools.tokens import estimate_tokens
from agent_tool_router.tools.tool import SERVER_SEPARATOR, Tool

__all__ = ["SERVER_SEPARATOR", "Tool", "estimate_tokens", "read_tool", "read_tools"]
