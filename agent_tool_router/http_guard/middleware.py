"""The checks that a request must pass before `serve` or the gateway sees it."""

import asyncio
import hmac
import json
import re
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

from agent_tool_router.errors import InputError
from agent_tool_router.http_guard.sockets import is_loopback

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

MAX_BODY_BYTES = 4 * 2**20
MAX_REQUEST_TOOLS = 1_000
KEEP_ALIVE_SECONDS = 120
"""Longer than clients' idle timeouts, so that a connection is not closed just as it is reused."""
STALL_SECONDS = 10.0
"""How long a client may take to send its headers, or may lag while sending its body."""

_SLOWEST_BYTES_A_SECOND = 20_000
# Unfinished uploads may buffer this many maximum-size bodies in total. Small bodies are exempt.
_LARGEST_UPLOADS, _SMALL_BODY_BYTES = 16, 2**16
_AUTHORITY = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::[0-9]{1,5})?")


class HttpGuard:
    """ASGI middleware that checks Host, Origin, the bearer token, and the body's size and pace.

    Host must be loopback or one of `allowed_hosts`, which stops a web page from reaching the
    server under the page's own DNS name. Such a page has no token, so a server that has one and
    lists no hosts answers to any name. `open_paths` need no token. Responses pass untouched.
    """

    def __init__(
        self,
        app: App,
        *,
        token: str | None = None,
        allowed_hosts: Iterable[str] = (),
        open_paths: Iterable[str] = (),
        max_body_bytes: int = MAX_BODY_BYTES,
    ) -> None:
        self._app = app
        self._token = token
        self._allowed_hosts = frozenset(map(_allowed_host, allowed_hosts))
        self._open_paths = frozenset(open_paths)
        self._max_body_bytes = max_body_bytes
        self._uploaded_bytes = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        headers = {name.decode("latin-1"): raw.decode("latin-1") for name, raw in scope["headers"]}
        try:
            self._check_sender(headers.get("host", "").lower(), headers.get("origin"))
            if scope["path"].removeprefix(scope.get("root_path", "")) not in self._open_paths:
                self._check_token(headers.get("authorization", ""))
            # Check Content-Length first, to avoid waiting for an oversized body.
            if (length := headers.get("content-length", "")).isdecimal():
                self._check_size(float(length))
            unread = [await self._read_body(receive)]
        except _Refusal as refusal:
            return await refusal.answer(send)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        if unread[0]["type"] == "http.request":
            await self._app(scope, replay, send)
        return None

    def _check_sender(self, host: str, origin: str | None) -> None:
        name = _host_name(host)
        any_name = self._token and not self._allowed_hosts
        if name is None or not (any_name or is_loopback(name) or name in self._allowed_hosts):
            raise _Refusal(421, "the Host header is not a name of this server")
        if origin is not None:
            page = origin.lower().partition("://")[2]
            # A proxy may rewrite Host, so an origin on an allowed host is accepted too.
            if page != host and _host_name(page) not in self._allowed_hosts:
                raise _Refusal(403, "the Origin header is another site's")

    def _check_token(self, authorization: str) -> None:
        if not self._token:
            return
        scheme, _, given = authorization.partition(" ")
        matches = hmac.compare_digest(given.strip().encode(), self._token.encode())
        if scheme.lower() != "bearer" or not matches:
            raise _Refusal(401, "the token is missing or wrong: send 'Authorization: Bearer TOKEN'")

    def _check_size(self, size: float) -> None:
        if size > self._max_body_bytes:
            raise _Refusal(413, f"the body is over the limit of {self._max_body_bytes:,} bytes")

    async def _read_body(self, receive: Receive) -> Message:
        """The whole body as one message, or the disconnect if the client left before its end."""
        body, now = bytearray(), asyncio.get_running_loop().time
        deadline = now() + STALL_SECONDS
        try:
            while True:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
                if message["type"] != "http.request":
                    return message
                body += (part := message.get("body", b""))
                self._uploaded_bytes += len(part)
                self._check_size(len(body))
                if not message.get("more_body"):
                    return {"type": "http.request", "body": bytes(body), "more_body": False}
                self._check_room(len(body))
                earned = len(part) / _SLOWEST_BYTES_A_SECOND
                deadline = min(deadline + earned, now() + STALL_SECONDS)
        except TimeoutError:
            raise _Refusal(408, "the body stopped arriving, or came too slowly") from None
        finally:
            self._uploaded_bytes -= len(body)
            body.clear()  # Otherwise a refusal's traceback would keep it in memory.

    def _check_room(self, size: int) -> None:
        full = self._uploaded_bytes > _LARGEST_UPLOADS * self._max_body_bytes
        if full and size > _SMALL_BODY_BYTES:
            raise _Refusal(503, "too many large requests are being sent")


class _Refusal(Exception):
    async def answer(self, send: Send) -> None:
        status, detail = self.args
        body = json.dumps({"detail": detail}).encode()
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        if status == 401:
            headers.append((b"www-authenticate", b"Bearer"))
        elif status == 408:
            headers.append((b"connection", b"close"))
        elif status == 503:
            headers.append((b"retry-after", b"1"))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})


def _host_name(authority: str) -> str | None:
    found = _AUTHORITY.fullmatch(authority)
    return (found["ipv6"] or found["name"]) if found else None


def _allowed_host(host: str) -> str:
    if (name := _host_name(host.lower())) is None:
        raise InputError(f"an allowed host must be a name such as router.internal, got {host!r}")
    return name
