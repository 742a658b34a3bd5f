"""One connection to a server, over the transport that its config names."""

import contextlib
import os
import shutil
import sys
from collections.abc import AsyncIterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from agent_tool_router.errors import RouterError
from agent_tool_router.mcp_config import HttpServer, ServerConfig, StdioServer

# The SDK's own limit of 1 MiB is less than a screenshot.
_MAX_EVENT_BYTES = 64 * 2**20
_CONNECT_SECONDS = 30
_statuses: ContextVar[list[int] | None] = ContextVar("statuses", default=None)


class LinkError(RouterError):
    """Why a server cannot be used, worded to follow its name."""


class Link:
    """A transport that also tells what the SDK's client does not: silence and its end."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self.messages = 0
        self.ended = anyio.Event()

    @contextlib.asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        config = self._config
        opening = _spawn(config) if isinstance(config, StdioServer) else _dial(config)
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


@contextlib.asynccontextmanager
async def _dial(config: HttpServer) -> AsyncIterator[Any]:
    headers = dict(config.headers)
    if config.transport == "sse":
        async with sse_client(
            config.url, headers, _CONNECT_SECONDS, max_sse_event_size=_MAX_EVENT_BYTES
        ) as streams:
            yield streams
        return
    client = httpx2.AsyncClient(
        headers=headers,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"response": [_note_status]},
    )
    transport = streamable_http_client(
        config.url,
        http_client=client,
        max_sse_event_size=_MAX_EVENT_BYTES,
        keep_open_on_network_error=True,
    )
    async with client, transport as streams:
        yield streams


def _spawn(config: StdioServer) -> Any:
    if config.cwd and not os.path.isdir(config.cwd):
        raise LinkError("cannot be started: its 'cwd' is not a folder")
    line = [config.command, *config.args]
    # On Windows the SDK puts a child in a job, which ends with this process.
    if sys.platform != "win32":
        command = config.command
        located = os.path.join(config.cwd or "", command) if os.sep in command else command
        if shutil.which(located, path=config.env.get("PATH")) is None:
            raise LinkError("cannot be started: its 'command' is not found or not executable")
        keeper = str(Path(__file__).with_name("keeper.py"))
        line = [sys.executable, "-I", "-S", keeper, str(os.getpid()), *line]
    # The SDK adds only variables such as PATH and HOME to `env`.
    parameters = StdioServerParameters(
        command=line[0], args=line[1:], env=dict(config.env), cwd=config.cwd
    )
    return stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)
