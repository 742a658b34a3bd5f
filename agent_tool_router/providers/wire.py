"""Watch a connection's HTTP traffic, since the MCP SDK's errors do not tell the status."""

import contextlib
import math
from collections.abc import Iterator
from http import HTTPStatus

import anyio
import httpx2

from agent_tool_router.mcp.failures import REFUSALS, causes
from agent_tool_router.mcp.replies import ScreenedBody, is_compressed
from agent_tool_router.mcp.secrets import Secrets
from agent_tool_router.providers.decisions import ProviderError


class Wire:
    """The POSTs of the step under way. They carry the requests; other methods only serve them."""

    def __init__(self, secrets: Secrets, *, sse: bool = False) -> None:
        self.secrets, self._sse = secrets, sse
        self._has_posted = False
        self._sent = 0
        self._statuses: list[int] = []

    @contextlib.contextmanager
    def step(self, seconds: float) -> Iterator[anyio.CancelScope]:
        self._sent, self._statuses = 0, []
        with anyio.fail_after(seconds) as self._scope:
            yield self._scope

    @property
    def error_status(self) -> int | None:
        """The status of the last POST, if that was answered with an error."""
        answered = self._statuses and len(self._statuses) == self._sent
        return self._statuses[-1] if answered and self._statuses[-1] >= 400 else None

    def turned_away(self, error: BaseException) -> bool:
        """Whether it is certain that the step's request was not acted on."""
        # A 307 or 308 asks for the request to be made elsewhere.
        statuses = [status for status in self._statuses if status not in (307, 308)]
        unanswered = self._sent - len(self._statuses)
        if statuses:
            return not unanswered and all(status in REFUSALS for status in statuses)
        unconnected = httpx2.ConnectError | httpx2.ConnectTimeout
        return unanswered == 1 and any(isinstance(cause, unconnected) for cause in causes(error))

    async def on_request(self, request: httpx2.Request) -> None:
        # A compressed reply could be neither searched for credentials nor bounded.
        request.headers["Accept-Encoding"] = "identity"
        if request.method == "POST":
            self._sent += 1
            self._has_posted = True

    async def on_response(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._statuses.append(response.status_code)
            if self._sse and response.is_error:
                # The SDK would only log this, with the URL, and go on waiting for an answer.
                response.status_code, self._scope.deadline = HTTPStatus.ACCEPTED, -math.inf
        if is_compressed(response):
            raise ProviderError("it compressed its reply, though asked not to")
        if isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = ScreenedBody(response.stream, self._screen)

    def _screen(self, data: bytes) -> bytes:
        # An SSE stream opens with the URL to post to, which may need the key that it repeats.
        return self.secrets.hide_bytes(data) if self._has_posted else data
