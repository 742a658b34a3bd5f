"""The largest input that is accepted."""

MAX_TEXT_CHARS = 100_000
"""For a query, each context message and a tool's description."""

MAX_NAME_CHARS = 1_000
MAX_SCHEMA_DEPTH = 100
MAX_TOOLS = 1_000_000

MAX_EARLIER_ITEMS = 100_000
"""For the length of `history` and of `context`."""
