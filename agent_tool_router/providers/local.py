"""The default decider: the user's own MCP servers, ranked here."""

import asyncio
import dataclasses
import logging
import math
import threading
import time
import uuid
from collections.abc import Sequence

from agent_tool_router.common.arguments import check_seconds
from agent_tool_router.errors import InputError, ToolError
from agent_tool_router.mcp.config import Config, ServerConfig, SkippedServer, read_usable
from agent_tool_router.mcp.mentions import Mentions
from agent_tool_router.mcp.outcomes import OutcomeRecord
from agent_tool_router.mcp.substitution import is_off, may_move, meant_instead
from agent_tool_router.providers.connector import Connector, Credentials
from agent_tool_router.providers.decisions import Attempt, Handoff, NoProviderError, ProviderError
from agent_tool_router.providers.twins import Twins
from agent_tool_router.router import Router
from agent_tool_router.tools import SERVER_SEPARATOR, Tool, read_tool

HEALTHY = 0.8
_NO_TOOL = "no provider has a tool for this task"
_log = logging.getLogger(__name__)


class LocalDecider:
    """Picks the best tool for a task, or its twin at another provider while that one is failing.

    `config` is an `mcpServers` file or mapping. Tools are listed on first use, and again after
    `refresh` seconds. `router` is one of your own, whose learning is kept.
    """

    def __init__(
        self,
        config: Config,
        *,
        credentials: Credentials | None = None,
        router: Router | None = None,
        record: OutcomeRecord | None = None,
        timeout: float = 20.0,
        refresh: float = 300.0,
    ) -> None:
        self._entries = {entry.name: entry for entry in read_usable(config, with_off=True)}
        self._servers = {n: e for n, e in self._entries.items() if not isinstance(e, SkippedServer)}
        for name, value, kind in (("router", router, Router), ("record", record, OutcomeRecord)):
            if value is not None and not isinstance(value, kind):
                raise InputError(f"{name} must be a {kind.__name__}, got {type(value).__name__}")
        self.credentials = credentials
        self._connector = Connector(credentials, timeout)
        self._refresh = check_seconds(refresh, "refresh")
        self.record = record or OutcomeRecord.shared()
        self._router = router
        self._twins: Twins | None = None
        self._indexed: list[Tool] = []
        self._indexing = threading.Lock()
        self._tools: dict[str, list[Tool]] = {}
        self._listed_at: dict[str, float] = {}
        self._unlisted: dict[str, ProviderError] = {}
        self._listing: dict[str, asyncio.Task[None]] = {}

    async def decide(self, task: str, attempts: Sequence[Attempt] = ()) -> Handoff:
        tried = {attempt.provider_id for attempt in attempts}
        now, healths = time.monotonic(), self.record.healths()
        due = [
            name
            for name in self._servers
            if name not in tried and now - self._listed_at.get(name, -math.inf) > self._refresh
        ]
        # An unhealthy provider whose listing failed is asked again only if no other fits.
        resting = [n for n in due if n in self._unlisted and healths.get(n, 1.0) < HEALTHY]
        await self._list([name for name in due if name not in resting])
        tool = await asyncio.to_thread(self._choose, task, tried)
        if isinstance(tool, str) and resting:
            await self._list(resting)
            tool = await asyncio.to_thread(self._choose, task, tried)
        if isinstance(tool, str):
            skipped = [
                e for e in self._entries.values() if isinstance(e, SkippedServer) and e.problem
            ]
            causes = [*self._unlisted.values(), *(f"{e.name}: {e.problem}" for e in skipped)]
            unlisted = "".join(f". Not listed: {cause}" for cause in causes)
            raise NoProviderError(tool + unlisted)
        server = self._servers[str(tool.server)]
        return Handoff(
            server.name,
            tool.bare_name,
            input_schema=tool.parameters,
            decision_reference=uuid.uuid4().hex,
            correlation_token=uuid.uuid4().hex,
            server=server,
        )

    async def report(self, attempts: Sequence[Attempt]) -> None:
        await asyncio.to_thread(self.record.record, attempts[-1].provider_id, attempts[-1].failure)

    def _choose(self, task: str, tried: set[str]) -> Tool | str:
        """The tool to try, or why there is none."""
        unlisted = (name for name in self._entries if name not in self._tools)
        absent = [name for name in unlisted if not is_off(self._entries[name])]
        found, mentions = self._index().find(task, absent), Mentions(task)
        if not found:
            return _NO_TOOL
        if other := meant_instead(mentions, found[0], self._entries, self._tools):
            return (
                f"{found[0].name} is not called, since the task may be meant for {other}: "
                "name its server in the task, or declare the two interchangeable"
            )
        first, server = found[0], self._servers[str(found[0].server)]
        others = [t for t in found[1:] if may_move(mentions, first, server, t, str(t.server))]
        twins = [tool for tool in (first, *others) if tool.server not in tried]
        healths = self.record.healths()
        # All healthy providers count alike, and `max` keeps the first: the one that fits best.
        return max(
            twins, key=lambda t: min(healths.get(str(t.server), 1.0), HEALTHY), default=_NO_TOOL
        )

    def _index(self) -> Twins:
        with self._indexing:
            tools = [tool for name in self._servers for tool in self._tools.get(name, ())]
            if self._twins is None or tools != self._indexed:
                self._router = (self._router or Router.from_tools([])).for_tools(tools)
                self._twins, self._indexed = Twins(self._router, list(self._servers)), tools
            return self._twins

    async def _list(self, names: list[str]) -> None:
        """Decisions that are under way at once share each listing."""
        loop, waiting = asyncio.get_running_loop(), []
        for name in names:
            listing = self._listing.get(name)
            if listing is None or listing.done() or listing.get_loop() is not loop:
                listing = self._listing[name] = loop.create_task(
                    self._list_one(self._servers[name])
                )
            waiting.append(asyncio.shield(listing))
        await asyncio.gather(*waiting)

    async def _list_one(self, server: ServerConfig) -> None:
        try:
            async with self._connector.to_server(server) as session:
                listed = await session.list_tools()
        except ProviderError as error:
            _log.warning("the tools of %s cannot be listed: %s", server.name, error.failure)
            self._unlisted[server.name] = error
            await asyncio.to_thread(self.record.record, server.name, error.failure)
            return
        tools = []
        for name, entry in listed.items():
            try:
                full_name = server.name + SERVER_SEPARATOR + name
                tools.append(
                    dataclasses.replace(read_tool(entry), name=full_name, server=server.name)
                )
            except ToolError as error:
                _log.warning("a tool of %s is left out: %s", server.name, error)
        self._tools[server.name], self._listed_at[server.name] = tools, time.monotonic()
        self._unlisted.pop(server.name, None)
