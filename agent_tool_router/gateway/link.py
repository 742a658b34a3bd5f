"""One connection to a server, over the transport that its config names."""

import contextlib
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from agent_tool_router.mcp.config import HttpServer, ServerConfig, StdioServer
from agent_tool_router.mcp.lines import MAX_MESSAGE_BYTES
from agent_tool_router.mcp.replies import ScreenedBody, is_compressed
from agent_tool_router.mcp.stdio import spawn

_CONNECT_SECONDS = 30
_statuses: ContextVar[list[int] | None] = ContextVar("statuses", default=None)


class Link:
    """A transport that also tells what the SDK's client does not: silence and its end."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self.messages = 0
        self.ended = anyio.Event()

    @contextlib.asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        config = self._config
        opening = spawn(config) if isinstance(config, StdioServer) else _dial(config)
        sink, relayed = anyio.create_memory_object_stream[Any]()
        with sink, relayed:
            async with opening as (source, write), anyio.create_task_group() as tasks:
                tasks.start_soon(self._relay, source, sink)
                yield relayed, write
                tasks.cancel_scope.cancel()

    async def _relay(self, source: Any, sink: Any) -> None:
        with sink, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in source:
                self.messages += 1
                await sink.send(message)
        self.ended.set()


def watch_statuses() -> list[int]:
    """A list that gets the HTTP status of each request that this task sends from now on.

    The SDK turns a 401, a 402 and a 503 into the same error.
    """
    statuses: list[int] = []
    _statuses.set(statuses)
    return statuses


async def _note_status(response: httpx2.Response) -> None:
    if response.request.method == "POST" and (statuses := _statuses.get()) is not None:
        statuses[:] = [response.status_code]


async def _screen(response: httpx2.Response) -> None:
    if isinstance(response.stream, httpx2.AsyncByteStream) and not is_compressed(response):
        endless = response.headers.get("Content-Type", "").startswith("text/event-stream")
        response.stream = ScreenedBody(response.stream, endless=endless)


@contextlib.asynccontextmanager
async def _dial(config: HttpServer) -> AsyncIterator[Any]:
    client = httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"},
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"response": [_note_status, _screen]},
    )
    client.headers.update(config.headers)
    # The SDK's own limit on an event, 1 MiB, is less than a screenshot.
    if config.transport == "sse":
        async with sse_client(
            config.url,
            httpx_client_factory=lambda *_, **__: client,
            max_sse_event_size=MAX_MESSAGE_BYTES,
        ) as streams:
            yield streams
        return
    transport = streamable_http_client(
        config.url,
        http_client=client,
        max_sse_event_size=MAX_MESSAGE_BYTES,
        keep_open_on_network_error=True,
    )
    async with client, transport as streams:
        yield streams
