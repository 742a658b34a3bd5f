"""Read logs as people have them."""

from agent_tool_router.logs.log import Log

__all__ = ["Log"]
