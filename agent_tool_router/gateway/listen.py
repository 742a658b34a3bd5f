"""Serve a gateway on standard input and output, or over streamable HTTP."""

import asyncio
import signal
from collections.abc import Callable, Iterable
from typing import Any

import anyio
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings

from agent_tool_router.gateway.gateway import Gateway
from agent_tool_router.gateway.server import SESSION_HEADER, GatewayServer
from agent_tool_router.http_guard import HttpGuard, listen, token_for, url_of
from agent_tool_router.http_guard.middleware import MAX_BODY_BYTES
from agent_tool_router.http_guard.serving import make_server

PATH = "/mcp"
_SHUTDOWN_SECONDS = 3


def serve_stdio(gateway: Gateway) -> None:
    """Serve one client until it closes the input, or a signal ends the process."""
    try:
        anyio.run(_serve_stdio, GatewayServer(gateway))
    except* BrokenPipeError:
        pass  # The client left before an answer.


async def _serve_stdio(server: GatewayServer) -> None:
    loop, serving = asyncio.get_running_loop(), anyio.CancelScope()
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        loop.call_soon_threadsafe(serving.cancel)

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    async with stdio_server() as (read, write):
        try:
            with serving:
                await server.run(read, write, server.create_initialization_options())
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        if received:
            # Cleanup is done, but the SDK's read of stdin cannot be cancelled: exit by the signal.
            signal.signal(received[0], signal.SIG_DFL)
            signal.raise_signal(received[0])


def serve_http(
    gateway: Gateway,
    host: str = "127.0.0.1",
    port: int = 8765,
    *,
    allowed_hosts: Iterable[str] = (),
    on_listening: Callable[[str], None] = lambda url: None,
) -> None:
    """Serve any number of clients until a signal ends the process. Port 0 takes a free port."""
    app = http_app(gateway, token=token_for(host), allowed_hosts=allowed_hosts)
    server = make_server(app, _SHUTDOWN_SECONDS, log_config=None)  # The caller sets up logging.
    with listen(host, port) as listener:
        on_listening(url_of(listener) + PATH)
        server.run([listener])


def http_app(
    gateway: Gateway, *, token: str | None = None, allowed_hosts: Iterable[str] = ()
) -> HttpGuard:
    """The gateway as an ASGI app, which runs it during its lifespan."""
    app = GatewayServer(gateway).streamable_http_app(
        streamable_http_path=PATH,
        max_request_body_size=MAX_BODY_BYTES,
        # The guard checks Host and Origin.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    async def ending_sessions(scope: Any, receive: Any, send: Any) -> None:
        if scope.get("method") == "DELETE":
            gateway.end(dict(scope["headers"]).get(SESSION_HEADER.encode(), b"").decode("latin-1"))
        await app(scope, receive, send)

    return HttpGuard(ending_sessions, token=token, allowed_hosts=allowed_hosts)
