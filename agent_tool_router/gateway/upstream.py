"""Keep one server running, and its list of tools current."""

import contextlib
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from agent_tool_router.errors import RouterError
from agent_tool_router.mcp.config import ServerConfig
from agent_tool_router.mcp.connection import Connection
from agent_tool_router.mcp.failures import (
    TIMEOUT,
    UNKNOWN,
    Failure,
    UnusableServerError,
    causes,
    classify,
)
from agent_tool_router.mcp.listing import list_all_tools
from agent_tool_router.mcp.secrets import error_redactor
from agent_tool_router.mcp.traffic import Traffic, watching

FIRST_DELAY, LONGEST_DELAY = 0.5, 60.0
_STEADY_SECONDS = 30
"""After a server has run this long, its restart delay goes back to the shortest."""
_RELIST_SECONDS = 300
"""Not every server announces its changes."""
_PROBE_SECONDS = 10
_WORTH_WAITING_SECONDS = 2
_REFUSING_STATUSES = (401, 402, 403, 408, 429)
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Timeouts:
    start: float
    call: float
    """How long a call may go with neither a result nor progress."""


class UpstreamError(RouterError):
    """A call got no answer from its server."""

    def __init__(self, message: str, failure: Failure = UNKNOWN) -> None:
        super().__init__(message)
        self.failure = failure


class Upstream:
    """`problem` says why the server cannot be called, if so. `tools` is its last known list."""

    def __init__(
        self, config: ServerConfig, timeouts: Timeouts, changed: Callable[[], None]
    ) -> None:
        self.config, self.name = config, config.name
        self.tools: list[types.Tool] = []
        self.problem: str | None = "is still starting"
        self.first_attempt = anyio.Event()
        self._timeouts, self._changed = timeouts, changed
        self._redact = error_redactor(config)
        self._connection = Connection(config, on_message=self._on_message)
        self._client: Client | None = None
        self._up_since = math.inf
        self._attempt, self._attempt_due = anyio.Event(), -math.inf
        self._stale, self._patience = anyio.Event(), timeouts.call

    async def run(self) -> None:
        delay = FIRST_DELAY
        while True:
            self._up_since = math.inf
            reason = await self._connect()
            if anyio.current_time() - self._up_since > _STEADY_SECONDS:
                delay = FIRST_DELAY
            if self.problem != (problem := f"{reason}; the gateway keeps trying to restart it"):
                _log.warning("server %r %s", self.name, problem)
            self.problem, self._attempt_due = problem, anyio.current_time() + delay
            if self._up_since == math.inf:
                self._end_attempt()
            await anyio.sleep(delay)
            delay = min(2 * delay, LONGEST_DELAY)

    async def wait(self) -> None:
        """Wait for a start that is under way or about to be."""
        if self.problem and self._attempt_due < anyio.current_time() + _WORTH_WAITING_SECONDS:
            with anyio.move_on_after(self._timeouts.call):
                await self._attempt.wait()

    async def call(
        self, tool: str, arguments: dict[str, Any] | None, report: ProgressFnT
    ) -> types.CallToolResult:
        """Send a call, once. An error that the server answers with is raised as it came."""
        if (client := self._client) is None:
            raise UpstreamError(f"Server {self.name!r} {self.problem}. The call was not sent.")
        traffic = Traffic()
        try:
            with watching(traffic), anyio.fail_after(self._timeouts.call) as scope:

                async def relay(progress: float, total: float | None, message: str | None) -> None:
                    scope.deadline = anyio.current_time() + self._timeouts.call
                    await report(progress, total, message)

                return await client.call_tool(tool, arguments, progress_callback=relay)
        except TimeoutError:
            self._relist(min(_PROBE_SECONDS, self._timeouts.call))
            reason, failure = f"gave no answer in {self._timeouts.call:g} s", TIMEOUT
        except anyio.get_cancelled_exc_class():
            self._relist()  # Most clients give up on a hung server before we do.
            raise
        except Exception as error:
            status = _refusal(traffic)
            lost = isinstance(error, ConnectionClosedError | SessionNotFoundError)
            if isinstance(error, MCPError) and not (lost or status):
                raise
            if lost:
                self._relist(_PROBE_SECONDS)
            reason = self._explain(error, status)
            failure = Failure.from_status(status) if status else classify(error)
        raise UpstreamError(
            f"Server {self.name!r} {reason}. The call is not sent again: it may or may not have "
            "taken effect, so check before you repeat it.",
            failure,
        )

    async def _connect(self) -> str:
        """Use one connection for as long as it lasts, and say why it ended."""
        traffic = Traffic()
        try:
            with watching(traffic), anyio.move_on_after(self._timeouts.start) as starting:
                async with self._connection.open(starting) as client:
                    await self._list(client)
                    starting.deadline = math.inf
                    await self._serve(client)
        except Exception as error:
            return self._explain(error, _refusal(traffic))
        if starting.cancelled_caught:
            return f"did not start in {self._timeouts.start:g} s"
        return "stopped"

    async def _serve(self, client: Client) -> None:
        self._client, self.problem, self._up_since = client, None, anyio.current_time()
        self._end_attempt()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_listing, client)
                announces = getattr(client.server_capabilities.tools, "list_changed", False)
                if announces and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    tasks.start_soon(self._listen, client)
                await self._connection.wait_closed()
                tasks.cancel_scope.cancel()
        finally:
            self._client, self.problem = None, "stopped and is being restarted"

    def _end_attempt(self) -> None:
        self.first_attempt.set()
        self._attempt.set()
        self._attempt = anyio.Event()

    async def _list(self, client: Client) -> None:
        self._stale, self._patience = anyio.Event(), self._timeouts.call
        try:
            tools = await list_all_tools(client.session.list_tools)
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
            tools = []  # It has only prompts or resources.
        if tools != self.tools:
            self.tools = tools
            self._changed()

    def _relist(self, patience: float = math.inf) -> None:
        """Ask for a new listing. A server that does not answer within `patience` is restarted."""
        self._patience = min(self._patience, patience)
        self._stale.set()

    async def _keep_listing(self, client: Client) -> None:
        while True:
            with anyio.move_on_after(_RELIST_SECONDS):
                await self._stale.wait()
            received = self._connection.messages_received
            try:
                with anyio.fail_after(self._patience):
                    await self._list(client)
            except TimeoutError:
                # A server that still reports progress is only busy.
                if self._connection.messages_received == received:
                    raise UnusableServerError("stopped answering") from None
            except (ConnectionClosedError, SessionNotFoundError):
                raise
            except (MCPError, ValidationError, RouterError) as error:
                _log.warning("server %r %s to tools/list", self.name, self._explain(error))
            await anyio.sleep(0.1)  # A burst of announcements needs one listing.

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._relist()

    async def _listen(self, client: Client) -> None:
        """From revision 2026-07-28 on, changes are announced only to those who subscribe."""
        delay = FIRST_DELAY
        while True:
            began = anyio.current_time()
            with contextlib.suppress(MCPError, SubscriptionLost):
                async with client.listen(tools_list_changed=True) as changes:
                    self._relist()
                    async for _ in changes:
                        self._relist()
            self._relist()
            steady = anyio.current_time() - began > _STEADY_SECONDS
            delay = FIRST_DELAY if steady else min(2 * delay, _RELIST_SECONDS)
            await anyio.sleep(delay)

    def _explain(self, error: BaseException, status: int | None = None) -> str:
        """Another library's error is named only by its type, since its text can quote a URL."""
        chain = [cause for cause in causes(error) if not isinstance(cause, BaseExceptionGroup)]
        if status := status or classify(error).http_status:
            return f"answered HTTP {status}"
        for cause in chain:
            if isinstance(cause, httpx2.RequestError):
                return f"cannot be reached ({type(cause).__name__})"
        match chain[0]:
            case UnusableServerError() as cause:
                return str(cause)
            case ConnectionClosedError():
                return "stopped"
            case SessionNotFoundError():
                return "ended its session"
            case MCPError() | RouterError() as cause:
                return f"answered with an error ({self._redact(str(cause)):.200})"
            case ValidationError():
                return "sent a malformed answer"
        return f"failed ({type(chain[0]).__name__})"


def _refusal(traffic: Traffic) -> int | None:
    """The HTTP status, if it says more about the failure than the server's MCP error would."""
    status = traffic.error_status
    return status if status and (status in _REFUSING_STATUSES or status >= 500) else None
