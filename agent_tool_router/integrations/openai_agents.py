"""The OpenAI Agents SDK."""

# ruff: noqa: E402

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

from agent_tool_router.common.arguments import check_list
from agent_tool_router.errors import InputError, import_extra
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
    RunConfig,
    ToolsToFinalOutputResult,
)
from agents.run_config import CallModelData
from agents.tool_context import ToolContext

from agent_tool_router.integrations._openai_agents_model import (
    AgentFacts,
    RoutedModel,
    agent_facts,
    described,
    is_search,
    routable,
)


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
    reached = list(_with_handoffs([agents] if isinstance(agents, Agent) else agents))
    for agent in reached:
        routing.prepare(agent)
    provider = _RoutedProvider(config.model_provider, routing)
    return dataclasses.replace(
        config,
        model=routing.wrap(config.model),
        model_provider=provider,
        call_model_input_filter=_RecordFacts(config, any(agent.handoffs for agent in reached)),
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


@dataclasses.dataclass
class _RecordFacts:
    """Tells the model about its agent. Only an input filter sees the agent in time."""

    config: RunConfig
    has_handoffs: bool

    def __call__(self, call: CallModelData[Any]) -> Any:
        settings = call.agent.model_settings.resolve(self.config.model_settings)
        conditional = any(callable(getattr(tool, "is_enabled", None)) for tool in call.agent.tools)
        may_lose_tools = self.has_handoffs or conditional
        agent_facts.set(AgentFacts(settings.tool_choice == "required", may_lose_tools))
        own_filter = self.config.call_model_input_filter
        return own_filter(call) if own_filter else call.model_data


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
        own = [tool for tool in agent.tools if not is_search(tool)]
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
        if isinstance(model, RoutedModel):
            model = model.wrapped
        if not isinstance(model, Model):
            return model
        return RoutedModel(model, self.selector, self.history)

    async def _answer_search(self, context: ToolContext[Any], arguments: str) -> str:
        assert context.agent is not None
        enabled = described(await context.agent.get_all_tools(context))
        return await self.selector.aanswer_search(query_of(arguments), enabled, key=routable)


_routing = functools.lru_cache(32)(_Routing)


def _stop_on_first_tool(_: Any, results: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
    return ToolsToFinalOutputResult(True, results[0].output)


@dataclasses.dataclass
class _IgnoreSearches:
    """A `tool_use_behavior` that never ends the run with a search's result."""

    decide: Any

    def __call__(self, context: Any, results: list[FunctionToolResult]) -> Any:
        results = [result for result in results if not is_search(result.tool)]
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
