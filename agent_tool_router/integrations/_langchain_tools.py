"""Tool objects, as LangChain and LangGraph share them."""

from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from agent_tool_router.selector import SEARCH_TOOL
from agent_tool_router.selector.search_tool import search_schema

# The provider defines or loads these tools itself, or ends its prompt cache at them.
_PROVIDER_EXTRAS = ("provider_tool_definition", "defer_loading", "cache_control")


def routable(tool: Any) -> Any:
    """The selector's `key`. A class is a schema that the graph routes on, so it is always kept."""
    if isinstance(tool, BaseTool):
        return None if any(map((tool.extras or {}).get, _PROVIDER_EXTRAS)) else tool
    return None if isinstance(tool, type) else tool


def search_tool(answer: Callable[..., str]) -> BaseTool:
    """An async agent runs `answer` in a worker thread."""
    return StructuredTool(
        name=SEARCH_TOOL.name,
        description=SEARCH_TOOL.description,
        args_schema=search_schema(),
        func=answer,
    )
