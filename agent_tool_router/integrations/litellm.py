"""LiteLLM: a callback for async calls and the proxy, and a wrapper for chat calls.

LiteLLM runs no tools, so its caller would not know what to do with a search. A chat request gets
the search tool only where this module can answer its calls without the caller seeing them.
"""

# ruff: noqa: E402

import copy
import functools
import hashlib
import inspect
import itertools
import json
import re
import weakref
from collections.abc import AsyncGenerator, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from agent_tool_router.errors import InputError, import_extra
from agent_tool_router.selector import SEARCH_TOOL, Selector
from agent_tool_router.selector.search_tool import name_of
from agent_tool_router.selector.selector import selector_or_default

import_extra("litellm", "litellm")

import litellm
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.integrations.custom_logger import CustomLogger
from litellm.litellm_core_utils.fallback_utils import uses_fallbacks
from litellm.types.integrations.custom_logger import AgenticLoopPlan, AgenticLoopRequestPatch
from litellm.types.utils import CallTypes, ModelResponse

from agent_tool_router.integrations._litellm_round import Round
from agent_tool_router.integrations._litellm_rounds import (
    Rounds,
    billed,
    continued,
    finish_blocking,
    in_round,
)
from agent_tool_router.integrations._litellm_routes import Route
from agent_tool_router.integrations._litellm_stream import StreamedRound

Result = TypeVar("Result")

# Not `completion`: with fallbacks it reaches the hook, but nothing would answer its search.
_CALLS = (
    CallTypes.acompletion,
    CallTypes.aresponses,
    CallTypes.responses,
    CallTypes.anthropic_messages,
)
_CHAT_FUNCTION = re.compile(
    r"(\b(schedule_|async_|_)?a?completion(_with_\w+)?|_fastest_response|Completions\.create)$"
)


@dataclass(frozen=True)
class _Routed:
    round: Round
    call_type: CallTypes | None
    offered: list[Any]

    def covers(self, round_: Round, call_type: CallTypes | None) -> bool:
        """One of LiteLLM's calls may make another: to retry, or to reach another API."""
        # A fallback is given the caller's list, which may have been offered whole.
        afresh = call_type == self.call_type and round_.tools == self.round.tools
        return not afresh and list(map(name_of, round_.tools)) == list(map(name_of, self.offered))

    def lent_search_to(self, round_: Round) -> bool:
        searches = (tool for tool in self.offered if name_of(tool) == SEARCH_TOOL.name)
        return any(search in round_.tools for search in searches)


_latest: ContextVar[Callable[[], _Routed | None]] = ContextVar("latest", default=lambda: None)
"""A weak reference to this task's latest request that was given the search tool."""


class ToolRouterCallback(CustomLogger):
    """Add it to `litellm.callbacks`, and each async call is offered only the tools that it needs.

    The proxy's calls are async, so the same hook serves it, after its guardrails have run.
    """

    def __init__(self, selector: Selector | None = None) -> None:
        super().__init__()
        self.selector = selector_or_default(selector)
        # LiteLLM's hooks share one logging object for each request.
        self._routed: weakref.WeakKeyDictionary[Any, _Routed] = weakref.WeakKeyDictionary()
        self._proxy_streams: weakref.WeakKeyDictionary[Any, Rounds | None]
        self._proxy_streams = weakref.WeakKeyDictionary()
        self._totals: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    async def async_pre_call_hook(  # type: ignore[override]
        self, data: dict[str, Any], call_type: str, **_: Any
    ) -> None:
        """Only the proxy calls this, and only the proxy lets a callback continue a stream."""
        request = data.get("litellm_logging_obj")
        if (
            call_type == "acompletion"
            and data.get("stream")
            and request
            and self._precedes_guardrails()
        ):
            self._proxy_streams[request] = None

    def _precedes_guardrails(self) -> bool:
        """Callbacks read a stream in order, so a guardrail before us would miss later rounds."""
        before = itertools.takewhile(lambda callback: callback is not self, litellm.callbacks)
        return not any(isinstance(callback, CustomGuardrail) for callback in before)

    async def async_pre_call_deployment_hook(
        self, kwargs: dict[str, Any], call_type: CallTypes | None
    ) -> dict[str, Any] | None:
        if in_round.get() or call_type not in _CALLS:
            return None
        if call_type == CallTypes.acompletion and uses_fallbacks(kwargs):
            return None  # Each attempt comes here too, and gets the list that suits its model.
        request = kwargs.get("litellm_logging_obj")
        # Messages that were passed by position are only on the logging object.
        messages = kwargs.get("messages") or kwargs.get("input") or getattr(request, "messages", ())
        proxy_stream = request in self._proxy_streams
        answered = call_type == CallTypes.acompletion and (proxy_stream or not kwargs.get("stream"))
        addressed = {"model": getattr(request, "model", None)} | kwargs
        route = Route.of(addressed, messages_api=call_type == CallTypes.anthropic_messages)
        round_ = Round.of(kwargs, messages, route, answered)
        known = self._routed.get(request) if request is not None else None
        if round_ is None or (known and known.covers(round_, call_type)):
            return None
        # Another callback's round inherits our list. It keeps that, and we answer its search.
        outer = _latest.get()() if kwargs.get("_agentic_loop_depth") else None
        if outer and outer.lent_search_to(round_):
            offered, catalog = round_.tools, {"tools": outer.round.tools}
            self._note(request, Round.of(kwargs | catalog, messages, route, answered), offered)
            return _cached_by_catalog(kwargs, outer.round.tools)
        offered = await round_.aoffer(self.selector)
        self._note(request, round_, offered, call_type)
        if not round_.offers_search(offered):
            return round_.sending(kwargs, offered)
        if proxy_stream:
            again = _as_new_request(kwargs)
            self._proxy_streams[request] = Rounds(litellm.acompletion, self.selector, again, round_)
        return round_.sending(_cached_by_catalog(kwargs, round_.tools), offered)

    def _note(
        self,
        request: Any,
        round_: Round | None,
        offered: list[Any],
        call_type: CallTypes | None = CallTypes.acompletion,
    ) -> None:
        if request is not None and round_ is not None:
            self._routed[request] = routed = _Routed(round_, call_type, offered)
            if round_.offers_search(offered):
                _latest.set(weakref.ref(routed))

    def answers_tool_calls_at_agentic_loop_cap(
        self, custom_llm_provider: str, api_surface: str
    ) -> bool:
        """Otherwise LiteLLM drops a search at `max_agentic_loops`, and returns an empty reply."""
        return True

    async def async_should_run_agentic_loop(  # type: ignore[override]
        self, response: Any, kwargs: dict[str, Any], **_: Any
    ) -> tuple[bool, dict[str, Any]]:
        request = kwargs.get("litellm_logging_obj")
        known = self._routed.get(request) if request is not None else None
        calls = [call.model_dump() for call in known.round.searches(response)] if known else []
        # With the depth, since LiteLLM ends the turn if this is the same as in an earlier round.
        return bool(calls), {"tool_calls": calls, "depth": kwargs.get("_agentic_loop_depth")}

    async def async_build_agentic_loop_plan(  # type: ignore[override]
        self,
        tools: dict[str, Any],
        messages: list[Any],
        response: ModelResponse,
        logging_obj: Any,
        **_: Any,
    ) -> AgenticLoopPlan:
        round_ = self._routed[logging_obj].round
        answers = [
            round_.refusal(call) or await self.selector.aanswer(call, round_.tools)
            for call in tools["tool_calls"]
        ]
        patch = AgenticLoopRequestPatch(
            # The messages as they were sent, since a later hook may have masked part of ours.
            messages=continued(messages, response, answers),
            optional_params={"tools": round_.tools, "tool_choice": round_.tool_choice},
        )
        return AgenticLoopPlan(
            run_agentic_loop=True,
            request_patch=patch,
            bills_every_round=True,
            metadata={"searched": response},
        )

    async def async_post_agentic_loop_response_hook(
        self, response: Any, plan: AgenticLoopPlan, kwargs: dict[str, Any]
    ) -> Any:
        self._totals[kwargs["litellm_logging_obj"]] = billed(response, plan.metadata["searched"])
        return response

    async def async_post_call_success_deployment_hook(
        self, request_data: dict[str, Any], response: Any, call_type: CallTypes | None
    ) -> Any:
        request = request_data.get("litellm_logging_obj")
        if request not in self._routed:
            return None
        # Another callback may have ended the turn before we were asked about its searches.
        self._routed[request].round.settle(response)
        # LiteLLM adds up the rounds, except for some chats that it sends to the Responses API.
        total = self._totals.pop(request, None)
        if total is None or total.usage.total_tokens == response.usage.total_tokens:
            return None
        whole = response.model_copy(update={"usage": total.usage})
        whole._hidden_params = total._hidden_params
        return whole

    async def async_post_call_streaming_iterator_hook(  # type: ignore[override]
        self, response: Any, request_data: dict[str, Any], **_: Any
    ) -> AsyncGenerator[Any, None]:
        request = request_data.get("litellm_logging_obj")
        chat = self._proxy_streams.get(request) if request in self._proxy_streams else None
        rounds = [StreamedRound(response, bool(chat and chat.binds))]
        try:
            async for chunk in chat.chunks(rounds) if chat else response:
                yield chunk
        finally:
            # The proxy closes only the stream that it opened.
            for later in rounds[1:]:
                await later.stream.aclose()


def _cached_by_catalog(kwargs: dict[str, Any], catalog: list[Any]) -> dict[str, Any]:
    """Key LiteLLM's cache by the whole catalog, since a search can find any tool in it."""
    if litellm.cache is None:
        return kwargs
    controls, metadata = kwargs.get("cache") or {}, kwargs.get("metadata") or {}
    theirs = controls.get("namespace") or metadata.get("redis_namespace") or litellm.cache.namespace
    ours = hashlib.sha256(json.dumps(catalog, default=repr).encode()).hexdigest()
    return kwargs | {"cache": controls | {"namespace": f"{theirs}:{ours}" if theirs else ours}}


def _as_new_request(kwargs: dict[str, Any]) -> dict[str, Any]:
    """A request for the same deployment and caller, which is logged and billed on its own."""
    own = ("litellm_logging_obj", "litellm_call_id")
    request = {name: value for name, value in kwargs.items() if name not in own}
    # Copied now, because a later guardrail marks here that it has run, and it must run again.
    metadata = {name: copy.copy(value) for name, value in (kwargs.get("metadata") or {}).items()}
    return request | {"metadata": metadata}


tool_router = ToolRouterCallback()
"""A callback with the default settings, since the proxy's config file must name an instance."""


def route_tools(
    completion: Callable[..., Result], selector: Selector | None = None
) -> Callable[..., Result]:
    """Wrap `litellm.completion` or `litellm.acompletion`, or a `litellm.Router`'s.

    Use it where the callback cannot work: for sync calls, and for streams outside the proxy.
    """
    _check_chat_function(completion)
    chooser = selector_or_default(selector)
    is_async = inspect.iscoroutinefunction(completion)

    def routed(model: str, messages: Any, **options: Any) -> Any:
        request = {"model": model, "messages": messages, **options}
        round_ = Round.of(request, messages, Route.through(completion, request), answered=True)
        if round_ is None:
            return completion(**request)
        work = Rounds(completion, chooser, request, round_, blocking=not is_async).run()
        return work if is_async else finish_blocking(work)

    async def arouted(model: str, messages: Any, **options: Any) -> Any:
        return await routed(model, messages, **options)

    wrapper: Callable[..., Any] = arouted if is_async else routed
    return functools.wraps(completion)(wrapper)


def _check_chat_function(function: Any) -> None:
    wanted = "route_tools takes a function for chat, such as litellm.completion"
    if not callable(function):
        raise InputError(f"{wanted}, got {type(function).__name__}")
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    # By name, since LiteLLM's functions take any keyword.
    if package == "litellm" and not _CHAT_FUNCTION.search(getattr(function, "__qualname__", name)):
        raise InputError(
            f"{wanted}, got LiteLLM's {name}, which is for another kind of call; "
            "ToolRouterCallback routes aresponses and anthropic_messages"
        )
    try:
        inspect.signature(function, follow_wrapped=False).bind_partial(model="", messages=[])
    except TypeError:
        raise InputError(f"{wanted}, got {name}, which lacks `model` or `messages`") from None
    except ValueError:
        pass  # A compiled function may have no signature.
