"""Open the socket that a server listens on. Only loopback may go without a token."""

import ipaddress
import os
import re
import socket

from agent_tool_router.errors import InputError

TOKEN_VARIABLE = "AGENT_TOOL_ROUTER_TOKEN"
_UNREAD_ANSWER_MILLISECONDS = 60_000


def token_for(host: str) -> str | None:
    """The token that clients must send to a server on `host`. Only loopback can do without."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and not is_loopback(host):
        raise InputError(
            f"refusing to listen on {host!r} without a token, as other machines could connect: "
            f"set {TOKEN_VARIABLE} to a secret, or listen on 127.0.0.1"
        )
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError(f"{TOKEN_VARIABLE} must be printable ASCII without spaces")
    return token or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        code = error.errno or 0  # Negative if the DNS lookup failed.
        cause = os.strerror(code) if code > 0 else "there is no such host"
        raise InputError(f"cannot listen on {host} port {port}: {cause}") from None
    # asyncio sets this only on sockets that it creates. Without it, a response can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Drops a client that does not read its answer.
        listener.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_ANSWER_MILLISECONDS
        )
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
