"""Tell an LLM agent which few of its tools a request needs."""

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.errors import (
    InputError,
    MissingExtraError,
    ModelError,
    RouterError,
    ToolError,
    TraceError,
)
from agent_tool_router.ranking.matches import Match, Ranking
from agent_tool_router.router import Router
from agent_tool_router.selector import Selector
from agent_tool_router.tools import Tool

__all__ = [
    "InputError",
    "Match",
    "MissingExtraError",
    "ModelError",
    "Ranking",
    "Router",
    "RouterError",
    "Selector",
    "Tool",
    "ToolError",
    "Trace",
    "TraceError",
]
