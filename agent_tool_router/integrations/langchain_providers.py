"""Provider choice and failover for LangChain agents."""

# ruff: noqa: E402

import dataclasses
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, NotRequired

from agent_tool_router.errors import import_extra
from agent_tool_router.tools.names import safe_names

import_extra("langchain.agents", "langchain")
import_extra("mcp", "mcp")

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp
from mcp import types
from pydantic import BaseModel, PrivateAttr, ValidationError

from agent_tool_router import providers
from agent_tool_router.common.event_loop import run_blocking
from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.mcp.config import Config
from agent_tool_router.mcp.effects import Effect, effect_of
from agent_tool_router.mcp.failures import BAD_REQUEST, REFUSALS, of_call
from agent_tool_router.providers import Attempt, Decider, Failure, Handoff, LoadedTool, Result
from agent_tool_router.providers.decisions import check_unexpired
from agent_tool_router.providers.failover import Failover, check_repeat
from agent_tool_router.providers.loaded import check_arguments
from agent_tool_router.tools import SERVER_SEPARATOR

_MARK = "provider_outcome"
_EARLIER_MESSAGES = 3
_MAX_STEPS = 25


class TwoStageExecutor:
    """First loads the tool that a decider picks, then builds an agent that has that tool alone.

    A result's `value` is the agent's final state. `fallback` is an agent of your own, for when the
    decider is unreachable. Other options are those of `providers.Executor`.
    """

    def __init__(
        self,
        decider: Decider | Config,
        model: str | BaseChatModel,
        *,
        system_prompt: str | None = None,
        fallback: Runnable[Any, Any] | None = None,
        **options: Any,
    ) -> None:
        async def fall_back(task: str) -> Any:
            return fallback and await fallback.ainvoke({"messages": [HumanMessage(task)]})

        self._executor = providers.Executor(
            decider, fallback=fall_back if fallback else None, **options
        )
        self._model, self._system_prompt = model, system_prompt

    def invoke(self, task: str, config: RunnableConfig | None = None) -> Result:
        return run_blocking(self.ainvoke(task, config))

    async def ainvoke(self, task: str, config: RunnableConfig | None = None) -> Result:
        bounded: RunnableConfig = {"recursion_limit": _MAX_STEPS, **(config or {})}

        async def with_tool(task: str, tool: LoadedTool) -> Any:
            tools = [_ProviderTool.around(tool)]
            # No checkpointer is inherited: a new attempt must not resume the failed one.
            agent = create_agent(
                self._model, tools, system_prompt=self._system_prompt, checkpointer=False
            )
            return await agent.ainvoke({"messages": [HumanMessage(task)]}, bounded)

        return await self._executor.run(task, with_tool)


class _ProviderTool(BaseTool):
    _loaded: LoadedTool = PrivateAttr()

    @classmethod
    def around(cls, loaded: LoadedTool) -> "_ProviderTool":
        tool = cls(
            name=safe_names([loaded.name])[loaded.name],
            description=loaded.description,
            args_schema={"properties": {}, **loaded.input_schema},
            handle_tool_error=True,
        )
        tool._loaded = loaded
        return tool

    def _run(self, /, **arguments: Any) -> Any:
        raise NotImplementedError("a provider's tool runs on its connection's event loop")

    async def _arun(self, /, **arguments: Any) -> Any:
        try:
            result = await self._loaded(arguments)
        except providers.ArgumentsError as error:
            raise ToolException(str(error)) from error  # The model sees this and can try again.
        return [_block(part) for part in result.content] or json.dumps(result.structured_content)


def _block(part: types.ContentBlock) -> dict[str, str]:
    if isinstance(part, types.ImageContent):
        return {"type": "image", "base64": part.data, "mime_type": part.mime_type}
    if isinstance(part, types.TextContent):
        return {"type": "text", "text": part.text}
    binary: dict[str, Any] = {"data": True, "resource": {"blob"}}
    return {"type": "text", "text": part.model_dump_json(exclude=binary, exclude_none=True)}


class ProviderState(AgentState[Any]):
    provider_turn: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr]]


@dataclasses.dataclass(frozen=True, slots=True)
class _Turn:
    """The current decision. The agent's state stores it as plain data, for checkpointers."""

    task: str
    tool: str | None = None
    expires_at_ms: float | None = None
    attempts: Sequence[Attempt] = ()
    """The failed attempts, followed by the current one."""

    @classmethod
    def of(cls, state: Any) -> "_Turn":
        saved = state["provider_turn"]
        attempts = [
            Attempt(**each | {"failure": each["failure"] and Failure(**each["failure"])})
            for each in saved["attempts"]
        ]
        return cls(**saved | {"attempts": attempts})


class ProviderMiddleware(AgentMiddleware[ProviderState, Any]):
    """Offers the model, and lets it call, only the registered tool that a decider picks.

    `tool_name` says what a handoff's tool is registered as: `provider__tool` by default.
    """

    state_schema = ProviderState

    def __init__(
        self,
        decider: Decider,
        *,
        tool_name: Callable[[Handoff], str] | None = None,
        max_attempts: int = 3,
        decision_timeout: float = 60.0,
        report_timeout: float = 5.0,
    ) -> None:
        self._failover = Failover(decider, max_attempts, decision_timeout, report_timeout)
        self._tool_name = tool_name or (lambda h: h.provider_id + SERVER_SEPARATOR + h.tool_name)

    def before_agent(self, state: ProviderState, runtime: Any) -> dict[str, Any]:
        return {"provider_turn": None}

    def before_model(self, state: ProviderState, runtime: Any) -> dict[str, Any]:
        return run_blocking(self.abefore_model(state, runtime))

    async def abefore_model(self, state: ProviderState, runtime: Any) -> dict[str, Any]:
        if state.get("provider_turn"):
            turn = await self._after_calls(_Turn.of(state), state["messages"])
        else:
            turn = await self._first_decision(state["messages"])
        return {"provider_turn": dataclasses.asdict(turn)}

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        return handler(_narrowed(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        return await handler(_narrowed(request))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        if refusal := _refusal(request):
            return refusal
        try:
            outcome = handler(request)
        except Exception as error:
            outcome = error
        return run_blocking(self._reported(request, outcome))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[..., Awaitable[Any]]
    ) -> Any:
        if refusal := _refusal(request):
            return refusal
        try:
            outcome = await handler(request)
        except Exception as error:
            outcome = error
        return await self._reported(request, outcome)

    async def _first_decision(self, messages: Sequence[AnyMessage]) -> _Turn:
        said = [str(m.text) for m in messages if isinstance(m, HumanMessage) and m.text.strip()]
        # A follow-up such as "and tomorrow?" fits no tool until it is read with what came before.
        tasks = ["\n".join(said[-count:]) for count in (1, _EARLIER_MESSAGES) if said]
        for task in dict.fromkeys(text.rstrip()[-MAX_TEXT_CHARS:] for text in tasks):
            try:
                return await self._decision(task, [])
            except providers.NoProviderError:
                continue
        return _Turn("")

    async def _decision(self, task: str, attempts: list[Attempt]) -> _Turn:
        try:
            handoff = await self._failover.next_handoff(task, attempts)
        except providers.ExecutionError as error:
            error.attempts = tuple(attempts)
            raise
        tool = self._tool_name(handoff)
        return _Turn(task, tool, handoff.expires_at_ms, [*attempts, handoff.attempt()])

    async def _after_calls(self, turn: _Turn, messages: Sequence[AnyMessage]) -> _Turn:
        if turn.tool is None:
            return turn
        *earlier, attempt = turn.attempts
        for message in reversed(messages):
            if isinstance(message, AIMessage):
                break
            if mark := message.response_metadata.get(_MARK):
                failure = attempt.failure or (mark["failure"] and Failure(**mark["failure"]))
                effect = attempt.effect if mark["effect"] == "none" else mark["effect"]
                attempt = dataclasses.replace(
                    attempt, failure=failure, effect=effect, reported=mark["reported"]
                )
        if attempt.failure:
            return await self._decision(turn.task, [*earlier, attempt])
        return dataclasses.replace(turn, attempts=[*earlier, attempt])

    async def _reported(self, request: ToolCallRequest, outcome: Any) -> Any:
        """Report a call, and mark its message for the next step to read."""
        if isinstance(outcome, GraphBubbleUp):
            raise outcome
        failure, effect = None, _effect(request.tool)
        if isinstance(outcome, Exception):
            failure = of_call(providers.classify(outcome), outcome)
            effect = "none" if failure.http_status in REFUSALS else effect
            # The exception's text may hold a credential, and the model has no need of it.
            outcome = _error(request, f"This provider failed: {failure}.")
        messages = _messages_in(outcome)
        if failure is None and any(message.status == "error" for message in messages):
            failure = BAD_REQUEST
        *earlier, attempt = _Turn.of(request.state).attempts
        attempt = dataclasses.replace(attempt, failure=failure, effect=effect)
        mark = dataclasses.asdict(await self._failover.report(earlier, attempt))
        for message in messages:
            message.response_metadata[_MARK] = {
                k: mark[k] for k in ("failure", "effect", "reported")
            }
        return outcome


def _narrowed(request: ModelRequest[Any]) -> ModelRequest[Any]:
    turn = _Turn.of(request.state)
    tools = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
    if turn.tool is None:
        # Some providers reject a history of calls without tools. `_refusal` blocks calls to it.
        called = [c["name"] for m in request.messages for c in getattr(m, "tool_calls", ())]
        return request.override(tools=[tools[name] for name in called[-1:] if name in tools])
    if turn.tool not in tools:
        raise providers.HandoffError(
            f"the chosen tool {turn.tool!r} is not registered with the agent"
        )
    check_repeat(turn.attempts[:-1], _effect(tools[turn.tool]))
    return request.override(tools=[tools[turn.tool]])


def _refusal(request: ToolCallRequest) -> ToolMessage | None:
    """An error message if the model's call is invalid, so that no provider is blamed for it."""
    turn, call = _Turn.of(request.state), request.tool_call
    if call["name"] != turn.tool or request.tool is None:
        return _error(request, f"Not called. The tool for this task is: {turn.tool or 'none'}.")
    check_unexpired(turn.expires_at_ms)
    schema = request.tool.tool_call_schema
    try:
        if isinstance(schema, dict):
            check_arguments(call["args"], schema)
        elif issubclass(schema, BaseModel):
            schema.model_validate(call["args"])
    except (providers.ArgumentsError, ValidationError) as error:
        return _error(request, f"Not called: {error}")
    return None


def _effect(tool: BaseTool | None) -> Effect:
    metadata = (tool and tool.metadata) or {}
    return effect_of(metadata.get("annotations") or metadata)


def _error(request: ToolCallRequest, text: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def _messages_in(outcome: Any) -> list[ToolMessage]:
    update = getattr(outcome, "update", None)  # A tool may return a `Command`.
    found = update.get("messages", ()) if isinstance(update, dict) else [outcome]
    return [message for message in found if isinstance(message, ToolMessage)]
