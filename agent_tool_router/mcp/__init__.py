"""What the gateway, the providers and the MCP integration share as clients of MCP servers."""
