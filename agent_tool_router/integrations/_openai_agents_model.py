"""The Agents SDK's model, wrapped so that it is offered the tools that each step needs."""

import dataclasses
from collections.abc import AsyncIterator
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any, NamedTuple

from agents import FunctionTool, Model, ModelResponse, ModelSettings, Tool
from agents.items import TResponseStreamEvent
from agents.models.fake_id import normalize_response_id

from agent_tool_router.conversations import read_conversation
from agent_tool_router.conversations.reader import with_system_prompt
from agent_tool_router.errors import TraceError
from agent_tool_router.integrations._openai_agents_items import (
    adds_tools,
    namespace_of,
    runnable_event,
    runnable_item,
    unnested,
    with_found_tools,
)
from agent_tool_router.integrations._server_history import ServerHistory
from agent_tool_router.selector import SEARCH_TOOL, Selector
from agent_tool_router.selector.search_tool import search_description


class AgentFacts(NamedTuple):
    """What a step depends on, but the SDK does not pass to a model."""

    call_required: bool = False
    may_lose_tools: bool = False
    """Whether a later step may lack a tool, through a handoff or `is_enabled`."""


agent_facts: ContextVar[AgentFacts] = ContextVar("agent_facts")


def is_search(tool: Tool) -> bool:
    return isinstance(tool, FunctionTool) and tool.description.startswith(SEARCH_TOOL.description)


def described(tools: list[Tool]) -> list[Tool]:
    """The tools, with a copy of the search tool that says what there is among them."""
    functions = [tool for tool in tools if isinstance(tool, FunctionTool) and routable(tool)]
    text = search_description({"name": t.name, "server": namespace_of(t)} for t in functions)
    return [
        dataclasses.replace(tool, description=text)
        if isinstance(tool, FunctionTool) and is_search(tool)
        else tool
        for tool in tools
    ]


def routable(tool: Tool) -> Tool | None:
    """Hosted tools, a sandbox's, and those that the model's code may call are always kept."""
    if not isinstance(tool, FunctionTool) or tool.allowed_callers:
        return None
    return None if type(tool).__module__.startswith("agents.sandbox.") else tool


def _plain_choice(choice: Any, tools: list[Tool]) -> Any:
    """Convert a forced `namespace.name` to the bare name that the selector knows the tool by."""
    if not (isinstance(choice, str) and "." in choice):
        return choice
    functions = (tool for tool in tools if isinstance(tool, FunctionTool))
    return next((tool.name for tool in functions if tool.qualified_name == choice), choice)


def _only_searched(items: list[Any], tools: list[Tool]) -> bool:
    """Whether the search is the only one of these tools that the last turn called."""
    try:
        turns = read_conversation(items).turns
    except TraceError:  # The selector cannot read it either, and will log that.
        return False
    called = {call.name for turn in turns[-1:] for group in turn.groups for call in group}
    used = [tool for tool in tools if tool.name in called]
    return bool(used) and all(map(is_search, used))


class RoutedModel(Model):
    """Narrows only what the model sees. The runner keeps every tool, so any call can run."""

    # `Model` has a default for each of these, which would hide the wrapped model's own.
    _DELEGATED = (
        "close",
        "get_default_model_settings",
        "get_live_input_mode",
        "get_retry_advice",
        "_cleanup_on_run_end",
        "_get_request_settings",
    )

    def __init__(self, wrapped: Model, selector: Selector, history: ServerHistory) -> None:
        self.wrapped, self._selector, self._history = wrapped, selector, history
        vars(self).update({name: getattr(wrapped, name) for name in self._DELEGATED})

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("wrapped"), name)

    async def get_response(
        self,
        system_instructions: str | None,
        input: Any,
        model_settings: ModelSettings,
        tools: list[Tool],
        *args: Any,
        **options: Any,
    ) -> ModelResponse:
        items = self._whole(input, options)
        request = await self._request(
            system_instructions, input, model_settings, tools, items, options
        )
        response = await self.wrapped.get_response(system_instructions, *request, *args, **options)
        response.output = [runnable_item(item, tools) for item in response.output]
        self._remember(items, response.output, response.response_id, options)
        return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: Any,
        model_settings: ModelSettings,
        tools: list[Tool],
        *args: Any,
        **options: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        items = self._whole(input, options)
        request = await self._request(
            system_instructions, input, model_settings, tools, items, options
        )
        stream: Any = self.wrapped.stream_response(system_instructions, *request, *args, **options)
        async with aclosing(stream):
            async for event in stream:
                if event.type == "response.completed":
                    self._remember(items, event.response.output, event.response.id, options)
                yield runnable_event(event, tools)

    def _whole(self, sent: Any, options: dict[str, Any]) -> list[Any]:
        return list(unnested(self._history.whole(_continued(options), sent)))

    async def _request(
        self,
        system: str | None,
        sent: Any,
        settings: ModelSettings,
        tools: list[Tool],
        items: list[Any],
        options: dict[str, Any],
    ) -> tuple[Any, ModelSettings, list[Tool]]:
        """The input, settings and tools to send. `items` is the whole conversation."""
        # An agent that was not prepared could not search for a tool that is left out.
        if all(tool.name != SEARCH_TOOL.name for tool in tools):
            return sent, settings, tools
        facts, name = agent_facts.get(AgentFacts()), self._name(options)
        # The SDK resets `tool_choice` after any call, but a search should not satisfy "required".
        if settings.tool_choice is None and facts.call_required and _only_searched(items, tools):
            settings = dataclasses.replace(settings, tool_choice="required")
        choice = _plain_choice(settings.tool_choice, tools)
        step = with_system_prompt(system, items), described(tools), choice
        # A stored conversation never forgets an added tool, and a call of a lost one ends the run.
        irrevocable = facts.may_lose_tools and _continued(options)
        if irrevocable or not adds_tools(self.wrapped, name, tools):
            return sent, settings, await self._selector.aselect(*step, key=routable, model=name)
        declared = await self._selector.adeclare(*step, key=routable, model=name)
        return with_found_tools(sent, items, declared.deferred), settings, declared.loaded

    def _name(self, options: dict[str, Any]) -> str | None:
        """None if the model has no name, or if a stored prompt chooses the model."""
        if options.get("prompt") and not getattr(self.wrapped, "_model_is_explicit", True):
            return None
        name = getattr(self.wrapped, "model", None)
        return name if isinstance(name, str) else None

    def _remember(
        self, items: list[Any], output: list[Any], response_id: str | None, options: dict[str, Any]
    ) -> None:
        # Chat Completions streams share one fake id, which would mix up conversations.
        if name := options.get("conversation_id") or normalize_response_id(response_id):
            self._history.remember(name, [*items, *output])


def _continued(options: dict[str, Any]) -> str | None:
    """The id under which the server holds the earlier items."""
    return options.get("conversation_id") or options.get("previous_response_id")
