"""Read the files in which MCP clients keep their servers.

Errors and reprs name servers and fields and never their values, any of which may be a secret.
"""

from agent_tool_router.mcp.config.document import Config, read_config, read_usable
from agent_tool_router.mcp.config.servers import (
    ConfigError,
    HttpServer,
    ServerConfig,
    SkippedServer,
    StdioServer,
)

__all__ = [
    "Config",
    "ConfigError",
    "HttpServer",
    "ServerConfig",
    "SkippedServer",
    "StdioServer",
    "read_config",
    "read_usable",
]
