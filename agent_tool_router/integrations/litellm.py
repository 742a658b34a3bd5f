"""LiteLLM: a callback for async calls and the proxy, and a wrapper for sync calls.

LiteLLM runs no tools, so its caller would not know what to do with a search. A chat request that
is not streamed gets the search tool all the same: its calls are answered here, out of sight.
"""

# ruff: noqa: E402

import functools
import inspect
import weakref
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from agent_tool_router.errors import InputError, import_extra
from agent_tool_router.selector import SEARCH_TOOL, Selector, with_search_tool
from agent_tool_router.selector.search_tool import name_of
from agent_tool_router.selector.selector import selector_or_default

import_extra("litellm", "litellm")

from litellm.cost_calculator import BaseTokenUsageProcessor
from litellm.integrations.custom_logger import CustomLogger
from litellm.types.integrations.custom_logger import AgenticLoopPlan, AgenticLoopRequestPatch
from litellm.types.utils import CallTypes, ModelResponse

Result = TypeVar("Result")

MAX_SEARCHES = 2
"""In one request. After that the model has to do with what it found."""

# Not `completion`: with fallbacks it reaches the hook, but nothing would answer its search.
_CALLS = (
    CallTypes.acompletion,
    CallTypes.aresponses,
    CallTypes.responses,
    CallTypes.anthropic_messages,
)
_TOOL_OPTIONS = ("tools", "tool_choice", "parallel_tool_calls")

# A sync call does reach the hook if it goes to the Responses API.
_in_wrapper = ContextVar("in_route_tools", default=False)


@dataclass(frozen=True, slots=True)
class _Step:
    messages: Any
    tools: list[Any]
    """The caller's."""
    tool_choice: Any
    searchable: bool
    """Whether the search tool is added, and answered, here."""

    @classmethod
    def of(cls, request: Mapping[str, Any], messages: Any, chat: bool) -> "_Step | None":
        """None if there is nothing to choose from, or the provider holds the earlier messages."""
        tools, choice = request.get("tools"), request.get("tool_choice")
        held = request.get("previous_response_id") or request.get("conversation")
        if held or not (tools and isinstance(tools, list | tuple)):
            return None
        searchable = (
            chat
            and not request.get("stream")
            and request.get("n") in (None, 1)
            and choice in (None, "auto", "required")
            and SEARCH_TOOL.name not in map(name_of, tools)
            and request.get("_agentic_loop_depth", 0) < MAX_SEARCHES
        )
        return cls(messages, list(tools), choice, searchable)

    @property
    def arguments(self) -> tuple[Any, list[Any], Any]:
        tools = with_search_tool(self.tools) if self.searchable else self.tools
        return self.messages, tools, self.tool_choice

    def searches(self, response: Any) -> list[Any]:
        """The calls to answer before asking again.

        Searches beside other calls are taken out of the response, which can then go to the caller.
        """
        if not (self.searchable and isinstance(response, ModelResponse) and response.choices):
            return []
        message = response.choices[0].message
        calls = list(message.tool_calls or ())
        others = [call for call in calls if name_of(call.model_dump()) != SEARCH_TOOL.name]
        if others:
            message.tool_calls = others
        return [] if others else calls


def _offering(request: dict[str, Any], tools: list[Any]) -> dict[str, Any]:
    if tools:
        return request | {"tools": tools}
    # Providers refuse an empty list, and the options for tools without any.
    return {name: value for name, value in request.items() if name not in _TOOL_OPTIONS}


def _continued(messages: list[Any], response: ModelResponse, answers: list[Any]) -> list[Any]:
    return [
        message if isinstance(message, Mapping) else message.model_dump(exclude_none=True)
        for message in (*messages, response.choices[0].message, *answers)
    ]


class ToolRouterCallback(CustomLogger):
    """Add it to `litellm.callbacks`, and each async call is offered only the tools that it needs.

    The proxy's calls are async, so the same hook serves it, after its guardrails have run.
    """

    def __init__(self, selector: Selector | None = None) -> None:
        super().__init__()
        self.selector = selector_or_default(selector)
        # LiteLLM's hooks share one logging object for each request.
        self._steps: weakref.WeakKeyDictionary[Any, tuple[_Step, list[Any]]]
        self._steps = weakref.WeakKeyDictionary()

    async def async_pre_call_deployment_hook(
        self, kwargs: dict[str, Any], call_type: CallTypes | None
    ) -> dict[str, Any] | None:
        if _in_wrapper.get() or call_type not in _CALLS:
            return None
        request = kwargs.get("litellm_logging_obj")
        # Messages that were passed by position are only on the logging object.
        messages = kwargs.get("messages") or kwargs.get("input") or getattr(request, "messages", ())
        step = _Step.of(kwargs, messages, call_type == CallTypes.acompletion)
        if step is None or self._is_routed(request, step):
            return None
        offered = await self.selector.aselect(*step.arguments)
        if request is not None:
            self._steps[request] = step, list(map(name_of, offered))
        return _offering(kwargs, offered)

    def _is_routed(self, request: Any, step: _Step) -> bool:
        """One of LiteLLM's calls may make another: for a fallback, or to reach another API."""
        known = request is not None and self._steps.get(request)
        return bool(known and known[1] == list(map(name_of, step.tools)))

    async def async_should_run_agentic_loop(  # type: ignore[override]
        self, response: Any, kwargs: dict[str, Any], **_: Any
    ) -> tuple[bool, dict[str, Any]]:
        request = kwargs.get("litellm_logging_obj")
        known = self._steps.get(request) if request is not None else None
        calls = known[0].searches(response) if known else []
        return bool(calls), {"tool_calls": [call.model_dump() for call in calls]}

    async def async_build_agentic_loop_plan(  # type: ignore[override]
        self,
        tools: dict[str, Any],
        messages: list[Any],
        response: ModelResponse,
        logging_obj: Any,
        **_: Any,
    ) -> AgenticLoopPlan:
        step = self._steps[logging_obj][0]
        answers = [await self.selector.aanswer(call, step.tools) for call in tools["tool_calls"]]
        patch = AgenticLoopRequestPatch(
            # As they were sent: a hook after ours may have masked something in the step's.
            messages=_continued(messages, response, answers),
            optional_params={"tools": step.tools, "tool_choice": step.tool_choice},
        )
        return AgenticLoopPlan(run_agentic_loop=True, request_patch=patch, bills_every_round=True)


tool_router = ToolRouterCallback()
"""With the default settings, for the proxy's config file, which names an instance."""


def route_tools(
    completion: Callable[..., Result], selector: Selector | None = None
) -> Callable[..., Result]:
    """Wrap `litellm.completion`, or a `litellm.Router`'s, which call no hook before a request."""
    if not callable(completion) or inspect.iscoroutinefunction(completion):
        raise InputError(
            "route_tools takes a sync function such as litellm.completion; "
            "for async calls, add ToolRouterCallback() to litellm.callbacks"
        )
    chooser = selector_or_default(selector)

    def ask(model: str, messages: Any, request: dict[str, Any], searches_left: int) -> Any:
        step = _Step.of(request, messages, chat=searches_left > 0)
        if step is None:
            return completion(model=model, messages=messages, **request)
        offered = chooser.select(*step.arguments)
        response: Any = completion(model=model, messages=messages, **_offering(request, offered))
        if not (calls := step.searches(response)):
            return response
        answers = [chooser.answer(call, step.tools) for call in calls]
        final = ask(model, _continued(messages, response, answers), request, searches_left - 1)
        _add_bill(final, response)
        return final

    @functools.wraps(completion)
    def routed(model: str, messages: Any, **request: Any) -> Any:
        token = _in_wrapper.set(True)
        try:
            return ask(model, messages, request, MAX_SEARCHES)
        finally:
            _in_wrapper.reset(token)

    return routed


def _add_bill(final: Any, earlier: Any) -> None:
    final.usage = BaseTokenUsageProcessor.combine_usage_objects([earlier.usage, final.usage])
    costs = [response._hidden_params.get("response_cost") for response in (earlier, final)]
    if None not in costs:
        final._hidden_params["response_cost"] = sum(costs)
