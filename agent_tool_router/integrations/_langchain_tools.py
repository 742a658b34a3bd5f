"""Tool helpers shared by the LangChain and LangGraph integrations."""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from agent_tool_router.selector import SEARCH_TOOL
from agent_tool_router.selector.search_tool import search_description, search_schema

# A tool with one of these is always kept: the provider defines or loads it, or caches up to it.
_PROVIDER_EXTRAS = ("provider_tool_definition", "defer_loading", "cache_control")


def routable(tool: Any) -> Any:
    """The selector's `key`. A class is a schema that the graph routes on, so it is always kept."""
    if isinstance(tool, BaseTool):
        kept = _is_own(tool) or any(map((tool.extras or {}).get, _PROVIDER_EXTRAS))
        return None if kept else tool
    return None if isinstance(tool, type) else tool


def _is_own(tool: BaseTool) -> bool:
    """Whether LangChain's middleware added the tool, like the to-do list. Its prompts need it."""
    module = getattr(vars(tool).get("func"), "__module__", None) or ""
    return module.startswith("langchain.agents.middleware.")


def search_tool(answer: Callable[..., str]) -> BaseTool:
    """An async agent runs `answer` in a worker thread."""
    return StructuredTool(
        name=SEARCH_TOOL.name,
        description=SEARCH_TOOL.description,
        args_schema=search_schema(),
        func=answer,
    )


def described(tools: Sequence[Any]) -> list[Any]:
    """The tools, with a copy of the search tool that says what kinds of tool it can find."""
    return [
        tool.model_copy(update={"description": search_description(filter(routable, tools))})
        if isinstance(tool, BaseTool)
        and (tool.name, tool.description) == (SEARCH_TOOL.name, SEARCH_TOOL.description)
        else tool
        for tool in tools
    ]
