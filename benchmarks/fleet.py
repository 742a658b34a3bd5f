"""Real MCP servers on loopback that can be made to fail."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


@dataclass(frozen=True)
class Fault:
    """Reply with `status`, or hang if None: always, on a tool call, or after running the call."""

    status: int | None
    when: Literal["always", "call", "after call"] = "always"
    location: str = ""


class Faulty:
    """Wraps a server's app to inject `fault`. `requests` logs each request's headers and body."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.url = app, ""
        self.fault: Fault | None = None
        self.requests: list[tuple[dict[str, str], bytes]] = []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, fault = Request(scope, receive), self.fault
        body = await request.body()
        self.requests.append((dict(request.headers), body))
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        if fault is None or (fault.when != "always" and b'"tools/call"' not in body):
            return await self.app(scope, replay, send)
        if fault.when == "after call":
            await self.app(scope, replay, lambda _: asyncio.sleep(0))
        if fault.status is None:
            await receive()  # Until the client gives up.
            return None
        headers = {"Location": fault.location} if fault.location else None
        return await PlainTextResponse("no", fault.status, headers)(scope, receive, send)


@contextlib.contextmanager
def serving(app: ASGIApp, path: str = "/mcp", **options: Any) -> Iterator[Faulty]:
    faulty = Faulty(app)
    config = uvicorn.Config(faulty, log_config=None, timeout_graceful_shutdown=1, **options)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        faulty.url = f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield faulty
        finally:
            server.should_exit = True
            thread.join()
