"""Task, decision, checked handoff, one loaded tool, the call, the report; then again if need be."""

import asyncio
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx2
from mcp import types

from agent_tool_router.common.arguments import check_function, check_seconds
from agent_tool_router.common.event_loop import run_callback
from agent_tool_router.errors import InputError
from agent_tool_router.mcp.config import Config
from agent_tool_router.providers.addresses import Resolver
from agent_tool_router.providers.connector import Connector, Credentials
from agent_tool_router.providers.decisions import (
    AgentError,
    Attempt,
    Decider,
    DeciderUnreachableError,
    ExecutionError,
    FailoverError,
    Handoff,
    ProviderError,
    check_unexpired,
)
from agent_tool_router.providers.failover import Failover, check_repeat
from agent_tool_router.providers.loaded import LoadedTool
from agent_tool_router.providers.local import LocalDecider

Agent = Callable[[str, LoadedTool], Any]


@dataclass(frozen=True, slots=True)
class Result:
    """`provider_id` is None if the agent called no tool, or the fallback ran."""

    value: Any
    attempts: tuple[Attempt, ...] = ()
    provider_id: str | None = None
    fell_back: bool = False


@dataclass(slots=True)
class _Run:
    task: str
    attempts: list[Attempt] = field(default_factory=list)
    tool_results: list[types.CallToolResult] = field(default_factory=list)
    last_failure: ProviderError | None = None


class Executor:
    """Does tasks with the tool that a decider picks, and fails over when that is safe.

    `decider` may also be an `mcpServers` file or mapping, for a `LocalDecider` over it.
    `fallback(task)` runs only if the decider is unreachable. `timeout` bounds each step at a
    provider. `resolver` and `transport` replace DNS and the network for untrusted endpoints.
    """

    def __init__(
        self,
        decider: Decider | Config,
        *,
        credentials: Credentials | None = None,
        fallback: Callable[[str], Any] | None = None,
        max_attempts: int = 3,
        timeout: float = 30.0,
        decision_timeout: float = 60.0,
        agent_timeout: float = 300.0,
        report_timeout: float = 5.0,
        resolver: Resolver | None = None,
        transport: Callable[[], httpx2.AsyncBaseTransport] | None = None,
    ) -> None:
        if isinstance(decider, str | os.PathLike | Mapping):
            # A decision may wait for two rounds of listing.
            listing = check_seconds(decision_timeout, "decision_timeout") / 3
            listing = min(listing, check_seconds(timeout, "timeout"))
            decider = LocalDecider(decider, credentials=credentials, timeout=listing)
        if isinstance(decider, LocalDecider):
            if credentials not in (None, decider.credentials):
                raise InputError(
                    "give credentials to the LocalDecider: it needs them to list tools"
                )
            credentials = decider.credentials
        if fallback is not None:
            check_function(fallback, "fallback")
        self.decider = decider
        self._failover = Failover(decider, max_attempts, decision_timeout, report_timeout)
        self._connector = Connector(credentials, timeout, resolver, transport)
        self._fallback = fallback
        self._agent_timeout = check_seconds(agent_timeout, "agent_timeout")

    async def call(self, task: str, arguments: Agent) -> Result:
        """Call the chosen tool once. `arguments(task, tool)` is asked anew for each tool tried."""
        check_function(arguments, "arguments")

        async def call_once(task: str, tool: LoadedTool) -> types.CallToolResult:
            return await tool(await run_callback(arguments, task, tool))

        return await self.run(task, call_once)

    async def run(self, task: str, agent: Agent) -> Result:
        """Await `agent(task, tool)`, afresh for each tool tried. It may make many calls."""
        check_function(agent, "agent")
        run = _Run(task)
        try:
            return await self._until_done(run, agent)
        except ExecutionError as error:
            error.attempts, error.tool_results = tuple(run.attempts), tuple(run.tool_results)
            if isinstance(error, FailoverError):
                error.__cause__ = run.last_failure
            raise

    async def _until_done(self, run: _Run, agent: Agent) -> Result:
        while True:
            try:
                handoff = await self._failover.next_handoff(run.task, run.attempts)
            except DeciderUnreachableError:
                # The fallback could repeat a write, so it runs only if no call took effect.
                if self._fallback is None or any(each.effect != "none" for each in run.attempts):
                    raise
                value = await self._own_code(self._fallback, run.task)
                return Result(value, tuple(run.attempts), fell_back=True)
            try:
                return await self._attempt(run, handoff, agent)
            except ProviderError as error:
                run.last_failure = error

    async def _attempt(self, run: _Run, handoff: Handoff, agent: Agent) -> Result:
        tool = value = None
        error: ExecutionError | None = None
        try:
            async with self._connector.to_handoff(handoff) as session:
                listed = (await session.list_tools(handoff.tool_name)).get(handoff.tool_name)
                if listed is None:
                    raise ProviderError(f"{handoff.provider_id}: it has no {handoff.tool_name!r}")
                check_unexpired(handoff.expires_at_ms)
                tool = LoadedTool(handoff, session, listed)
                check_repeat(run.attempts, tool.call_effect)
                try:
                    value = await self._own_code(agent, run.task, tool)
                except AgentError as raised:
                    error = raised
                await tool.finish()
        except ExecutionError as raised:
            error = raised
        # The tool's error takes precedence, even if the agent wrapped or swallowed it.
        error = (tool and tool.error) or error
        results = tool.results if tool else []
        run.tool_results += results
        failure = error.failure if isinstance(error, ProviderError) else None
        attempt = handoff.attempt(failure, tool.effect if tool else "none")
        if failure or results:
            run.attempts.append(await self._failover.report(run.attempts, attempt))
        elif error is not None and attempt.effect != "none":
            error.add_note(
                f"A call to {handoff.tool_name} was cut short, and may have taken effect."
            )
        if error is not None:
            raise error
        return Result(value, tuple(run.attempts), handoff.provider_id if results else None)

    async def _own_code(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            async with asyncio.timeout(self._agent_timeout):
                return await run_callback(function, *arguments)
        except Exception as error:
            raise AgentError(f"the agent failed: {error!r:.300}") from error
