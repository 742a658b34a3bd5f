"""Present a `Gateway` as one MCP server."""

import contextlib
import json
from collections.abc import AsyncIterator
from importlib.metadata import PackageNotFoundError, version
from typing import Any
from weakref import WeakKeyDictionary

import anyio
from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.models import InitializationOptions
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from agent_tool_router.errors import InputError, RouterError
from agent_tool_router.gateway import interface
from agent_tool_router.gateway.catalog import CatalogEntry
from agent_tool_router.gateway.gateway import Gateway
from agent_tool_router.gateway.session import AgentSession
from agent_tool_router.selector.search_tool import NO_FIT

Context = ServerRequestContext[Any]
SESSION_HEADER = "mcp-session-id"
_SHOWN_FIELDS = {"description", "input_schema", "output_schema", "annotations"}
_NOTIFY_SECONDS = 5


class GatewayServer(Server[None]):
    """The gateway runs for as long as this server does."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self._fixed = interface.fixed_tools(gateway.catalog.prefixes)
        self._bus = InMemorySubscriptionBus()
        super().__init__(
            "agent-tool-router",
            version=_version(),
            instructions=interface.INSTRUCTIONS,
            lifespan=lambda _: self._running(),
            get_tool_input_schema=self._input_schema,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._bus),
        )
        self.add_request_handler("server/discover", types.RequestParams, self._discover)
        # Keyed weakly, so that a session is dropped with its conversation.
        self._listers: WeakKeyDictionary[AgentSession, ServerSession] = WeakKeyDictionary()

    def create_initialization_options(
        self, notification_options: NotificationOptions | None = None, *args: Any, **kwargs: Any
    ) -> InitializationOptions:
        options = notification_options or NotificationOptions(tools_changed=True)
        return super().create_initialization_options(options, *args, **kwargs)

    @contextlib.asynccontextmanager
    async def _running(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:

            def announce() -> None:
                tasks.start_soon(self._bus.publish, ToolsListChanged())
                for session in self._listers.values():
                    tasks.start_soon(_announce_to, session)

            self.gateway.on_pins_changed = announce
            async with self.gateway.running():
                yield

    async def _discover(self, context: Context, _: types.RequestParams) -> types.DiscoverResult:
        # Over HTTP, revision 2026-07-28 has no sessions and so no call history. Advertise only the
        # revisions that have sessions. A client that skips discovery is still served.
        over_http = context.request is not None
        versions = HANDSHAKE_PROTOCOL_VERSIONS if over_http else MODERN_PROTOCOL_VERSIONS
        return types.DiscoverResult(
            supported_versions=list(versions),
            capabilities=self.get_capabilities(protocol_version=context.protocol_version),
            instructions=self.instructions,
        )

    def _input_schema(self, name: str) -> dict[str, Any] | None:
        entry = self.gateway.catalog.entries.get(name)
        return entry.tool.input_schema if entry and entry.pinned else None

    def _agent_session(self, context: Context) -> AgentSession:
        if context.request is None:
            return self.gateway.agent_session("the only connection")
        # The SDK has checked the header only in the revisions that have sessions.
        session = None if _modern(context) else context.request.headers.get(SESSION_HEADER)
        return self.gateway.agent_session(session)

    async def _list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        pinned = [_listed(entry, _modern(context)) for entry in await self.gateway.pinned()]
        if not _modern(context):
            self._listers[self._agent_session(context)] = context.session
        return types.ListToolsResult(tools=self._fixed + pinned)

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        agent_session, given = self._agent_session(context), params.arguments or {}
        try:
            if params.name == interface.SEARCH:
                return await self._search(agent_session, *interface.read_search(given))
            entry, arguments = await self._target(params.name, given)
            report = context.session.report_progress
            result = await self.gateway.call(agent_session, entry, arguments, report)
        except RouterError as error:
            # Returned as a tool result, so that the model sees the error and can correct its call.
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        return _passed_on(result, _modern(context))

    async def _target(
        self, called: str, given: dict[str, Any]
    ) -> tuple[CatalogEntry, dict[str, Any]]:
        direct = called not in (interface.CALL, interface.CALL_READ_ONLY)
        name, arguments = (called, given) if direct else interface.read_call(given)
        entry = await self.gateway.find(name)
        if direct and not entry.pinned:
            raise InputError(f"{name} is not listed: run it with {interface.CALL}.")
        if called == interface.CALL_READ_ONLY and not entry.read_only:
            raise InputError(f"{name} is not marked read-only: run it with {interface.CALL}.")
        return entry, arguments

    async def _search(
        self, agent_session: AgentSession, query: str, limit: int
    ) -> types.CallToolResult:
        entries, fits = await self.gateway.search(agent_session, query, limit)
        found: dict[str, Any] = {"tools": list(map(_shown, entries))}
        if not fits:
            found["note"] = NO_FIT
        if problems := self.gateway.problems():
            found["unavailable_servers"] = problems
        text = json.dumps(found, ensure_ascii=False, separators=(",", ":"))
        return types.CallToolResult(
            content=[types.TextContent(text=text)], structured_content=found
        )


def _version() -> str:
    with contextlib.suppress(PackageNotFoundError):  # Run from a checkout.
        return version("agent-tool-router")
    return "0"


def _modern(context: Context) -> bool:
    return context.protocol_version in MODERN_PROTOCOL_VERSIONS


async def _announce_to(session: ServerSession) -> None:
    with (
        anyio.move_on_after(_NOTIFY_SECONDS),
        contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError),
    ):
        await session.send_tool_list_changed()


def _shown(entry: CatalogEntry) -> dict[str, Any]:
    fields = entry.tool.model_dump(
        mode="json", by_alias=True, exclude_none=True, include=_SHOWN_FIELDS
    )
    return {"name": entry.name, **fields} | (
        {"unavailable": True} if entry.upstream.problem else {}
    )


def _listed(entry: CatalogEntry, modern: bool) -> types.Tool:
    # Tasks, and the resources that `_meta` points to, are not passed through.
    changes: dict[str, Any] = {"name": entry.name, "execution": None, "meta": None}
    if not modern and (entry.tool.output_schema or {}).get("type") != "object":
        changes["output_schema"] = None
    return entry.tool.model_copy(update=changes)


def _passed_on(result: types.CallToolResult, modern: bool) -> types.CallToolResult:
    """Adapt an upstream result to the client's protocol revision, keeping all its content."""
    if result.meta:
        result.meta.pop(types.SERVER_INFO_META_KEY, None)
        result.meta = result.meta or None
    if not modern and not isinstance(result.structured_content, dict | None):
        result.structured_content = {"result": result.structured_content}
    return result
