"""A client connection to one MCP server, over the transport that its config names."""

import contextlib
import json
from collections.abc import AsyncIterator, Callable, Mapping
from http import HTTPStatus
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.session import MessageHandlerFnT
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from agent_tool_router.mcp.config import HttpServer, ServerConfig, StdioServer
from agent_tool_router.mcp.failures import UnusableServerError, causes
from agent_tool_router.mcp.lines import MAX_MESSAGE_BYTES
from agent_tool_router.mcp.listing import SkipMalformedTools
from agent_tool_router.mcp.replies import ScreenedBody, is_compressed
from agent_tool_router.mcp.stdio import spawn
from agent_tool_router.mcp.traffic import REDIRECTS, note_request, note_response

_CONNECT_SECONDS = 30
_NO_HANDSHAKE_CODES = (
    types.METHOD_NOT_FOUND,
    types.UNSUPPORTED_PROTOCOL_VERSION,
    types.INVALID_REQUEST,
    types.INVALID_PARAMS,
)
_SESSION_SURVIVES = (402, 408, 413, 429)
"""HTTP statuses that refuse one request. Any other may mean that an SSE session is gone."""
_STREAM_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError)

_without_handshake: set[str] = set()
"""The servers known to refuse `initialize`, so that each is not started twice every time."""


class Connection:
    """Opens SDK clients of one server, one at a time.

    `headers` are sent beside the config's, `transport` replaces the network, and `redact` is
    applied to every HTTP reply. `on_message` is given the server's notifications.
    """

    def __init__(
        self,
        server: ServerConfig,
        *,
        headers: Mapping[str, str] | None = None,
        transport: httpx2.AsyncBaseTransport | None = None,
        redact: Callable[[str], str] | None = None,
        on_message: MessageHandlerFnT | None = None,
    ) -> None:
        self.server = server
        self.messages_received = 0
        self._headers, self._transport = headers or {}, transport
        self._redact, self._on_message = redact, on_message
        self._kind = server.transport if isinstance(server, HttpServer) else "stdio"

    @contextlib.asynccontextmanager
    async def open(self, starting: anyio.CancelScope | None = None) -> AsyncIterator[Client]:
        """`starting` is the caller's time limit, which begins anew if a second start is needed."""
        async with contextlib.AsyncExitStack() as stack:
            yield await self._start(stack, starting)

    async def wait_closed(self) -> None:
        """Wait until the server ends the open connection, which the SDK's client does not tell."""
        await self._closed.wait()

    async def _start(
        self, stack: contextlib.AsyncExitStack, starting: anyio.CancelScope | None
    ) -> Client:
        if self._kind == "http":
            return await stack.enter_async_context(self._client("auto"))
        began, key = anyio.current_time(), _identity(self.server)
        # Some stdio and SSE servers exit or stall if their first message is not `initialize`.
        if key not in _without_handshake:
            try:
                return await stack.enter_async_context(self._client("legacy"))
            except Exception as error:
                if not any(map(_refuses_handshake, causes(error))):
                    raise
            if starting:
                starting.deadline += anyio.current_time() - began
        # Servers of revision 2026-07-28 have no `initialize`. Remember that only if this works.
        _without_handshake.discard(key)
        client = await stack.enter_async_context(self._client("auto"))
        _without_handshake.add(key)
        return client

    def _client(self, mode: str) -> Client:
        return Client(
            self._streams(),
            mode=mode,
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
            middleware=[SkipMalformedTools(self.server.name)],
        )

    @contextlib.asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        server, self._closed, self._has_posted = self.server, anyio.Event(), False
        opening = spawn(server) if isinstance(server, StdioServer) else self._dial(server)
        self._inbox, received = anyio.create_memory_object_stream[Any]()
        with self._inbox, received:
            async with opening as (source, write), anyio.create_task_group() as tasks:
                tasks.start_soon(self._relay, source)
                yield received, write
                tasks.cancel_scope.cancel()

    async def _relay(self, source: Any) -> None:
        with self._inbox, contextlib.suppress(*_STREAM_CLOSED):
            async for message in source:
                self.messages_received += 1
                await self._inbox.send(message)
        self._closed.set()

    @contextlib.asynccontextmanager
    async def _dial(self, server: HttpServer) -> AsyncIterator[Any]:
        http = httpx2.AsyncClient(
            headers=server.headers,
            transport=self._transport,  # With one, proxies from the environment are not used.
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"request": [self._on_request], "response": [self._on_response]},
        )
        http.headers.update(self._headers)
        # A compressed reply could be neither bounded nor redacted.
        http.headers["Accept-Encoding"] = "identity"
        # The SDK's own limit on an event, 1 MiB, is less than a screenshot.
        if self._kind == "sse":
            async with sse_client(
                server.url,
                httpx_client_factory=lambda *_, **__: http,
                max_sse_event_size=MAX_MESSAGE_BYTES,
            ) as streams:
                yield streams
            return
        opening = streamable_http_client(
            server.url,
            http_client=http,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        )
        async with http, opening as streams:
            yield streams

    async def _on_request(self, request: httpx2.Request) -> None:
        if request.method == "POST":
            self._has_posted = True
            note_request()

    async def _on_response(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            note_response(response)
            if self._kind == "sse" and not (response.is_success or _is_followed(response)):
                await self._fail_request(response)
        if is_compressed(response):
            if self._redact:
                raise UnusableServerError("compressed its reply, though asked not to")
        elif isinstance(response.stream, httpx2.AsyncByteStream):
            endless = response.request.method == "GET"  # The stream of the server's messages.
            response.stream = ScreenedBody(response.stream, self._redacted, endless=endless)

    async def _fail_request(self, response: httpx2.Response) -> None:
        """Fail a refused SSE request at once. The SDK would log its URL and go on waiting."""
        status, response.status_code = response.status_code, HTTPStatus.ACCEPTED
        request = json.loads(await response.request.aread())
        if "id" not in request or "method" not in request:
            return  # Nothing waits for a notification or a response.
        if status not in _SESSION_SURVIVES:
            self._inbox.close()
            self._closed.set()
        else:
            error = types.ErrorData(code=types.INTERNAL_ERROR, message=f"HTTP {status}")
            reply = types.JSONRPCError(jsonrpc="2.0", id=request["id"], error=error)
            with contextlib.suppress(*_STREAM_CLOSED):
                await self._inbox.send(SessionMessage(reply))

    def _redacted(self, lines: bytes) -> bytes:
        # An SSE stream opens with the URL to post to, which may need the key that it repeats.
        if self._redact and self._has_posted:
            return self._redact(lines.decode(errors="replace")).encode()
        return lines


def _refuses_handshake(error: BaseException) -> bool:
    return isinstance(error, MCPError) and error.code in _NO_HANDSHAKE_CODES


def _identity(server: ServerConfig) -> str:
    return server.url if isinstance(server, HttpServer) else repr((server.command, server.args))


def _is_followed(response: httpx2.Response) -> bool:
    """Whether this is a redirect that the SDK follows: one that keeps the method and the origin."""
    if response.status_code not in REDIRECTS or "Location" not in response.headers:
        return False
    old = response.request.url
    new = old.join(response.headers["Location"])
    return (new.host, new.port) == (old.host, old.port) and new.scheme in (old.scheme, "https")
