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
from agent_tool_router.gateway.link import Link, watch_statuses
from agent_tool_router.integrations.mcp import list_tools
from agent_tool_router.mcp.config import HttpServer, ServerConfig
from agent_tool_router.mcp.failures import TIMEOUT, UNKNOWN, Failure, causes, classify
from agent_tool_router.mcp.listing import SkipMalformedTools
from agent_tool_router.mcp.secrets import Secrets
from agent_tool_router.mcp.stdio import LinkError

FIRST_DELAY, LONGEST_DELAY = 0.5, 60.0
_STEADY_SECONDS = 30
"""A server that has run this long starts again from the first delay."""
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
        self._redact = Secrets(config).hide
        self._client: Client | None = None
        self._up_since = math.inf
        self._attempt, self._attempt_due = anyio.Event(), -math.inf
        self._stale, self._patience = anyio.Event(), timeouts.call
        # Some stdio servers exit or stall if their first message is not `initialize`.
        streamable = isinstance(config, HttpServer) and config.transport == "http"
        self._mode = "auto" if streamable else "legacy"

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
        statuses = watch_statuses()
        try:
            with anyio.fail_after(self._timeouts.call) as scope:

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
            status = _refusal(statuses)
            lost = isinstance(error, ConnectionClosedError | SessionNotFoundError)
            if isinstance(error, MCPError) and not (lost or status):
                raise
            if lost:
                self._relist(_PROBE_SECONDS)
            reason = self._explain(error, statuses)
            failure = Failure.from_status(status) if status else classify(error)
        raise UpstreamError(
            f"Server {self.name!r} {reason}. The call is not sent again: it may or may not have "
            "taken effect, so check before you repeat it.",
            failure,
        )

    async def _connect(self) -> str:
        """Use one connection for as long as it lasts, and say why it ended."""
        link, statuses = Link(self.config), watch_statuses()
        client = Client(
            link.transport(),
            mode=self._mode,
            message_handler=self._on_message,
            validate_tool_results=False,
            cache=None,
            middleware=[SkipMalformedTools(self.name)],
        )
        try:
            with anyio.move_on_after(self._timeouts.start) as starting:
                async with client:
                    await self._list(client)
                    starting.deadline = math.inf
                    await self._serve(client, link)
        except Exception as error:
            if self._mode == "legacy" and any(map(_refuses_handshake, causes(error))):
                self._mode = "auto"
                return await self._connect()
            return self._explain(error, statuses)
        if starting.cancelled_caught:
            return f"did not start in {self._timeouts.start:g} s"
        return "stopped"

    async def _serve(self, client: Client, link: Link) -> None:
        self._client, self.problem, self._up_since = client, None, anyio.current_time()
        self._end_attempt()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_listing, client, link)
                announces = getattr(client.server_capabilities.tools, "list_changed", False)
                if announces and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    tasks.start_soon(self._listen, client)
                await link.ended.wait()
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
            tools = await list_tools(client)
        except MCPError as error:
            if error.code != types.METHOD_NOT_FOUND:
                raise
            tools = []  # It has only prompts or resources.
        if tools != self.tools:
            self.tools = tools
            self._changed()

    def _relist(self, patience: float = math.inf) -> None:
        """Have the tools listed again, which also shows whether the server is alive."""
        self._patience = min(self._patience, patience)
        self._stale.set()

    async def _keep_listing(self, client: Client, link: Link) -> None:
        while True:
            with anyio.move_on_after(_RELIST_SECONDS):
                await self._stale.wait()
            messages = link.messages
            try:
                with anyio.fail_after(self._patience):
                    await self._list(client)
            except TimeoutError:
                # One that still reports progress is only busy.
                if link.messages == messages:
                    raise LinkError("stopped answering") from None
            except (ConnectionClosedError, SessionNotFoundError):
                raise
            except (MCPError, ValidationError, RouterError) as error:
                _log.warning("server %r %s to tools/list", self.name, self._explain(error, []))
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

    def _explain(self, error: BaseException, statuses: list[int]) -> str:
        """Of other libraries' errors only the kind is told: their text can quote a URL."""
        chain = [cause for cause in causes(error) if not isinstance(cause, BaseExceptionGroup)]
        if status := _refusal(statuses) or classify(error).http_status:
            return f"answered HTTP {status}"
        for cause in chain:
            if isinstance(cause, httpx2.RequestError):
                return f"cannot be reached ({type(cause).__name__})"
        match chain[0]:
            case LinkError() as cause:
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


def _refusal(statuses: list[int]) -> int | None:
    return next((s for s in statuses if s in _REFUSING_STATUSES or s >= 500), None)


def _refuses_handshake(error: BaseException) -> bool:
    codes = (types.METHOD_NOT_FOUND, types.UNSUPPORTED_PROTOCOL_VERSION)
    return isinstance(error, MCPError) and error.code in codes
