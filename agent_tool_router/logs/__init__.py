"""Read agent logs in the formats that people already have."""

from agent_tool_router.logs.log import Log

__all__ = ["Log"]
