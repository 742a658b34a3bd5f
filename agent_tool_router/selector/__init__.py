"""Choose the tools to offer at each step of an agent.

An integration adds a tool made from `SEARCH_TOOL` (or, to dicts, with `with_search_tool`), answers
it with `Selector.answer_search`, and passes each step's messages and tools, that one included, to
`Selector.select`.
"""

from agent_tool_router.selector.native_search import AnthropicToolSearch, OpenAIToolSearch
from agent_tool_router.selector.search_tool import SEARCH_TOOL, with_search_tool
from agent_tool_router.selector.selector import Selector
from agent_tool_router.selector.strategy import Shortlist, Strategy

__all__ = [
    "SEARCH_TOOL",
    "AnthropicToolSearch",
    "OpenAIToolSearch",
    "Selector",
    "Shortlist",
    "Strategy",
    "with_search_tool",
]
