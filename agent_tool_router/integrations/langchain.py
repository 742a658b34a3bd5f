"""LangChain: middleware for `create_agent`, and a retriever for its own tool search."""

# ruff: noqa: E402

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from agent_tool_router.common.arguments import check_count
from agent_tool_router.errors import import_extra
from agent_tool_router.selector import SEARCH_TOOL, Selector
from agent_tool_router.selector.search_tool import NOTHING_FOUND, SEARCH_RESULTS
from agent_tool_router.selector.selector import selector_or_default

import_extra("langchain.agents", "langchain")

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.tool_search import SearchHit
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool

from agent_tool_router.integrations._langchain_tools import routable, search_tool

_ANSWERS = "tool_search_answers"


class ToolRouterMiddleware(AgentMiddleware[Any, Any, Any]):
    """Offers the model the tools that each step needs, and a search for the others.

    List it after any middleware that adds or withholds tools.
    """

    def __init__(self, selector: Selector | None = None) -> None:
        super().__init__()
        self.selector = selector_or_default(selector)
        self.tools = [search_tool(_recorded_answer)]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        selector, tools, messages = self.selector, request.tools, _messages(request)
        offered = selector.select(messages, tools, request.tool_choice, key=routable)
        response = handler(request.override(tools=offered))
        for answers, call_id, query in _searches(response):
            answers[call_id] = selector.answer_search(query, tools, key=routable)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        selector, tools, messages = self.selector, request.tools, _messages(request)
        offered = await selector.aselect(messages, tools, request.tool_choice, key=routable)
        response = await handler(request.override(tools=offered))
        for answers, call_id, query in _searches(response):
            answers[call_id] = await selector.aanswer_search(query, tools, key=routable)
        return response


def _searches(response: ModelResponse[Any]) -> Iterator[tuple[dict[str, str], str, Any]]:
    """Each search call: the dict on its message to store the answer in, its id and its query.

    The search runs during the model call, since only that request shows which tools other
    middleware added or withheld. Storing the answer on the message lets it survive a checkpoint.
    """
    for message in response.result:
        for call in message.tool_calls if isinstance(message, AIMessage) else ():
            if call["name"] == SEARCH_TOOL.name:
                answers = message.response_metadata.setdefault(_ANSWERS, {})
                yield answers, str(call["id"]), call["args"].get("query")


def _messages(request: ModelRequest[Any]) -> list[Any]:
    """The prompt, with each search's result restored, since context editing clears old results."""
    restored: list[Any] = [request.system_message] if request.system_message else []
    answers: dict[str, str] = {}
    message: Any
    for message in request.messages:
        if isinstance(message, AIMessage):
            answers = message.response_metadata.get(_ANSWERS, {})
        ran = isinstance(message, ToolMessage) and message.status != "error"
        answer = answers.get(message.tool_call_id) if ran else None
        restored.append(message.model_copy(update={"content": answer}) if answer else message)
    return restored


def _recorded_answer(runtime: ToolRuntime[Any, Any], **_: Any) -> str:
    caller = next(m for m in reversed(runtime.state["messages"]) if isinstance(m, AIMessage))
    answers: dict[str, str] = caller.response_metadata.get(_ANSWERS, {})
    return answers.get(str(runtime.tool_call_id), NOTHING_FOUND)


class ToolRouterRetriever:
    """The `retriever` of LangChain's `ToolSearchMiddleware`. A search finds up to `k` tools."""

    def __init__(self, selector: Selector | None = None, *, k: int = SEARCH_RESULTS) -> None:
        self.selector = selector_or_default(selector)
        self.k = check_count(k, "k", least=1)

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any) -> list[SearchHit]:
        return [SearchHit(tool) for tool in self.selector.search(query, tools, self.k)]
