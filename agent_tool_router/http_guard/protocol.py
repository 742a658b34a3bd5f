"""Close connections whose client has stalled. uvicorn alone waits for a request for ever."""

import asyncio
import sys
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from agent_tool_router.http_guard import middleware

_SHARE_OF_OPEN_FILES = 0.75


class ImpatientProtocol(H11Protocol):
    """Limits the time for a request's headers, and keeps room for new connections."""

    _deadline: asyncio.TimerHandle | None = None
    _reading_headers = False
    _heard_at = 0.0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._heard_at = self.loop.time()
        self._close_after(self.timeout_keep_alive)
        if len(self.connections) > _most_connections():
            waiting = (c for c in self.connections if isinstance(c, type(self)) and c._waits())
            min(waiting, key=lambda connection: connection._heard_at).transport.abort()

    def data_received(self, data: bytes) -> None:
        self._heard_at = self.loop.time()
        super().data_received(data)
        self._time_headers(begun=True)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._time_headers(begun=False)

    def connection_lost(self, exc: Exception | None) -> None:
        self._close_after(None)
        super().connection_lost(exc)

    def _time_headers(self, begun: bool) -> None:
        if self._has_request():
            self._reading_headers = False
            self._close_after(None)
        elif begun and not self._reading_headers:
            self._reading_headers = True
            self._close_after(middleware.STALL_SECONDS)

    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _waits(self) -> bool:
        """Whether the connection is waiting for the client, so that closing it loses no work."""
        uploading = self._has_request() and self.cycle.more_body
        return not self.transport.is_closing() and (uploading or not self._has_request())

    def _close_after(self, seconds: float | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(seconds, self.transport.abort) if seconds else None


def _most_connections() -> float:
    if sys.platform == "win32":
        return float("inf")
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return float("inf") if limit == resource.RLIM_INFINITY else limit * _SHARE_OF_OPEN_FILES
