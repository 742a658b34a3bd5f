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
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool

from agent_tool_router.integrations._langchain_models import route_of
from agent_tool_router.integrations._langchain_step import ANSWERS, Step
from agent_tool_router.integrations._langchain_tools import routable, search_tool


class ToolRouterMiddleware(AgentMiddleware[Any, Any, Any]):
    """Offers the model the tools that each step needs, and a search for the others.

    List it after any middleware that adds or withholds tools, or changes the model or messages.
    """

    def __init__(self, selector: Selector | None = None) -> None:
        super().__init__()
        self.selector = selector_or_default(selector)
        self.tools = [search_tool(_recorded_answer)]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        step, mark = _step(request)
        tools, messages = step.request(self.selector)
        response = handler(request.override(tools=_marked(tools, mark), messages=messages))
        for answers, call_id, query in _searches(response):
            answers[call_id] = self.selector.answer_search(query, step.tools, key=routable)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        step, mark = _step(request)
        tools, messages = await step.arequest(self.selector)
        response = await handler(request.override(tools=_marked(tools, mark), messages=messages))
        for answers, call_id, query in _searches(response):
            answers[call_id] = await self.selector.aanswer_search(query, step.tools, key=routable)
        return response


def _step(request: ModelRequest[Any]) -> tuple[Step, Any]:
    """The step, and the `cache_control` that was taken off its last tool.

    Caching middleware may begin to mark that tool in the middle of a conversation. To keep the tool
    for its mark would then change a list that has to stay as it is.
    """
    route, tools, mark = route_of(request.model, request.model_settings), list(request.tools), None
    if route.loading == "tool_reference" and tools and isinstance(last := tools[-1], BaseTool):
        extras = dict(last.extras or {})
        if mark := extras.pop("cache_control", None):
            tools[-1] = last.model_copy(update={"extras": extras})
    options = {**request.model_settings, "tool_choice": request.tool_choice}
    return Step(route, request.messages, tools, options, request.system_message), mark


def _marked(tools: list[Any], mark: Any) -> list[Any]:
    """Put the mark back, on the last tool that can carry it."""
    for index, tool in reversed(list(enumerate(tools))) if mark else ():
        if isinstance(tool, BaseTool) and not (extras := tool.extras or {}).get("defer_loading"):
            marked = tool.model_copy(update={"extras": extras | {"cache_control": mark}})
            return [*tools[:index], marked, *tools[index + 1 :]]
    return tools


def _searches(response: ModelResponse[Any]) -> Iterator[tuple[dict[str, str], str, Any]]:
    """Each search call: the dict on its message to store the answer in, its id and its query.

    The search runs during the model call, since only that request shows which tools other
    middleware added or withheld. Storing the answer on the message lets it survive a checkpoint.
    """
    for message in response.result:
        for call in message.tool_calls if isinstance(message, AIMessage) else ():
            if call["name"] == SEARCH_TOOL.name:
                answers = message.response_metadata.setdefault(ANSWERS, {})
                yield answers, str(call["id"]), call["args"].get("query")


def _recorded_answer(runtime: ToolRuntime[Any, Any], **_: Any) -> str:
    caller = next(m for m in reversed(runtime.state["messages"]) if isinstance(m, AIMessage))
    answers: dict[str, str] = caller.response_metadata.get(ANSWERS, {})
    return answers.get(str(runtime.tool_call_id), NOTHING_FOUND)


class ToolRouterRetriever:
    """The `retriever` of LangChain's `ToolSearchMiddleware`. A search finds up to `k` tools."""

    def __init__(self, selector: Selector | None = None, *, k: int = SEARCH_RESULTS) -> None:
        self.selector = selector_or_default(selector)
        self.k = check_count(k, "k", least=1)

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any) -> list[SearchHit]:
        return [SearchHit(tool) for tool in self.selector.search(query, tools, self.k)]
