"""Limits on the size of inputs."""

MAX_TEXT_CHARS = 100_000
"""Applies to a query, each context message and a tool's description."""

MAX_NAME_CHARS = 1_000
MAX_SCHEMA_DEPTH = 100
MAX_TOOLS = 1_000_000

MAX_EARLIER_ITEMS = 100_000
"""Applies to the length of `history` and of `context`."""
