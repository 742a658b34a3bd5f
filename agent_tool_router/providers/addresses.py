"""Pin connections to an untrusted endpoint to the public addresses that were checked."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Network, ip_address

import httpx2

from agent_tool_router.mcp.failures import Failure
from agent_tool_router.providers.decisions import HandoffError, ProviderError

Resolver = Callable[[str, int], Awaitable[Sequence[str]]]

_MAX_ADDRESSES = 8
_CONNECT_SECONDS = 3.0
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_HOLDS_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
# Some releases of Python count these as global.
_SPECIAL: tuple[IPv4Network | IPv6Network, ...] = (
    *map(IPv4Network, ("192.0.0.0/24", "192.88.99.0/24", "224.0.0.0/4")),
    *map(IPv6Network, ("2001::/23", "2002::/16", "3fff::/20")),
)


def is_global(address: str) -> bool:
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if any(ip in network for network in _HOLDS_IPV4):
        ip = IPv4Address(ip.packed[-4:])
    if ip.version == 6 and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not any(ip in network for network in _SPECIAL)


async def system_resolver(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


async def pinned_transport(
    endpoint: str, resolver: Resolver, transport: Callable[[], httpx2.AsyncBaseTransport]
) -> httpx2.AsyncBaseTransport:
    """Resolve the endpoint's host, once. All of its addresses must be global."""
    try:
        url = httpx2.URL(endpoint)
    except (httpx2.InvalidURL, UnicodeError):
        raise HandoffError("the handoff's endpoint is not a well-formed URL") from None
    host = url.raw_host.decode("ascii")
    try:
        addresses = [str(ip_address(host))]
    except ValueError:
        addresses = list(dict.fromkeys(await resolver(host, url.port or 443)))
    if not addresses:
        raise OSError(f"{host} has no address")
    if not all(map(is_global, addresses)):
        raise HandoffError(f"the handoff's host {host!r:.80} has an address that is not global")
    return _Pinned(url, addresses[:_MAX_ADDRESSES], transport())


class _Pinned(httpx2.AsyncBaseTransport):
    def __init__(
        self, url: httpx2.URL, addresses: list[str], inner: httpx2.AsyncBaseTransport
    ) -> None:
        self._url, self._addresses, self._inner = url, addresses, inner

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.url != self._url:
            raise HandoffError("a request left the handoff's endpoint")
        response = await self._send(request)
        if 300 <= response.status_code < 400:
            await response.aclose()
            failure = Failure.from_status(response.status_code)
            raise ProviderError("it answered with a redirect, which is not followed", failure)
        return response

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        # Nothing was sent if no connection was made, so the next address can be tried.
        for address in self._addresses[:-1]:
            with contextlib.suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                response = await self._send_to(address, request, _CONNECT_SECONDS)
                self._addresses = [address]
                return response
        self._addresses = self._addresses[-1:]
        return await self._send_to(self._addresses[0], request, None)

    async def _send_to(
        self, address: str, request: httpx2.Request, connect_timeout: float | None
    ) -> httpx2.Response:
        # The Host header and the TLS server name remain those of the endpoint.
        host = self._url.raw_host.decode("ascii")
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={
                **request.extensions,
                "sni_hostname": host,
                "timeout": {"connect": connect_timeout},
            },
        )
        return await self._inner.handle_async_request(pinned)

    async def aclose(self) -> None:
        await self._inner.aclose()
