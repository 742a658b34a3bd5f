"""Whether a request may leave its own server for another."""

from collections.abc import Mapping, Sequence

from agent_tool_router.mcp_config import ServerConfig, SkippedServer
from agent_tool_router.providers.failover import effect_of
from agent_tool_router.providers.naming import PLACED, RULED_OUT, UNNAMED, Naming, may_be_instances
from agent_tool_router.tools import Tool


def only_reads(tool: Tool) -> bool:
    """By its server's word. A name does not tell: `query` can drop a table."""
    return effect_of(tool.metadata.get("annotations") or {}) == "none"


def may_move(naming: Naming, tool: Tool, server: ServerConfig, rival: Tool, to: str) -> bool:
    """From `tool` on `server`, to `rival` on the server named `to`."""
    if naming.names_in_full(tool) or naming.prefers_tool(tool, rival):
        return False
    if to == server.name or naming.stress(server.name, to, rival) > UNNAMED:
        return False
    if naming.stress(to, server.name, rival) == RULED_OUT:
        return False
    return to in server.interchangeable or (only_reads(tool) and only_reads(rival))


def is_off(server: ServerConfig | SkippedServer) -> bool:
    return isinstance(server, SkippedServer) and server.problem is None


def meant_instead(
    naming: Naming,
    tool: Tool,
    servers: Mapping[str, ServerConfig | SkippedServer],
    listed: Mapping[str, Sequence[Tool]],
) -> str | None:
    """Another server that the request may be for, though it is down or does not offer the tool."""
    own, order = str(tool.server), list(servers)
    own_tools = {each.bare_name for each in listed[own]}
    for name, other in servers.items():
        if name == own:
            continue
        tools = {each.bare_name for each in listed.get(name, ())}
        alike = may_be_instances(name, own) or 2 * len(tools & own_tools) > len(tools) > 0
        stress = naming.stress(name, own, tool)
        if naming.prefers_server(name, tool):
            if alike or (stress == PLACED and (is_off(other) or not other.allows(tool.bare_name))):
                return name
        elif alike and not only_reads(tool) and own not in other.interchangeable:
            is_down = name not in listed and not is_off(other)
            in_doubt = stress > UNNAMED or (is_down and order.index(name) < order.index(own))
            if in_doubt and stress == naming.stress(own, name, tool):
                return name
    return None
