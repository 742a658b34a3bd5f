"""What the gateway and providers both do as clients of MCP servers."""
