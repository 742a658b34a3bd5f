"""LangGraph: the model node and the tool node of a graph of your own."""

# ruff: noqa: E402

from collections.abc import Iterable, Mapping
from typing import Any

from agent_tool_router.common.arguments import check_list
from agent_tool_router.errors import import_extra
from agent_tool_router.selector import SEARCH_TOOL, Selector
from agent_tool_router.selector.search_tool import name_of
from agent_tool_router.selector.selector import selector_or_default

import_extra("langgraph.prebuilt", "langgraph")

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda, RunnableWithFallbacks
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langgraph.prebuilt import ToolNode

from agent_tool_router.integrations._langchain_models import route_of
from agent_tool_router.integrations._langchain_step import Request, Step
from agent_tool_router.integrations._langchain_tools import described, routable, search_tool


class RoutedTools:
    """A graph's tools. The model is offered a few at each step, and the tool node runs any.

    The offer follows from the messages, so nothing is added to the state or to a checkpoint.
    """

    def __init__(self, tools: Iterable[Any], selector: Selector | None = None) -> None:
        self.selector = selector_or_default(selector)
        self.tools = [
            tool if isinstance(tool, BaseTool | Mapping | type) else as_tool(tool)
            for tool in check_list(tools, "tools")
        ]
        if SEARCH_TOOL.name not in map(name_of, self.tools):
            self.tools.append(search_tool(self._answer_search))

    def bind(
        self, model: BaseChatModel | Runnable[Any, AIMessage], **options: Any
    ) -> Runnable[Any, AIMessage]:
        """Stands in for `model.bind_tools(tools, **options)`."""
        if isinstance(model, RunnableWithFallbacks):  # Each model gets the request that suits it.
            first, *others = (self.bind(runnable, **options) for runnable in model.runnables)
            return model.model_copy(update={"runnable": first, "fallbacks": others})
        chat_model: Any = model

        def step(prompt: Any, later: dict[str, Any]) -> Step:
            """`later` has the options that are given to `invoke`, or bound to the result."""
            given = options | later
            return Step(route_of(model, given), _messages(prompt), self.tools, given)

        def bound(request: Request, later: dict[str, Any]) -> Runnable[Any, AIMessage]:
            tools, messages = request
            with_tools: Runnable[Any, AIMessage] = (
                chat_model.bind_tools(tools, **options) if tools else model
            )
            return RunnableLambda(lambda _: messages, name="prompt") | with_tools.bind(**later)

        def select_tools(prompt: Any, /, **later: Any) -> Runnable[Any, AIMessage]:
            return bound(step(prompt, later).request(self.selector), later)

        async def aselect_tools(prompt: Any, /, **later: Any) -> Runnable[Any, AIMessage]:
            return bound(await step(prompt, later).arequest(self.selector), later)

        # LangChain runs, or streams, the runnable that a function returns.
        return RunnableLambda(select_tools, aselect_tools)

    def model_node(
        self,
        model: BaseChatModel | Runnable[Any, AIMessage],
        *,
        system_prompt: str | None = None,
        messages_key: str = "messages",
        **options: Any,
    ) -> Runnable[Any, dict[str, Any]]:
        """A node that adds the model's reply to the messages. `options` go to `bind_tools`."""
        opening = [SystemMessage(system_prompt)] if system_prompt else []

        def prompt(state: Any) -> list[Any]:
            return [*opening, *(state if isinstance(state, Mapping) else vars(state))[messages_key]]

        def update(reply: AIMessage) -> dict[str, Any]:
            return {messages_key: [reply]}

        return RunnableLambda(prompt) | self.bind(model, **options) | RunnableLambda(update)

    def tool_node(self, **options: Any) -> ToolNode:
        """A `ToolNode` with the tools and the search. Dicts and classes go only to the model."""
        return ToolNode([tool for tool in self.tools if isinstance(tool, BaseTool)], **options)

    def _answer_search(self, /, query: Any = None, **_: Any) -> str:
        return self.selector.answer_search(query, described(self.tools), key=routable)


def _messages(prompt: Any) -> list[BaseMessage]:
    return convert_to_messages([prompt] if isinstance(prompt, str) else prompt)
