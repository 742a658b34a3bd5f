"""Pydantic AI: a capability, and a strategy for its own tool search."""

# ruff: noqa: E402

import dataclasses
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

from agent_tool_router.common.arguments import check_count
from agent_tool_router.conversations.reader import with_system_prompt
from agent_tool_router.errors import import_extra
from agent_tool_router.selector import SEARCH_TOOL, Selector
from agent_tool_router.selector.models import binds_thinking
from agent_tool_router.selector.search_tool import (
    SEARCH_RESULTS,
    found_names,
    search_description,
    search_schema,
)
from agent_tool_router.selector.selector import selector_or_default

import_extra("pydantic_ai", "pydantic-ai")

from pydantic_ai import RunContext, Tool, ToolDefinition, ToolReturn
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset

from agent_tool_router.integrations._pydantic_ai_models import route_of

_LOADED = "tool_router_loaded"


class ToolRouterCapability(AbstractCapability[Any]):
    """Offers the model the tools that each step needs, and a search for the others."""

    def __init__(self, selector: Selector | None = None) -> None:
        super().__init__()
        self.selector = selector_or_default(selector)
        search = Tool.from_schema(
            self._answer_search,
            SEARCH_TOOL.name,
            SEARCH_TOOL.description,
            search_schema(),
            takes_ctx=True,
        )
        self._search = FunctionToolset([search], id="agent-tool-router")

    @classmethod
    def get_serialization_name(cls) -> None:
        """A selector cannot be written in an agent's spec file."""

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _WithSearch(toolset, self._search)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # Not `prepare_tools`: what that leaves out can be neither run nor searched.
        parameters = request_context.model_request_parameters
        route = route_of(request_context.model, ctx.capabilities.values())
        choice = (request_context.model_settings or {}).get("tool_choice")
        instructions = _instructions(parameters, route.defers or binds_thinking(route.name))
        step = (
            with_system_prompt(instructions, list(_as_chat(request_context.messages, ctx))),
            _described(parameters.function_tools),
            getattr(choice, "function_tools", choice),
        )
        if route.defers:
            declared = await self.selector.adeclare(*step, key=_routable, model=route.name)
            deferred = (dataclasses.replace(tool, defer_loading=True) for tool in declared.deferred)
            offered = [*declared.loaded, *deferred]
        else:
            offered = await self.selector.aselect(*step, key=_routable, model=route.name)
        narrowed = dataclasses.replace(parameters, function_tools=offered)
        return dataclasses.replace(request_context, model_request_parameters=narrowed)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Note on a reply that searches which tools were loaded, since its search cannot see that.

        It must not reveal those: the next run would take them out of the list, as late additions.
        """
        tools = request_context.model_request_parameters.function_tools
        searches = any(call.tool_name == SEARCH_TOOL.name for call in response.tool_calls)
        if searches and any(tool.defer_loading for tool in tools):
            loaded = [tool.name for tool in tools if not tool.defer_loading]
            response.metadata = {**(response.metadata or {}), _LOADED: loaded}
        return response

    async def _answer_search(
        self, ctx: RunContext[Any], /, query: Any = None, **_: Any
    ) -> str | ToolReturn:
        tools = _described([tool for tool in ctx.tools.values() if tool.kind != "output"])
        result = await self.selector.aanswer_search(query, tools, key=_routable)
        replies = (m for m in reversed(ctx.messages) if isinstance(m, ModelResponse))
        loaded = next((reply.metadata or {} for reply in replies), {}).get(_LOADED)
        if loaded is None:
            return result
        return ToolReturn(
            result, tools=[name for name in found_names(result) if name not in loaded]
        )


@dataclasses.dataclass
class _WithSearch(WrapperToolset[Any]):
    """The agent's tools and the search, unless one of them has its name."""

    search: AbstractToolset[Any]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        return tools if SEARCH_TOOL.name in tools else tools | await self.search.get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        owner = self.search if tool.toolset is self.search else self.wrapped
        return await owner.call_tool(name, tool_args, ctx, tool)


def search_strategy(
    selector: Selector | None = None, *, k: int = SEARCH_RESULTS
) -> Callable[[Any, Sequence[str], Sequence[ToolDefinition]], Awaitable[list[str]]]:
    """The `strategy` of Pydantic AI's `ToolSearch`. Each query finds up to `k` tools."""
    search, k = selector_or_default(selector).asearch, check_count(k, "k", least=1)

    async def strategy(
        ctx: Any, queries: Sequence[str], tools: Sequence[ToolDefinition]
    ) -> list[str]:
        found = [await search(query, tools, k) for query in queries]
        # Interleave the results, so that each query's best survives `ToolSearch`'s truncation.
        in_turn = chain.from_iterable(zip_longest(*found))
        return list(dict.fromkeys(tool.name for tool in in_turn if tool))

    return strategy


def _routable(tool: ToolDefinition) -> ToolDefinition | None:
    """Always keep the framework's own, deferred and native-fallback tools: it controls those."""
    return None if tool.tool_kind or tool.defer_loading or tool.unless_native else tool


def _described(tools: Sequence[ToolDefinition]) -> list[ToolDefinition]:
    """The tools, with a copy of the search tool that says what kinds of tool it can find."""
    return [
        dataclasses.replace(tool, description=search_description(filter(_routable, tools)))
        if (tool.name, tool.description) == (SEARCH_TOOL.name, SEARCH_TOOL.description)
        else tool
        for tool in tools
    ]


def _instructions(parameters: ModelRequestParameters, one_list: bool) -> list[str]:
    """With `one_list`, leave out those that may change while the prompt's prefix has to stay."""
    return [
        part.content
        for part in parameters.instruction_parts or ()
        if not one_list
        or (
            part.on_change != "append"
            and parameters.instruction_visibility_of(part) != "via_history"
        )
    ]


def _as_chat(messages: Iterable[ModelMessage], ctx: RunContext[Any]) -> Iterator[dict[str, Any]]:
    earlier_run = None
    for message in messages:
        # An earlier run's first request may hold its prompt, which we cannot tell from tool output.
        prompt_known = message.run_id is not None and message.run_id in (earlier_run, ctx.run_id)
        earlier_run = message.run_id
        calls = [
            {"id": part.tool_call_id, "name": part.tool_name}
            for part in message.parts
            if isinstance(part, ToolCallPart)
        ]
        said = [part.content for part in message.parts if isinstance(part, TextPart)]
        if calls or said:
            yield {"role": "assistant", "content": said, "tool_calls": calls}
        for part in message.parts:
            if isinstance(part, SystemPromptPart):
                yield {"role": "system", "content": part.content}
            elif isinstance(part, UserPromptPart):
                if not (prompt_known and part.content != ctx.prompt and _from_tool(part, message)):
                    yield {"role": "user", "content": _texts(part.content)}
            elif isinstance(part, ToolReturnPart | RetryPromptPart) and part.tool_name:
                yield {
                    "role": "tool",
                    "tool_call_id": part.tool_call_id,
                    "content": _result(part),
                    "is_error": isinstance(part, RetryPromptPart) or part.outcome != "success",
                }


def _result(part: ToolReturnPart | RetryPromptPart) -> str:
    """The result's text as the model gets it, without any files."""
    return part.model_response_str() if isinstance(part, ToolReturnPart) else part.model_response()


def _from_tool(part: UserPromptPart, request: ModelMessage) -> bool:
    """Whether a prompt is `ToolReturn.content`, which follows a result. Enqueued ones are older."""
    results = (result for result in request.parts if isinstance(result, ToolReturnPart))
    return any(result.timestamp <= part.timestamp for result in results)


def _texts(content: str | Sequence[Any]) -> list[str]:
    parts = [content] if isinstance(content, str) else content
    unwrapped = (part.content if isinstance(part, TextContent) else part for part in parts)
    return [part for part in unwrapped if isinstance(part, str)]
