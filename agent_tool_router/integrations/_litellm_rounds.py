"""Run a chat request in rounds: while the model only searches, answer it and ask again."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from litellm.cost_calculator import BaseTokenUsageProcessor
from litellm.types.utils import ModelResponse

from agent_tool_router.conversations.reader import with_system_prompt
from agent_tool_router.integrations._litellm_stream import JoinedStream, StreamedRound, add_cost
from agent_tool_router.selector import SEARCH_TOOL, Selector, with_search_tool
from agent_tool_router.selector.search_tool import name_of

MAX_SEARCHES = 2
"""Rounds of searching in one request. After them, the search tool is no longer offered."""

_TOOL_OPTIONS = ("tools", "tool_choice", "parallel_tool_calls")

in_round = ContextVar("in_round", default=False)
"""Tells the callback that a call is already routed. A sync call can reach it too, through the
Responses API."""


@dataclass(frozen=True, slots=True)
class Round:
    messages: Any
    tools: list[Any]
    """All of the caller's tools."""
    tool_choice: Any
    owns_search: bool
    """Whether the search tool is added here, so that its calls are not for the caller."""
    depth: int
    """How many rounds came before."""
    system: Any
    """The system prompt, where the API takes it apart from the messages."""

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
        depth = request.get("_agentic_loop_depth", 0)
        system = request.get("system") or request.get("instructions")
        return cls(messages, list(tools), choice, owns_search, depth, system)

    @property
    def searchable(self) -> bool:
        return self.owns_search and self.depth < MAX_SEARCHES

    @property
    def arguments(self) -> tuple[Any, list[Any], Any]:
        tools = with_search_tool(self.tools) if self.searchable else self.tools
        return with_system_prompt(self.system, self.messages), tools, self.tool_choice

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


def offers_search(round_: Round, offered: list[Any]) -> bool:
    """A catalog that fits the selector's limits is offered whole, with no search tool."""
    return round_.searchable and SEARCH_TOOL.name in map(name_of, offered)


class Rounds:
    """The search loop. It is written once, as async code.

    With `blocking`, it uses only sync functions and never suspends, so it needs no event loop.
    """

    def __init__(
        self,
        completion: Callable[..., Any],
        selector: Selector,
        request: dict[str, Any],
        first: Round,
        *,
        blocking: bool = False,
    ) -> None:
        self._request, self._round, self._blocking = request, first, blocking
        self._completion = _as_async(completion) if blocking else completion
        self._select = _as_async(selector.select) if blocking else selector.aselect
        self._answer = _as_async(selector.answer) if blocking else selector.aanswer
        self._read: Callable[..., Awaitable[Any]] = _as_async(next) if blocking else anext

    async def run(self) -> Any:
        offered = await self._select(*self._round.arguments)
        response = await self._send(offered)
        # With `complete_response`, LiteLLM reads the stream itself.
        is_stream = self._request.get("stream") and not isinstance(response, ModelResponse)
        if is_stream and offers_search(self._round, offered):
            streams = [StreamedRound(response)]
            chunks = self._blocking_chunks(streams) if self._blocking else self.chunks(streams)
            return JoinedStream(streams, chunks)
        while self._round.searches(response):
            response = billed(await self._next_round(response), response)
        return response

    async def chunks(self, streams: list[StreamedRound]) -> AsyncGenerator[Any, None]:
        """The chunks of every round. Each later round is appended to `streams` as it starts."""
        while (ready := await self._advance(streams)) is not None:
            for chunk in ready:
                yield chunk

    def _blocking_chunks(self, streams: list[StreamedRound]) -> Iterator[Any]:
        # Not through `chunks`: an event loop that ends would close an async generator mid-stream.
        while (ready := finish_blocking(self._advance(streams))) is not None:
            yield from ready

    async def _advance(self, streams: list[StreamedRound]) -> list[Any] | None:
        """Read one chunk, or start the next round. Returns chunks to pass on; None at the end."""
        current = streams[-1]
        if not current.ended:
            chunk = await self._read(current.stream, None)
            return current.end(not self._goes_on(current)) if chunk is None else current.read(chunk)
        if not self._goes_on(current):
            return None
        streams.append(StreamedRound(await self._next_round(current.response()), current))
        return []

    def _goes_on(self, current: StreamedRound) -> bool:
        return self._round.searchable and current.only_searched and not current.closed

    async def _next_round(self, response: Any) -> Any:
        """Answer the response's searches, and ask the model again."""
        last = self._round
        answers = [await self._answer(call, last.tools) for call in last.searches(response)]
        messages = continued(last.messages, response, answers)
        self._round = replace(last, messages=messages, depth=last.depth + 1)
        return await self._send(await self._select(*self._round.arguments))

    async def _send(self, offered: list[Any]) -> Any:
        request = offering(self._request | {"messages": self._round.messages}, offered)
        with _routed():
            return await self._completion(**request)


def finish_blocking(work: Coroutine[Any, Any, Any]) -> Any:
    """The result of a coroutine that never suspends."""
    try:
        work.send(None)
    except StopIteration as finished:
        return finished.value
    raise RuntimeError("a sync call tried to wait on an event loop")


def _as_async(function: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    async def call(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **options)

    return call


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
