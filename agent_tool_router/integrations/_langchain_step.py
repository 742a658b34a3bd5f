"""One call of a LangChain model: ask the selector, and put its answer in the model's terms."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from agent_tool_router.integrations._langchain_loading import (
    claude_tools,
    with_additional_tools,
    with_references,
)
from agent_tool_router.integrations._langchain_models import Route
from agent_tool_router.integrations._langchain_tools import described, routable
from agent_tool_router.selector import SEARCH_TOOL, Declared, Selector

ANSWERS = "tool_search_answers"
"""The key in a reply's `response_metadata` for the results of its searches, by call id."""

Request = tuple[list[Any], list[Any]]
"""The tools and the messages to send."""


class Step:
    """`options` go to the model's `bind_tools`. `system` is read, but is not in the result."""

    def __init__(
        self,
        route: Route,
        messages: Sequence[BaseMessage],
        tools: Sequence[Any],
        options: Mapping[str, Any],
        system: BaseMessage | None = None,
    ) -> None:
        self.tools = described(tools)
        self._route, self._messages, self._options = route, list(messages), options
        self._results = _search_results(messages)
        read = [
            message.model_copy(update={"content": self._results[index]})
            if index in self._results
            else message
            for index, message in enumerate(messages)
        ]
        self._arguments = (
            [system, *read] if system else read,
            self.tools,
            options.get("tool_choice"),
        )
        # A search finds single tools, and a namespace can be added only whole.
        grouped = any(isinstance(tool, dict) and tool.get("type") == "namespace" for tool in tools)
        self._defers = route.loading is not None and not grouped

    def request(self, selector: Selector) -> Request:
        name = self._route.name
        if self._defers:
            return self._loading(selector.declare(*self._arguments, key=routable, model=name))
        return selector.select(*self._arguments, key=routable, model=name), self._messages

    async def arequest(self, selector: Selector) -> Request:
        name = self._route.name
        if self._defers:
            declared = await selector.adeclare(*self._arguments, key=routable, model=name)
            return self._loading(declared)
        return await selector.aselect(*self._arguments, key=routable, model=name), self._messages

    def _loading(self, declared: Declared[Any]) -> Request:
        messages, results = self._messages, self._results
        if not declared.deferred:
            return declared.loaded, messages
        if self._route.loading == "tool_reference":
            tools = claude_tools(declared)
            return tools, with_references(messages, results, tools)
        added = with_additional_tools(messages, results, declared.deferred, self._definitions)
        return declared.loaded, added

    def _definitions(self, tools: list[Any]) -> list[dict[str, Any]]:
        bound = self._route.model.bind_tools(tools, strict=self._options.get("strict"))
        return list(bound.kwargs["tools"])


def _search_results(messages: Sequence[BaseMessage]) -> dict[int, str]:
    """By index in the messages. A recorded answer wins, as context editing clears old results."""
    results: dict[int, str] = {}
    answers: dict[str | None, str | None] = {}
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage):
            recorded = message.response_metadata.get(ANSWERS, {})
            searches = (call for call in message.tool_calls if call["name"] == SEARCH_TOOL.name)
            answers = {call["id"]: recorded.get(str(call["id"])) for call in searches}
        elif isinstance(message, ToolMessage) and message.status != "error":
            text = answers.get(message.tool_call_id) or message.content
            if message.tool_call_id in answers and isinstance(text, str):
                results[index] = text
    return results
