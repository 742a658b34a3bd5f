"""The streams of a chat request's rounds, passed on as one stream without its searches."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from litellm import stream_chunk_builder
from litellm.cost_calculator import BaseTokenUsageProcessor
from litellm.litellm_core_utils.streaming_handler import CustomStreamWrapper

from agent_tool_router.integrations._litellm_messages import unsigned
from agent_tool_router.integrations._litellm_round import no_answer
from agent_tool_router.selector import SEARCH_TOOL


def add_cost(final: Any, earlier: Any) -> None:
    # With guardrails, the proxy hands over a plain generator.
    hidden: list[Any] = [getattr(part, "_hidden_params", {}) for part in (earlier, final)]
    costs = [params.get("response_cost") for params in hidden]
    if None not in costs:
        final._hidden_params["response_cost"] = sum(costs)


class StreamedRound:
    """One round's chunks as the caller sees them: copies, since LiteLLM logs the originals."""

    def __init__(self, stream: Any, binds: bool, earlier: "StreamedRound | None" = None) -> None:
        self.stream = stream
        self.closed = False
        """Whether the caller closed the stream, in which case no further round starts."""
        self.ended = False
        self._binds, self._earlier = binds, earlier
        self._has_text = False
        self._id: str | None = earlier._id if earlier else None
        self._chunks: list[Any] = []
        self._ending: list[Any] = []
        self._searches: set[int] = set()
        self._positions: dict[int, int] = {}
        self._usage: Any = None

    @property
    def only_searched(self) -> bool:
        return bool(self._searches) and not self._positions

    def response(self) -> Any:
        return stream_chunk_builder(self._chunks)

    def read(self, chunk: Any) -> list[Any]:
        """The chunks to pass on now. From the finish reason on, they are held back until `end`."""
        self._chunks.append(chunk)
        self._id = self._id or chunk.id
        choices = [choice.model_copy() for choice in chunk.choices]
        shown = chunk.model_copy(update={"id": self._id, "choices": choices})
        for choice in choices:
            choice.delta = self._without_searches(choice.delta)
            self._has_text |= bool(choice.delta.content)
            # Thinking from before the first search is bound only to what the caller has.
            if self._binds and (self._earlier or self._searches):
                choice.delta = unsigned(choice.delta)
        if self._ending or any(choice.finish_reason for choice in choices):
            self._ending.append(shown)
            return []
        return [shown]

    def end(self, last: bool) -> list[Any]:
        """The held-back chunks. Only the last round's keep their finish reason and usage."""
        self.ended = True
        for chunk in self._ending:
            self._settle_usage(chunk, last)
            for choice in chunk.choices:
                if not last:
                    choice.finish_reason = None
                elif self.only_searched and choice.finish_reason:
                    if not (self._has_text or self.closed):
                        choice.delta.content = no_answer()
                    if choice.finish_reason == "tool_calls":
                        choice.finish_reason = "stop"
        if self._earlier:
            add_cost(self.stream, self._earlier.stream)
        return [chunk for chunk in self._ending if last or chunk.choices]

    def _without_searches(self, delta: Any) -> Any:
        kept = []
        for call in delta.tool_calls or ():
            # Only a call's first piece has its name.
            name = getattr(getattr(call, "function", None), "name", None)
            if name == SEARCH_TOOL.name:
                self._searches.add(call.index)
            elif name or call.index not in self._searches:
                self._searches.discard(call.index)
                position = self._positions.setdefault(call.index, len(self._positions))
                kept.append(call.model_copy(update={"index": position}))
        # OpenAI's SDK would join a second role to the first.
        role = None if self._earlier else delta.role
        return delta.model_copy(update={"role": role, "tool_calls": kept or None})

    def _settle_usage(self, chunk: Any, last: bool) -> None:
        """Without `include_usage`, LiteLLM leaves the usage in a chunk's hidden parameters."""
        chunk._hidden_params = dict(chunk._hidden_params)
        hidden, asked_for = chunk._hidden_params.pop("usage", None), getattr(chunk, "usage", None)
        if not (usage := asked_for or hidden):
            return
        if self._earlier and self._earlier._usage:
            usage = BaseTokenUsageProcessor.combine_usage_objects([self._earlier._usage, usage])
        self._usage = usage
        if asked_for:
            chunk.usage = usage if last else None
        if hidden and last:
            chunk._hidden_params["usage"] = usage


class JoinedStream(CustomStreamWrapper):
    """A subclass, since callers test for LiteLLM's class. Attributes are the current round's."""

    def __init__(self, rounds: list[StreamedRound], chunks: Any) -> None:
        self._rounds, self._joined = rounds, chunks

    def __getattr__(self, name: str) -> Any:
        # Not `self._rounds`, which comes back here while a copy is being made.
        return getattr(object.__getattribute__(self, "_rounds")[-1].stream, name)

    def __del__(self) -> None:
        """Each round's stream cleans up after itself."""

    def __next__(self) -> Any:
        return next(self._joined)

    async def __anext__(self) -> Any:
        if isinstance(self._joined, AsyncGenerator):
            return await anext(self._joined)
        # LiteLLM lets `async for` read the stream of a sync call.
        if (chunk := await asyncio.to_thread(next, self._joined, None)) is None:
            raise StopAsyncIteration
        return chunk

    def close(self) -> None:
        self._rounds[-1].closed = True
        self._rounds[-1].stream.close()

    async def aclose(self) -> None:
        self._rounds[-1].closed = True
        await self._rounds[-1].stream.aclose()
