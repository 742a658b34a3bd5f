"""Whether a request may leave a failing server for another."""

from agent_tool_router.mcp_config import ServerConfig
from agent_tool_router.providers.failover import effect_of
from agent_tool_router.providers.naming import Naming
from agent_tool_router.tools import Tool


def only_reads(tool: Tool) -> bool:
    """By its server's word. A name does not tell: `query` can drop a table."""
    return effect_of(tool.metadata.get("annotations") or {}) == "none"


def may_move(naming: Naming, tool: Tool, server: ServerConfig, rival: Tool, to: str) -> bool:
    """From `tool` on `server`, to `rival` on the server named `to`."""
    if naming.names_in_full(tool) or naming.prefers_tool(tool, rival):
        return False
    if to == server.name or naming.ties_to(server.name, rival, to):
        return False
    return to in server.interchangeable or (only_reads(tool) and only_reads(rival))
