"""Decide whether a request may be redirected from one server to another."""

from collections.abc import Mapping, Sequence

from agent_tool_router.mcp.config import ServerConfig, SkippedServer
from agent_tool_router.mcp.effects import only_reads
from agent_tool_router.mcp.mentions import RULED_OUT, TARGETED, UNNAMED, Mentions, may_be_instances
from agent_tool_router.tools import Tool


def may_move(mentions: Mentions, tool: Tool, server: ServerConfig, rival: Tool, to: str) -> bool:
    """Whether a request may move from `tool` on `server` to `rival` on the server named `to`."""
    if mentions.names_in_full(tool) or mentions.prefers_tool(tool, rival):
        return False
    if to == server.name or mentions.emphasis(server.name, to, rival) > UNNAMED:
        return False
    if mentions.emphasis(to, server.name, rival) == RULED_OUT:
        return False
    return to in server.interchangeable or (only_reads(tool) and only_reads(rival))


def is_off(server: ServerConfig | SkippedServer) -> bool:
    return isinstance(server, SkippedServer) and server.problem is None


def meant_instead(
    mentions: Mentions,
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
        emphasis = mentions.emphasis(name, own, tool)
        if mentions.prefers_server(name, tool):
            if alike or (
                emphasis == TARGETED and (is_off(other) or not other.allows(tool.bare_name))
            ):
                return name
        elif alike and not only_reads(tool) and own not in other.interchangeable:
            is_down = name not in listed and not is_off(other)
            in_doubt = emphasis > UNNAMED or (is_down and order.index(name) < order.index(own))
            if in_doubt and emphasis == mentions.emphasis(own, name, tool):
                return name
    return None
