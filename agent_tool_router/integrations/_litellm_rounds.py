"""A chat request in rounds: while the model only searches, it is answered and asked again."""

import contextlib
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from litellm.cost_calculator import BaseTokenUsageProcessor
from litellm.types.utils import ModelResponse

from agent_tool_router.integrations._litellm_stream import JoinedStream, StreamedRound, add_cost
from agent_tool_router.selector import SEARCH_TOOL, Selector, with_search_tool
from agent_tool_router.selector.search_tool import name_of

MAX_SEARCHES = 2
"""In one request. After that the model has to do with what it found."""

_TOOL_OPTIONS = ("tools", "tool_choice", "parallel_tool_calls")

in_round = ContextVar("in_round", default=False)
"""Tells the callback that a call is routed. Even a sync one reaches it, by the Responses API."""


@dataclass(frozen=True, slots=True)
class Round:
    messages: Any
    tools: list[Any]
    """The caller's."""
    tool_choice: Any
    owns_search: bool
    """Whether the search tool is added here, so that its calls are not for the caller."""
    depth: int
    """How many rounds came before."""

    @classmethod
    def of(cls, request: Mapping[str, Any], messages: Any, answered: bool) -> "Round | None":
        """None if there is nothing to choose from, or the provider holds the earlier messages."""
        tools, choice = request.get("tools"), request.get("tool_choice")
        held = request.get("previous_response_id") or request.get("conversation")
        if held or not (tools and isinstance(tools, list | tuple)):
            return None
        owns_search = (
            answered
            and request.get("n") in (None, 1)
            and choice in (None, "auto", "required")
            and SEARCH_TOOL.name not in map(name_of, tools)
        )
        return cls(
            messages, list(tools), choice, owns_search, request.get("_agentic_loop_depth", 0)
        )

    @property
    def searchable(self) -> bool:
        return self.owns_search and self.depth < MAX_SEARCHES

    @property
    def arguments(self) -> tuple[Any, list[Any], Any]:
        tools = with_search_tool(self.tools) if self.searchable else self.tools
        return self.messages, tools, self.tool_choice

    def searches(self, response: Any) -> list[Any]:
        """The calls to answer before asking again.

        Searches that get no answer, beside other calls or past the limit, are taken out of the
        response, which can then go to the caller.
        """
        calls = self._calls(response)
        if self.searchable and all(map(_is_search, calls)):
            return calls
        self.hide_searches(response)
        return []

    def hide_searches(self, response: Any) -> None:
        calls = self._calls(response)
        if any(map(_is_search, calls)):
            choice = response.choices[0]
            choice.message.tool_calls = [call for call in calls if not _is_search(call)] or None
            if not choice.message.tool_calls and choice.finish_reason == "tool_calls":
                choice.finish_reason = "stop"

    def _calls(self, response: Any) -> list[Any]:
        if self.owns_search and isinstance(response, ModelResponse) and response.choices:
            return list(response.choices[0].message.tool_calls or ())
        return []


def _is_search(call: Any) -> bool:
    return bool(name_of(call.model_dump()) == SEARCH_TOOL.name)


def offering(request: dict[str, Any], tools: list[Any]) -> dict[str, Any]:
    if tools:
        return request | {"tools": tools}
    # Providers refuse an empty list, and the options for tools without any.
    return {name: value for name, value in request.items() if name not in _TOOL_OPTIONS}


def continued(messages: list[Any], response: ModelResponse, answers: list[Any]) -> list[Any]:
    return [
        message if isinstance(message, Mapping) else message.model_dump(exclude_none=True)
        for message in (*messages, response.choices[0].message, *answers)
    ]


def offers_search(step: Round, offered: list[Any]) -> bool:
    """A catalog that fits the limits goes without."""
    return step.searchable and SEARCH_TOOL.name in map(name_of, offered)


class Rounds:
    def __init__(
        self,
        completion: Callable[..., Any],
        selector: Selector,
        request: dict[str, Any],
        step: Round,
    ) -> None:
        self._completion, self._selector = completion, selector
        self._request, self._step = request, step

    def run(self) -> Any:
        offered = self._selector.select(*self._step.arguments)
        response = self._send(offered)
        if self._is_stream(response) and offers_search(self._step, offered):
            rounds = [StreamedRound(response)]
            return JoinedStream(rounds, self._chunks(rounds))
        while self._step.searches(response):
            response = billed(self._again(response), response)
        return response

    async def arun(self) -> Any:
        offered = await self._selector.aselect(*self._step.arguments)
        response = await self._asend(offered)
        if self._is_stream(response) and offers_search(self._step, offered):
            rounds = [StreamedRound(response)]
            return JoinedStream(rounds, self.achunks(rounds))
        while self._step.searches(response):
            response = billed(await self._aagain(response), response)
        return response

    def _chunks(self, rounds: list[StreamedRound]) -> Iterator[Any]:
        while True:
            current = rounds[-1]
            for chunk in current.stream:
                yield from current.read(chunk)
            yield from current.end(last=not self._goes_on(current))
            if not self._goes_on(current):
                return
            rounds.append(StreamedRound(self._again(current.response()), current))

    async def achunks(self, rounds: list[StreamedRound]) -> AsyncGenerator[Any, None]:
        """Reads the first of `rounds`, and adds the others as they start."""
        while True:
            current = rounds[-1]
            async for chunk in current.stream:
                for shown in current.read(chunk):
                    yield shown
            for shown in current.end(last=not self._goes_on(current)):
                yield shown
            if not self._goes_on(current):
                return
            rounds.append(StreamedRound(await self._aagain(current.response()), current))

    def _is_stream(self, response: Any) -> bool:
        """With `complete_response`, LiteLLM reads the stream itself."""
        return bool(self._request.get("stream")) and not isinstance(response, ModelResponse)

    def _goes_on(self, current: StreamedRound) -> bool:
        return self._step.searchable and current.only_searched and not current.closed

    def _again(self, response: Any) -> Any:
        calls, tools = self._step.searches(response), self._step.tools
        self._advance(response, [self._selector.answer(call, tools) for call in calls])
        return self._send(self._selector.select(*self._step.arguments))

    async def _aagain(self, response: Any) -> Any:
        calls, tools = self._step.searches(response), self._step.tools
        self._advance(response, [await self._selector.aanswer(call, tools) for call in calls])
        return await self._asend(await self._selector.aselect(*self._step.arguments))

    def _advance(self, response: Any, answers: list[Any]) -> None:
        self._step = replace(
            self._step,
            messages=continued(self._step.messages, response, answers),
            depth=self._step.depth + 1,
        )

    def _send(self, offered: list[Any]) -> Any:
        with _routed():
            return self._completion(**self._offering(offered))

    async def _asend(self, offered: list[Any]) -> Any:
        with _routed():
            return await self._completion(**self._offering(offered))

    def _offering(self, offered: list[Any]) -> dict[str, Any]:
        return offering(self._request | {"messages": self._step.messages}, offered)


@contextlib.contextmanager
def _routed() -> Iterator[None]:
    token = in_round.set(True)
    try:
        yield
    finally:
        in_round.reset(token)


def billed(final: Any, earlier: Any) -> Any:
    """A copy with the usage and cost of both, since LiteLLM may yet log `final` as one round."""
    final = final.model_copy()
    final._hidden_params = dict(final._hidden_params)
    final.usage = BaseTokenUsageProcessor.combine_usage_objects([earlier.usage, final.usage])
    add_cost(final, earlier)
    return final
