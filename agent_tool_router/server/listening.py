"""Open the server's socket and serve on it."""

import os
import socket

import uvicorn

from agent_tool_router.errors import InputError
from agent_tool_router.http_guard import App

_SHUTDOWN_SECONDS = 10


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        code = error.errno or 0  # Negative if the name's look-up failed.
        cause = os.strerror(code) if code > 0 else "there is no such host"
        raise InputError(f"cannot listen on {host} port {port}: {cause}") from None
    # asyncio sets this only on sockets of its own making. Without it, an answer can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(app: App) -> uvicorn.Server:
    """Start it with `run([listener])`. It has no access log, as an address can hold users' text."""
    config = uvicorn.Config(
        app,
        access_log=False,
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    return uvicorn.Server(config)
