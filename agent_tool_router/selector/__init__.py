"""Choose the tools to offer at each step of an agent.

An integration adds a tool made from `SEARCH_TOOL` (`with_search_tool` does this for dicts) and
answers its calls with `Selector.answer_search`. At each step it passes the messages and all tools,
including the search tool, to `Selector.select`, or to `Selector.declare` if the model can load
tools without a change of the list.
"""

from agent_tool_router.selector.deferred import Declared
from agent_tool_router.selector.explanation import Explanation, OfferedTool
from agent_tool_router.selector.native_search import AnthropicToolSearch, OpenAIToolSearch
from agent_tool_router.selector.search_tool import SEARCH_TOOL, search_description, with_search_tool
from agent_tool_router.selector.selector import Selector
from agent_tool_router.selector.strategy import Shortlist, Strategy

__all__ = [
    "SEARCH_TOOL",
    "AnthropicToolSearch",
    "Declared",
    "Explanation",
    "OfferedTool",
    "OpenAIToolSearch",
    "Selector",
    "Shortlist",
    "Strategy",
    "search_description",
    "with_search_tool",
]
