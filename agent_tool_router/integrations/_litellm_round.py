"""One request to the model: the tools that it is sent, and what becomes of its searches."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from litellm.litellm_core_utils.agentic_loop_settings import DEFAULT_MAX_AGENTIC_LOOPS
from litellm.types.utils import ModelResponse

from agent_tool_router.conversations.content import fields
from agent_tool_router.conversations.reader import with_system_prompt
from agent_tool_router.integrations._litellm_messages import (
    count_searches,
    unsigned,
    with_references,
    without_references,
    without_searches,
)
from agent_tool_router.integrations._litellm_routes import Route
from agent_tool_router.selector import SEARCH_TOOL, Declared, Selector, with_search_tool
from agent_tool_router.selector.deferred import deferred_copy
from agent_tool_router.selector.entries import flag, read_entry
from agent_tool_router.selector.models import binds_thinking
from agent_tool_router.selector.search_tool import dialect_of, is_search_tool, name_of
from agent_tool_router.selector.selector import Key

MAX_SEARCHES = 2
"""Rounds of searching in one request, after which the model is to call a tool or answer."""

NO_MORE_SEARCHES = "No searches are left. Call one of the tools that you have, or answer."
NO_ANSWER = "I could not find a tool for this request."

_TOOL_OPTIONS = ("tools", "tool_choice", "parallel_tool_calls")
# On the way to Claude, LiteLLM renames a namespace's tools, and undoes deferral for `tool_search`.
_NOT_WITH_DEFERRAL = ("namespace", "tool_search")
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Round:
    messages: Any
    messages_key: str | None
    """The keyword for the messages. If they came by position, a callback cannot replace them."""
    system: Any
    """The system prompt, where the API takes it apart from the messages."""
    tools: list[Any]
    """All of the caller's tools."""
    tool_choice: Any
    route: Route
    owns_search: bool
    """Whether the search tool is added here, so that its calls are not for the caller."""
    searched: int
    """How many hidden rounds came before."""
    at_ceiling: bool
    """Whether LiteLLM would refuse to start another round."""

    @classmethod
    def of(
        cls, request: Mapping[str, Any], messages: Any, route: Route, answered: bool
    ) -> "Round | None":
        """None if there is nothing to choose from, or the provider holds the earlier messages."""
        tools, choice = request.get("tools"), request.get("tool_choice")
        held = request.get("previous_response_id") or request.get("conversation")
        if held or not (tools and isinstance(tools, list | tuple)):
            return None
        if any(fields(tool)("type") in _NOT_WITH_DEFERRAL for tool in tools):
            route = Route(route.model, False)
        could_search = request.get("n") in (None, 1) and choice in (None, "auto", "required")
        # A list with deferred tools has to stay the same, whatever this request's options are.
        owns_search = (
            answered
            and (could_search or route.defers)
            and SEARCH_TOOL.name not in map(name_of, tools)
        )
        # Other callbacks' rounds count towards LiteLLM's depth too.
        depth = request.get("_agentic_loop_depth", 0)
        return cls(
            messages,
            next((key for key in ("messages", "input") if request.get(key)), None),
            request.get("system") or request.get("instructions"),
            list(tools),
            choice,
            route,
            owns_search,
            searched=depth and min(depth, count_searches(messages)),
            at_ceiling=depth > 0
            and depth > int(request.get("max_agentic_loops") or DEFAULT_MAX_AGENTIC_LOOPS),
        )

    @property
    def is_last(self) -> bool:
        """A search tool that stays in the list takes one more round, to say that it is spent."""
        most = MAX_SEARCHES + 1 if self.route.defers else MAX_SEARCHES
        return self.owns_search and (self.searched > most or self.at_ceiling)

    @property
    def binds(self) -> bool:
        return binds_thinking(self.route.model)

    @property
    def _callers_search(self) -> Any:
        named = (tool for tool in self.tools if name_of(tool) == SEARCH_TOOL.name)
        return next((t for t in named if (read := read_entry(t)) and is_search_tool(read)), None)

    @property
    def _defers(self) -> bool:
        if self.owns_search:
            return self.route.defers and (self.binds or not self.is_last)
        return bool(self.route.defers and self.messages_key and self._callers_search)

    def offer(self, selector: Selector) -> list[Any]:
        messages, tools = self._shown()
        if self._defers:
            declared = selector.declare(messages, tools, self.tool_choice, model=self.route.model)
            return _listed(declared)
        entries, key = _masked(tools)
        offered = selector.select(
            messages, entries, self.tool_choice, key=key, model=self.route.model
        )
        return list(map(key, offered)) if key else offered

    async def aoffer(self, selector: Selector) -> list[Any]:
        messages, tools = self._shown()
        if self._defers:
            declaring = selector.adeclare(messages, tools, self.tool_choice, model=self.route.model)
            return _listed(await declaring)
        entries, key = _masked(tools)
        offered = await selector.aselect(
            messages, entries, self.tool_choice, key=key, model=self.route.model
        )
        return list(map(key, offered)) if key else offered

    def _shown(self) -> tuple[Any, list[Any]]:
        """The messages and the tools for the selector."""
        may_search = self._defers or (self.searched < MAX_SEARCHES and not self.is_last)
        tools = with_search_tool(self.tools) if self.owns_search and may_search else self.tools
        return with_system_prompt(self.system, self.messages), tools

    def sending(self, request: dict[str, Any], offered: list[Any]) -> dict[str, Any]:
        """The request with these tools, and with its searches in the form that suits them."""
        request, messages = request | {"tools": offered}, self.messages
        has_deferred = any(flag(tool, "defer_loading") for tool in offered)
        if self._defers and has_deferred:
            messages = with_references(messages, offered)
        elif not has_deferred and self._callers_search:
            messages = without_references(messages)
        if self.is_last and self._defers:
            request["tool_choice"] = "none"
        elif self.is_last:
            # The model keeps what was found, but has no trace of a search tool left to imitate.
            messages = without_searches(messages)
        if self.messages_key:
            request[self.messages_key] = messages
        if offered:
            return request
        # Providers refuse an empty list, and the options for tools without any.
        return {name: value for name, value in request.items() if name not in _TOOL_OPTIONS}

    def offers_search(self, offered: list[Any]) -> bool:
        """A catalog that is offered whole has no search tool."""
        return self.owns_search and SEARCH_TOOL.name in map(name_of, offered)

    def searches(self, response: Any) -> list[Any]:
        """The calls to answer before asking again. If there are none, the response is settled."""
        calls = self._calls(response)
        if calls and all(map(_is_search, calls)) and not self.is_last:
            return calls
        self.settle(response)
        return []

    def refusal(self, call: Any) -> dict[str, Any] | None:
        """The answer to a search past the limit, if the tool had to stay in the list."""
        if not (self.route.defers and self.searched >= MAX_SEARCHES):
            return None
        return {"role": "tool", "tool_call_id": fields(call)("id"), "content": NO_MORE_SEARCHES}

    def settle(self, response: Any) -> None:
        """Make the response fit for the caller, who knows of no search."""
        if not (self.owns_search and isinstance(response, ModelResponse) and response.choices):
            return
        choice, calls = response.choices[0], self._calls(response)
        if self.binds and self.searched:
            # This thinking is bound to hidden rounds, so Claude would refuse it if replayed.
            choice.message = unsigned(choice.message)
        if any(map(_is_search, calls)):
            choice.message.tool_calls = [call for call in calls if not _is_search(call)] or None
            if not choice.message.tool_calls:
                choice.message.content = choice.message.content or no_answer()
                if choice.finish_reason == "tool_calls":
                    choice.finish_reason = "stop"

    def _calls(self, response: Any) -> list[Any]:
        if self.owns_search and isinstance(response, ModelResponse) and response.choices:
            return list(response.choices[0].message.tool_calls or ())
        return []


def no_answer() -> str:
    """The reply in place of an empty one, if the model searches even where it cannot."""
    _log.warning("the model did nothing but search for tools, so the reply is a stock sentence")
    return NO_ANSWER


def _is_search(call: Any) -> bool:
    return bool(name_of(call.model_dump()) == SEARCH_TOOL.name)


def _masked(tools: list[Any]) -> tuple[list[Any], Key]:
    """Anthropic's dialect is passed by position, or `select` would count on deferred loading."""
    if "input_schema" in map(dialect_of, tools):
        return list(range(len(tools))), tools.__getitem__
    return tools, None


def _listed(declared: Declared[Any]) -> list[Any]:
    return [*declared.loaded, *map(_deferred, declared.deferred)]


def _deferred(tool: Any) -> Any:
    if not isinstance(tool, Mapping):
        return tool
    # LiteLLM also reads `cache_control` from the nested function.
    nested = tool.get("function")
    if isinstance(nested, Mapping) and "cache_control" in nested:
        tool = {**tool, "function": {k: v for k, v in nested.items() if k != "cache_control"}}
    return deferred_copy(tool)
