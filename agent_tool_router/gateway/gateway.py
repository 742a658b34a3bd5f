"""The `Gateway`: searches and calls over many servers, whatever the client's transport."""

import contextlib
import logging
import math
import os
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from typing import Any

import anyio
from mcp import types
from mcp.shared.dispatcher import ProgressFnT

from agent_tool_router.common.arguments import Location
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.errors import InputError
from agent_tool_router.gateway.catalog import Catalog, CatalogEntry
from agent_tool_router.gateway.health import by_health
from agent_tool_router.gateway.session import AgentSession
from agent_tool_router.gateway.trace_log import TraceLog
from agent_tool_router.gateway.upstream import Timeouts, Upstream, UpstreamError
from agent_tool_router.mcp.config import (
    Config,
    ServerConfig,
    SkippedServer,
    StdioServer,
    read_usable,
)
from agent_tool_router.mcp.failures import Failure
from agent_tool_router.mcp.outcomes import OutcomeRecord
from agent_tool_router.mcp.secrets import error_redactor
from agent_tool_router.router import Router
from agent_tool_router.tools import SERVER_SEPARATOR, Tool

START_UP_SECONDS = 10.0
"""For this long after the start, a search waits for servers rather than answer without them."""
IDLE_SECONDS = 120.0
"""After this long, a call is no longer taken to answer the last search."""
_MAX_SESSIONS = 10_000
_TWIN_DEPTH = 20
_log = logging.getLogger(__name__)


class Gateway:
    """The servers of an MCP config, as one catalog. `GatewayServer` presents it over MCP.

    `config` is a file or the mapping in one. `router` brings what it has learned; its tools are
    replaced by the servers'. Nothing starts until the gateway is served.
    """

    def __init__(
        self,
        config: Config,
        *,
        router: Router | None = None,
        pin: Iterable[str] = (),
        deny: Iterable[str] = (),
        log: Location | None = None,
        outcomes: OutcomeRecord | None = None,
        start_timeout: float = 60.0,
        call_timeout: float = 300.0,
    ) -> None:
        entries = read_usable(config, ignore=lambda server: _is_us(server, config))
        servers = [entry for entry in entries if not isinstance(entry, SkippedServer)]
        self._skipped = {
            entry.name: f"is not started, as its config cannot be used: {entry.problem}"
            for entry in entries
            if isinstance(entry, SkippedServer)
        }
        timeouts = Timeouts(_seconds(start_timeout, "start"), _seconds(call_timeout, "call"))
        self._upstreams = [Upstream(server, timeouts, self._tools_changed) for server in servers]
        router = router or Router.from_tools([])
        self.catalog = Catalog(self._upstreams, self._skipped, router, pin, deny)
        self.on_pins_changed: Callable[[], None] = lambda: None
        self._trace_log = None if log is None else TraceLog(log, error_redactor(*servers))
        self._outcomes = outcomes or OutcomeRecord()
        self._agent_sessions: OrderedDict[str, AgentSession] = OrderedDict()
        self._start_up_ends = math.inf
        self._changed = anyio.Event()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Start the servers without waiting for them; on leaving, stop them."""
        self._start_up_ends = anyio.current_time() + START_UP_SECONDS
        async with anyio.create_task_group() as tasks:
            for upstream in self._upstreams:
                tasks.start_soon(upstream.run)
            for chore in (self._keep_indexed, self._flush_idle, self._check_names):
                tasks.start_soon(chore)
            try:
                yield
            finally:
                for connection in list(self._agent_sessions):
                    self.end(connection)
                tasks.cancel_scope.cancel()

    async def list_tools(self) -> list[Tool]:
        """Start the servers, and stop them again. Their tools, by the names that they have here."""
        async with self.running():
            await self._first_attempts()
            return [entry.for_router() for entry in self.catalog.entries.values()]

    def agent_session(self, connection: str | None) -> AgentSession:
        """The session of a client's connection. Without a connection, a temporary session."""
        if connection is None:
            return AgentSession(self._write)
        if connection not in self._agent_sessions:
            if len(self._agent_sessions) >= _MAX_SESSIONS:
                self.end(next(iter(self._agent_sessions)))
            self._agent_sessions[connection] = AgentSession(self._write)
        self._agent_sessions.move_to_end(connection)
        return self._agent_sessions[connection]

    def end(self, connection: str) -> None:
        if (agent_session := self._agent_sessions.pop(connection, None)) is not None:
            agent_session.flush()

    def problems(self) -> dict[str, str]:
        """What is wrong with each server that cannot be called."""
        return {each.name: each.problem for each in self._upstreams if each.problem} | self._skipped

    async def pinned(self) -> list[CatalogEntry]:
        await self._start_up(u for u in self._upstreams if self.catalog.pin.may_match(u.name))
        return self.catalog.pinned()

    async def search(
        self, agent_session: AgentSession, query: str, limit: int
    ) -> tuple[list[CatalogEntry], bool]:
        """The best tools, and whether any of them is likely to fit."""
        await self._start_up(self._upstreams)
        router, entries = await self.catalog.indexed()
        history = list(agent_session.history)
        ranking = await router.arank(query, limit + _TWIN_DEPTH, history, signals=False)
        recorded = await anyio.to_thread.run_sync(self._outcomes.healths)
        health = {u.name: 0.0 if u.problem else recorded.get(u.name, 1.0) for u in self._upstreams}
        servers = {match.name: entries[match.name].upstream.config for match in ranking}
        names = [match.name for match in by_health(query, ranking, servers, health)[:limit]]
        agent_session.searched(query, names)
        return [entries[name] for name in names], not ranking.no_tool_fits

    async def find(self, name: str) -> CatalogEntry:
        """The tool with exactly this name. Waits for its server if that is starting."""
        upstream = self.catalog.upstream_of(name)
        await (upstream.wait() if upstream else self._start_up(self._upstreams))
        if name in self.catalog.entries:
            return self.catalog.entries[name]
        for server, problem in self.problems().items():
            if name.startswith(self.catalog.prefixes[server] + SERVER_SEPARATOR):
                raise UpstreamError(f"Server {server!r} {problem}. No call was sent.")
        nearest = ", ".join(await self.catalog.nearest(name)) or "none"
        raise InputError(f"There is no tool named {name!r:.200}. The nearest names: {nearest}.")

    async def call(
        self,
        agent_session: AgentSession,
        entry: CatalogEntry,
        arguments: dict[str, Any] | None,
        report: ProgressFnT,
    ) -> types.CallToolResult:
        done_before = agent_session.calls_done
        try:
            result = await entry.upstream.call(entry.tool.name, arguments, report)
        except UpstreamError as error:
            await self._record(entry, error.failure)
            raise
        # An error that the server answers with may be the request's own, so health stays as it is.
        if not result.is_error:
            agent_session.called(entry.name, done_before, listed=entry.pinned)
            await self._record(entry, None)
        return result

    async def _record(self, entry: CatalogEntry, failure: Failure | None) -> None:
        if self._outcomes.path is None:
            self._outcomes.record(entry.upstream.name, failure)
        else:  # Another process may hold the file's lock.
            await anyio.to_thread.run_sync(self._outcomes.record, entry.upstream.name, failure)

    def _write(self, trace: Trace) -> None:
        if self._trace_log is not None:
            entries = map(self.catalog.entries.get, trace.tools + trace.history)
            self._trace_log.write(trace, {e.name: e.description for e in entries if e})

    async def _start_up(self, upstreams: Iterable[Upstream]) -> None:
        with anyio.CancelScope(deadline=self._start_up_ends):
            for upstream in upstreams:
                if not upstream.first_attempt.is_set():
                    await upstream.first_attempt.wait()

    def _tools_changed(self) -> None:
        before = self.catalog.pinned()
        self.catalog.update()
        self._changed.set()
        if self.catalog.pinned() != before:
            self.on_pins_changed()

    async def _keep_indexed(self) -> None:
        """Encode new tools before a search needs them."""
        while True:
            await self._changed.wait()
            self._changed = anyio.Event()
            try:
                await self.catalog.indexed()
            except Exception:  # Calls need no index, and the next search tries again.
                _log.exception("the tools cannot be indexed")

    async def _flush_idle(self) -> None:
        while True:
            await anyio.sleep(IDLE_SECONDS / 4)
            for agent_session in self._agent_sessions.values():
                if time.monotonic() - agent_session.active_at > IDLE_SECONDS:
                    agent_session.flush()

    async def _first_attempts(self) -> None:
        for upstream in self._upstreams:
            await upstream.first_attempt.wait()

    async def _check_names(self) -> None:
        """Warn of patterns and hints that match no tool, once the servers have listed theirs."""
        await self._first_attempts()
        for patterns in (self.catalog.pin, self.catalog.deny):
            for pattern in patterns.unused():
                _log.warning("%s: %r matches no tool so far", patterns.option, pattern)
        with contextlib.suppress(Exception):  # `_keep_indexed` reports a failure to index.
            router, _ = await self.catalog.indexed()
            await anyio.to_thread.run_sync(router.check_hints)


def _seconds(value: Any, kind: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        raise InputError(
            f"the {kind} timeout must be a number of seconds above 0, got {value!r:.40}"
        )
    return float(value)


def _is_us(server: ServerConfig, config: Config) -> bool:
    """A client's own config may list this gateway, which would then start itself without end."""
    if isinstance(config, Mapping) or not isinstance(server, StdioServer):
        return False
    paths = (os.path.expanduser(each.removeprefix("--config=")) for each in server.args)
    real = {os.path.realpath(os.path.join(server.cwd or "", p)) for p in paths}
    return "gateway" in server.args and os.path.realpath(os.path.expanduser(config)) in real
