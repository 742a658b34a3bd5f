"""Watch the HTTP statuses of MCP requests. The SDK turns a 401, 402 and 503 into the same error."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

import httpx2

from agent_tool_router.mcp.failures import REFUSALS, causes

REDIRECTS = {307, 308}
"""The statuses that ask for the same request to be sent elsewhere."""


@dataclass(slots=True)
class Traffic:
    """The POSTs that one operation sent. Other HTTP methods carry no MCP request."""

    sent: int = 0
    statuses: Counter[int] = field(default_factory=Counter)
    error_status: int | None = None
    """The status of the last POST, if it was answered with an error."""

    def turned_away(self, error: BaseException) -> bool:
        """Whether it is certain that the server did not act on the request."""
        unanswered = self.sent - self.statuses.total()
        if final := self.statuses.keys() - REDIRECTS:
            return not unanswered and final <= REFUSALS
        unconnected = httpx2.ConnectError | httpx2.ConnectTimeout
        return unanswered == 1 and any(isinstance(cause, unconnected) for cause in causes(error))


# The SDK sends each request in its caller's context, so concurrent calls are told apart.
_watched: ContextVar[Traffic | None] = ContextVar("traffic", default=None)


@contextlib.contextmanager
def watching(traffic: Traffic) -> Iterator[None]:
    """Count in `traffic` the requests that this task sends within the block."""
    token = _watched.set(traffic)
    try:
        yield
    finally:
        _watched.reset(token)


def note_request() -> None:
    if traffic := _watched.get():
        traffic.sent, traffic.error_status = traffic.sent + 1, None


def note_response(response: httpx2.Response) -> None:
    if traffic := _watched.get():
        traffic.statuses[response.status_code] += 1
        traffic.error_status = response.status_code if response.is_error else None
