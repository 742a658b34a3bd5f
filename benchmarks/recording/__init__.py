"""Record a model that does long tasks with real MCP servers, in a made-up company's files."""
