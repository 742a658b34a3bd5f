"""Connect to a provider. Whatever goes wrong with it becomes a classified `ProviderError`."""

import asyncio
import contextlib
import logging
import math
import re
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from agent_tool_router.common.arguments import check_function, check_seconds
from agent_tool_router.common.event_loop import run_callback
from agent_tool_router.mcp.config import HttpServer, ServerConfig, StdioServer
from agent_tool_router.mcp.failures import (
    BAD_REQUEST,
    NO_CREDENTIALS,
    Failure,
    causes,
    classify,
    of_call,
)
from agent_tool_router.mcp.lines import MAX_MESSAGE_BYTES
from agent_tool_router.mcp.listing import SkipMalformedTools, is_for_model
from agent_tool_router.mcp.secrets import Secrets
from agent_tool_router.mcp.stdio import spawn
from agent_tool_router.providers.addresses import Resolver, pinned_transport, system_resolver
from agent_tool_router.providers.decisions import AgentError, Handoff, HandoffError, ProviderError
from agent_tool_router.providers.wire import Wire

T = TypeVar("T")
Headers = Mapping[str, str]
Credentials = Callable[[str], Headers | Awaitable[Headers | None] | None]
"""From an endpoint's URL to the headers that it is to be sent, if any."""

_MAX_PAGES = 1_000
_MAX_MESSAGE_CHARS = 500
_CLOSE_SECONDS = 2.0
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\n[ -~]*", re.ASCII)
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, repr=False)
class Connection:
    server: ServerConfig
    client: Client
    wire: Wire
    timeout: float

    @property
    def name(self) -> str:
        return self.server.name

    async def list_tools(self, until: str | None = None) -> dict[str, types.Tool]:
        """The tools that may be offered, by name. Paging stops at the page that has `until`."""
        return await self._step(self._pages(until))

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        result = await self._step(self.client.call_tool(name, dict(arguments)), is_call=True)
        if result.is_error:
            said = _quote(text_of(result), self.wire.secrets)
            raise ProviderError(f"{self.name}: {name} returned an error: {said}", BAD_REQUEST)
        return result

    async def _pages(self, until: str | None) -> dict[str, types.Tool]:
        tools: dict[str, types.Tool] = {}
        cursor, seen = None, set[str | None]()
        while cursor not in seen and until not in tools:
            if len(seen) == _MAX_PAGES:
                raise ProviderError(f"its list of tools has not ended after {_MAX_PAGES:,} pages")
            seen.add(cursor)
            page = await self.client.list_tools(cursor=cursor)
            for tool in page.tools:
                if is_for_model(tool) and self.server.allows(tool.name):
                    tools.setdefault(tool.name, tool)
            cursor = page.next_cursor
        return tools

    async def _step(self, request: Awaitable[T], is_call: bool = False) -> T:
        try:
            with self.wire.step(self.timeout):
                return await request
        except Exception as error:
            failed = _provider_error(self.name, error, self.wire)
            if is_call:
                failed.failure = of_call(failed.failure, error)
        raise failed


@dataclass(frozen=True, slots=True)
class Connector:
    credentials: Credentials | None = None
    timeout: float = 30.0
    resolver: Resolver | None = None
    transport: Callable[[], httpx2.AsyncBaseTransport] | None = None

    def __post_init__(self) -> None:
        check_seconds(self.timeout, "timeout")
        for name in ("credentials", "resolver", "transport"):
            if (function := getattr(self, name)) is not None:
                check_function(function, name)

    @contextlib.asynccontextmanager
    async def to_handoff(self, handoff: Handoff) -> AsyncIterator[Connection]:
        if handoff.server is not None:
            opening = self.to_server(handoff.server)
        else:
            server = HttpServer(handoff.provider_id, str(handoff.endpoint))
            # Before the credentials, so that the callback never sees a forbidden endpoint.
            pinned = await self._pin(server)
            headers = await self._headers(server) if handoff.needs_credentials else {}
            if handoff.needs_credentials and not headers:
                missing = f"{server.name}: it needs credentials, and none were given"
                raise ProviderError(missing, NO_CREDENTIALS)
            opening = self._open(server, headers, pinned)
        async with opening as connection:
            yield connection

    @contextlib.asynccontextmanager
    async def to_server(self, server: ServerConfig) -> AsyncIterator[Connection]:
        """Connect to a server that the user named, wherever it is."""
        headers = await self._headers(server) if isinstance(server, HttpServer) else {}
        async with self._open(server, headers, None) as connection:
            yield connection

    async def _pin(self, server: HttpServer) -> httpx2.AsyncBaseTransport:
        transport = self.transport or httpx2.AsyncHTTPTransport
        try:
            async with asyncio.timeout(self.timeout):
                return await pinned_transport(
                    server.url, self.resolver or system_resolver, transport
                )
        except HandoffError:
            raise
        except Exception as error:
            unresolved = f"{server.name}: its host cannot be resolved"
            raise ProviderError(unresolved, classify(error)) from error

    async def _headers(self, server: HttpServer) -> dict[str, str]:
        if self.credentials is None:
            return {}
        try:
            async with asyncio.timeout(self.timeout):
                given = await run_callback(self.credentials, server.url) or {}
        except Exception as error:
            # Its message may quote a credential, so only the type is kept.
            problem = f"raised {type(error).__name__}"
        else:
            if isinstance(given, Mapping) and all(map(_is_header, given.items())):
                return {name: value.strip() for name, value in given.items()}
            problem = "must return None or HTTP headers: a mapping of names to lines of ASCII text"
        raise AgentError(f"the credentials callback for {server.name} {problem}")

    @contextlib.asynccontextmanager
    async def _open(
        self, server: ServerConfig, headers: Headers, pinned: httpx2.AsyncBaseTransport | None
    ) -> AsyncIterator[Connection]:
        sse = isinstance(server, HttpServer) and server.transport == "sse"
        wire = Wire(Secrets(server, headers), sse=sse)
        raised: Exception | None = None
        finished = False
        try:
            with wire.step(self.timeout) as scope:
                streams = _streams(server, headers, pinned, wire)
                middleware = [SkipMalformedTools(server.name)]
                async with Client(
                    streams, cache=None, validate_tool_results=False, middleware=middleware
                ) as client:
                    scope.deadline = math.inf
                    try:
                        yield Connection(server, client, wire, self.timeout)
                    except Exception as error:
                        raised = error  # Raised below, or the SDK would wrap it in groups.
                    finished = True
                    scope.deadline = anyio.current_time() + _CLOSE_SECONDS
        except Exception as error:
            if finished:
                _log.debug("%s did not close cleanly: %s", server.name, type(error).__name__)
            else:
                raised = _provider_error(server.name, error, wire)
        if raised is not None:
            raise raised


@contextlib.asynccontextmanager
async def _streams(
    server: ServerConfig, headers: Headers, pinned: httpx2.AsyncBaseTransport | None, wire: Wire
) -> AsyncIterator[Any]:
    async with contextlib.AsyncExitStack() as stack:
        if isinstance(server, StdioServer):
            yield await stack.enter_async_context(spawn(server))
            return
        http = httpx2.AsyncClient(
            headers=server.headers,
            transport=pinned,  # With a transport, proxies from the environment are not used.
            timeout=None,
            event_hooks={"request": [wire.on_request], "response": [wire.on_response]},
        )
        http.headers.update(headers)
        if server.transport == "sse":
            opening: Any = sse_client(
                server.url,
                httpx_client_factory=lambda *_, **__: http,
                max_sse_event_size=MAX_MESSAGE_BYTES,
            )
        else:
            opening = streamable_http_client(
                server.url,
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=MAX_MESSAGE_BYTES,
                keep_open_on_network_error=True,
            )
        yield await stack.enter_async_context(opening)


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, types.TextContent))


def _is_header(pair: tuple[Any, Any]) -> bool:
    return all(isinstance(part, str) for part in pair) and bool(_HEADER.fullmatch("\n".join(pair)))


def _quote(text: str, secrets: Secrets) -> str:
    return repr(secrets.hide(text)[:_MAX_MESSAGE_CHARS])


def _provider_error(name: str, error: Exception, wire: Wire) -> ProviderError:
    status = wire.error_status
    failure = classify(error) if status is None else Failure.from_status(status)
    root = next(cause for cause in causes(error) if not isinstance(cause, BaseExceptionGroup))
    said = "" if isinstance(root, TimeoutError) else str(root) or type(root).__name__
    detail = said and f": {_quote(said, wire.secrets)}"
    failed = ProviderError(f"{name}: {failure}{detail}", failure)
    shown = "".join([*traceback.format_exception(error), *map(repr, causes(error))])
    failed.__cause__ = error if wire.secrets.hide(shown) == shown else None
    return failed
