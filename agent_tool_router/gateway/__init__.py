"""Many MCP servers as one, whose tools are searched for and not all listed."""

from agent_tool_router.errors import import_extra

import_extra("mcp", "mcp")

from agent_tool_router.gateway.gateway import Gateway  # noqa: E402
from agent_tool_router.gateway.listen import http_app, serve_http, serve_stdio  # noqa: E402
from agent_tool_router.gateway.server import GatewayServer  # noqa: E402

__all__ = ["Gateway", "GatewayServer", "http_app", "serve_http", "serve_stdio"]
