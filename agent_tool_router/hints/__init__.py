"""Hints: what a user tells the router about their tools, as plain data."""

from agent_tool_router.hints.hints import Hints, ToolHints
from agent_tool_router.hints.reading import read_hints

__all__ = ["Hints", "ToolHints", "read_hints"]
