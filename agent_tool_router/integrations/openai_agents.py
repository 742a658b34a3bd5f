"""The OpenAI Agents SDK."""

# ruff: noqa: E402

import dataclasses
import functools
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing
from contextvars import ContextVar
from typing import Any

from agent_tool_router.common.arguments import check_list
from agent_tool_router.conversations import read_conversation
from agent_tool_router.conversations.reader import with_system_prompt
from agent_tool_router.errors import InputError, TraceError, import_extra
from agent_tool_router.integrations._server_history import ServerHistory
from agent_tool_router.selector import SEARCH_TOOL, Selector
from agent_tool_router.selector.search_tool import query_of, search_schema
from agent_tool_router.selector.selector import selector_or_default

import_extra("agents", "openai-agents")

from agents import (
    Agent,
    FunctionTool,
    FunctionToolResult,
    Model,
    ModelProvider,
    ModelResponse,
    ModelSettings,
    RunConfig,
    Tool,
    ToolsToFinalOutputResult,
)
from agents.handoffs import history as handoff_history
from agents.items import TResponseStreamEvent
from agents.models.fake_id import normalize_response_id
from agents.run_config import CallModelData
from agents.tool_context import ToolContext

_call_required = ContextVar("call_required", default=False)


def route_tools(
    agents: Agent[Any] | Iterable[Agent[Any]],
    selector: Selector | None = None,
    *,
    run_config: RunConfig | dict[str, Any] | None = None,
) -> RunConfig:
    """The `run_config` under which these agents are offered the tools that each step needs.

    Each agent, and each one in its `handoffs`, gains the search tool. The result is a copy of
    `run_config`, which is needed because the run is what resolves a model's name to a model.
    """
    config = RunConfig(**run_config) if isinstance(run_config, dict) else run_config or RunConfig()
    if not isinstance(config, RunConfig):
        raise InputError(f"run_config must be a RunConfig or a dict, got {type(config).__name__}")
    routing = _routing(selector_or_default(selector))
    for agent in _with_handoffs([agents] if isinstance(agents, Agent) else agents):
        routing.prepare(agent)
    provider = _RoutedProvider(config.model_provider, routing)
    return dataclasses.replace(
        config,
        model=routing.wrap(config.model),
        model_provider=provider,
        call_model_input_filter=_RecordCallRequired(config),
    )


def _with_handoffs(agents: Iterable[Agent[Any]]) -> Iterator[Agent[Any]]:
    waiting, seen = list(check_list(agents, "agents")), set()
    while waiting:
        if not isinstance(agent := waiting.pop(), Agent):
            raise InputError(f"expected an Agent or a list of them, got {type(agent).__name__}")
        if id(agent) not in seen:
            seen.add(id(agent))
            yield agent
            waiting += filter(None, map(_target, agent.handoffs))


def _target(handoff: Any) -> Any:
    """None for a `Handoff` that finds its agent only when it is called."""
    if isinstance(handoff, Agent):
        return handoff
    return handoff._agent_ref and handoff._agent_ref()


def _routable(tool: Tool) -> Tool | None:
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


def _unnested(items: list[Any]) -> Iterator[Any]:
    """Expand the conversation that `nest_handoff_history` packs into one assistant message."""
    # The SDK has no public reader. If this one is removed, only nested steps lose selection.
    read = getattr(handoff_history, "_extract_nested_history_transcript", lambda _: None)
    for item in items:
        nested = read(item) if hasattr(item, "get") else None
        yield from nested or [item]


def _only_searched(items: list[Any], tools: list[Tool]) -> bool:
    """Whether the search is the only one of these tools that the last turn called."""
    try:
        turns = read_conversation(items).turns
    except TraceError:  # The selector cannot read it either, and will log that.
        return False
    called = {call.name for turn in turns[-1:] for group in turn.groups for call in group}
    used = [tool for tool in tools if tool.name in called]
    return bool(used) and all(map(_is_search, used))


@dataclasses.dataclass
class _RecordCallRequired:
    """Records whether the agent requires a call. Only an input filter sees the agent in time."""

    config: RunConfig

    def __call__(self, call: CallModelData[Any]) -> Any:
        settings = call.agent.model_settings.resolve(self.config.model_settings)
        _call_required.set(settings.tool_choice == "required")
        own_filter = self.config.call_model_input_filter
        return own_filter(call) if own_filter else call.model_data


def _is_search(tool: Tool) -> bool:
    return isinstance(tool, FunctionTool) and tool.description == SEARCH_TOOL.description


class _Routing:
    """State shared by all runs that use the same selector."""

    def __init__(self, selector: Selector) -> None:
        self.selector = selector
        self.history = ServerHistory()
        self.search = FunctionTool(
            SEARCH_TOOL.name, SEARCH_TOOL.description, search_schema(), self._answer_search
        )

    def prepare(self, agent: Agent[Any]) -> None:
        """Add the search tool and wrap the model in place, since handoffs refer to this object."""
        own = [tool for tool in agent.tools if not _is_search(tool)]
        # The SDK refuses a change of tools while other runs are under way, so make it once.
        done = any(tool is self.search for tool in agent.tools)
        if not done and all(tool.name != SEARCH_TOOL.name for tool in own):
            agent.tools = [*own, self.search]
        agent.model = self.wrap(agent.model)
        stop = agent.tool_use_behavior
        if stop == "stop_on_first_tool":
            stop = _stop_on_first_tool
        if callable(stop) and not isinstance(stop, _IgnoreSearches):
            agent.tool_use_behavior = _IgnoreSearches(stop)

    def wrap(self, model: Any) -> Any:
        if isinstance(model, _RoutedModel):
            model = model.wrapped
        return _RoutedModel(model, self) if isinstance(model, Model) else model

    async def _answer_search(self, context: ToolContext[Any], arguments: str) -> str:
        assert context.agent is not None
        enabled = await context.agent.get_all_tools(context)
        return await self.selector.aanswer_search(query_of(arguments), enabled, key=_routable)


_routing = functools.lru_cache(32)(_Routing)


def _stop_on_first_tool(_: Any, results: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
    return ToolsToFinalOutputResult(True, results[0].output)


@dataclasses.dataclass
class _IgnoreSearches:
    """A `tool_use_behavior` that never ends the run with a search's result."""

    decide: Any

    def __call__(self, context: Any, results: list[FunctionToolResult]) -> Any:
        results = [result for result in results if not _is_search(result.tool)]
        return self.decide(context, results) if results else ToolsToFinalOutputResult(False)


@dataclasses.dataclass
class _RoutedProvider(ModelProvider):
    wrapped: ModelProvider
    routing: _Routing

    def get_model(self, model_name: str | None) -> Model:
        model: Model = self.routing.wrap(self.wrapped.get_model(model_name))
        return model

    async def aclose(self) -> None:
        await self.wrapped.aclose()


class _RoutedModel(Model):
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

    def __init__(self, wrapped: Model, routing: _Routing) -> None:
        self.wrapped, self._routing = wrapped, routing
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
        settings, offered = await self._offer(system_instructions, items, model_settings, tools)
        response = await self.wrapped.get_response(
            system_instructions, input, settings, offered, *args, **options
        )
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
        settings, offered = await self._offer(system_instructions, items, model_settings, tools)
        stream: Any = self.wrapped.stream_response(
            system_instructions, input, settings, offered, *args, **options
        )
        async with aclosing(stream):
            async for event in stream:
                if event.type == "response.completed":
                    self._remember(items, event.response.output, event.response.id, options)
                yield event

    def _whole(self, sent: Any, options: dict[str, Any]) -> list[Any]:
        continued = options.get("conversation_id") or options.get("previous_response_id")
        return list(_unnested(self._routing.history.whole(continued, sent)))

    async def _offer(
        self, system: str | None, items: list[Any], settings: ModelSettings, tools: list[Tool]
    ) -> tuple[ModelSettings, list[Tool]]:
        # An agent that was not prepared could not search for a tool that is left out.
        if all(tool.name != SEARCH_TOOL.name for tool in tools):
            return settings, tools
        # The SDK resets `tool_choice` after any call, but a search should not satisfy "required".
        if settings.tool_choice is None and _call_required.get() and _only_searched(items, tools):
            settings = dataclasses.replace(settings, tool_choice="required")
        selector, choice = self._routing.selector, _plain_choice(settings.tool_choice, tools)
        messages = with_system_prompt(system, items)
        return settings, await selector.aselect(messages, tools, choice, key=_routable)

    def _remember(
        self, items: list[Any], output: list[Any], response_id: str | None, options: dict[str, Any]
    ) -> None:
        # Chat Completions streams share one fake id, which would mix up conversations.
        if name := options.get("conversation_id") or normalize_response_id(response_id):
            self._routing.history.remember(name, [*items, *output])
