"""Connect to a provider. Whatever goes wrong with it becomes a classified `ProviderError`."""

import asyncio
import contextlib
import logging
import math
import re
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, types

from agent_tool_router.common.arguments import check_function, check_seconds
from agent_tool_router.common.event_loop import run_callback
from agent_tool_router.common.redaction import Redactor
from agent_tool_router.mcp.config import HttpServer, ServerConfig
from agent_tool_router.mcp.connection import Connection
from agent_tool_router.mcp.failures import (
    BAD_REQUEST,
    NO_CREDENTIALS,
    Failure,
    causes,
    classify,
    of_call,
)
from agent_tool_router.mcp.listing import list_all_tools
from agent_tool_router.mcp.secrets import error_redactor, result_redactor
from agent_tool_router.mcp.traffic import Traffic, watching
from agent_tool_router.providers.addresses import Resolver, pinned_transport, system_resolver
from agent_tool_router.providers.decisions import AgentError, Handoff, HandoffError, ProviderError

T = TypeVar("T")
Headers = Mapping[str, str]
Credentials = Callable[[str], Headers | Awaitable[Headers | None] | None]
"""Given an endpoint's URL, returns the headers to send to it, if any."""

_MAX_MESSAGE_CHARS = 500
_CLOSE_SECONDS = 2.0
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+\n[ -~]*", re.ASCII)
_log = logging.getLogger(__name__)


@dataclass(slots=True, repr=False)
class ProviderSession:
    server: ServerConfig
    client: Client
    timeout: float
    redact: Redactor
    traffic: Traffic = field(default_factory=Traffic)
    """The HTTP requests of the latest listing or call."""

    async def list_tools(self, until: str | None = None) -> dict[str, types.Tool]:
        """The tools that may be offered, by name. Paging stops at the page that has `until`."""
        tools = await self._send(list_all_tools(self.client.session.list_tools, until))
        return {tool.name: tool for tool in tools if self.server.allows(tool.name)}

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        result = await self._send(self.client.call_tool(name, dict(arguments)), is_call=True)
        if result.is_error:
            problem = f"{name} returned an error: {_quote(text_of(result), self.redact)}"
            raise ProviderError(f"{self.server.name}: {problem}", BAD_REQUEST)
        return result

    async def _send(self, request: Awaitable[T], is_call: bool = False) -> T:
        self.traffic = Traffic()
        try:
            with watching(self.traffic), anyio.fail_after(self.timeout):
                return await request
        except Exception as error:
            failed = _provider_error(self.server.name, error, self.traffic, self.redact)
            if is_call:
                failed.failure = of_call(failed.failure, error)
        raise failed  # Outside `except`, so that a cause with a secret is not attached.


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
    async def to_handoff(self, handoff: Handoff) -> AsyncIterator[ProviderSession]:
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
        async with opening as session:
            yield session

    @contextlib.asynccontextmanager
    async def to_server(self, server: ServerConfig) -> AsyncIterator[ProviderSession]:
        """Connect to a server that the user named, wherever it is."""
        headers = await self._headers(server) if isinstance(server, HttpServer) else {}
        async with self._open(server, headers, None) as session:
            yield session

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
    ) -> AsyncIterator[ProviderSession]:
        redact, traffic = error_redactor(server, given=headers), Traffic()
        connection = Connection(
            server, headers=headers, transport=pinned, redact=result_redactor(server, headers)
        )
        raised: Exception | None = None
        finished = False
        try:
            with watching(traffic), anyio.fail_after(self.timeout) as scope:
                async with connection.open(scope) as client:
                    scope.deadline = math.inf
                    try:
                        yield ProviderSession(server, client, self.timeout, redact)
                    except Exception as error:
                        raised = error  # Raised below, or the SDK would wrap it in groups.
                    finished = True
                    scope.deadline = anyio.current_time() + _CLOSE_SECONDS
        except Exception as error:
            if finished:
                _log.debug("%s did not close cleanly: %s", server.name, type(error).__name__)
            else:
                raised = _provider_error(server.name, error, traffic, redact)
        if raised is not None:
            raise raised


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, types.TextContent))


def _is_header(pair: tuple[Any, Any]) -> bool:
    return all(isinstance(part, str) for part in pair) and bool(_HEADER.fullmatch("\n".join(pair)))


def _quote(text: str, redact: Redactor) -> str:
    return repr(redact(text)[:_MAX_MESSAGE_CHARS])


def _provider_error(
    name: str, error: Exception, traffic: Traffic, redact: Redactor
) -> ProviderError:
    status = traffic.error_status
    failure = classify(error) if status is None else Failure.from_status(status)
    root = next(cause for cause in causes(error) if not isinstance(cause, BaseExceptionGroup))
    said = "" if isinstance(root, TimeoutError) else str(root) or type(root).__name__
    detail = said and f": {_quote(said, redact)}"
    failed = ProviderError(f"{name}: {failure}{detail}", failure)
    shown = "".join([*traceback.format_exception(error), *map(repr, causes(error))])
    failed.__cause__ = error if redact(shown) == shown else None
    return failed
