"""Run a chat request in rounds: while the model only searches, answer it and ask again."""

import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from litellm.cost_calculator import BaseTokenUsageProcessor
from litellm.types.utils import ModelResponse

from agent_tool_router.integrations._litellm_round import Round
from agent_tool_router.integrations._litellm_stream import JoinedStream, StreamedRound, add_cost
from agent_tool_router.selector import Selector

in_round = ContextVar("in_round", default=False)
"""Tells the callback that a call is already routed. A sync call can reach it too, through the
Responses API."""


def continued(messages: list[Any], response: ModelResponse, answers: list[Any]) -> list[Any]:
    return [
        message if isinstance(message, Mapping) else message.model_dump(exclude_none=True)
        for message in (*messages, response.choices[0].message, *answers)
    ]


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
        self._selector = selector
        self._offer = _as_async(Round.offer) if blocking else Round.aoffer
        self._answer = _as_async(selector.answer) if blocking else selector.aanswer
        self._read: Callable[..., Awaitable[Any]] = _as_async(next) if blocking else anext

    async def run(self) -> Any:
        offered = await self._offer(self._round, self._selector)
        response = await self._send(offered)
        # With `complete_response`, LiteLLM reads the stream itself.
        is_stream = self._request.get("stream") and not isinstance(response, ModelResponse)
        if is_stream and self._round.offers_search(offered):
            streams = [StreamedRound(response, self._round.binds)]
            chunks = self._blocking_chunks(streams) if self._blocking else self.chunks(streams)
            return JoinedStream(streams, chunks)
        while self._round.searches(response):
            response = billed(await self._next_round(response), response)
        return response

    @property
    def binds(self) -> bool:
        return self._round.binds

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
        stream = await self._next_round(current.response())
        streams.append(StreamedRound(stream, self._round.binds, current))
        return []

    def _goes_on(self, current: StreamedRound) -> bool:
        return current.only_searched and not (self._round.is_last or current.closed)

    async def _next_round(self, response: Any) -> Any:
        """Answer the response's searches, and ask the model again."""
        last = self._round
        calls = last.searches(response)
        answers = [last.refusal(call) or await self._answer(call, last.tools) for call in calls]
        messages = continued(last.messages, response, answers)
        self._round = replace(last, messages=messages, searched=last.searched + 1)
        return await self._send(await self._offer(self._round, self._selector))

    async def _send(self, offered: list[Any]) -> Any:
        request = self._round.sending(self._request | {"messages": self._round.messages}, offered)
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
