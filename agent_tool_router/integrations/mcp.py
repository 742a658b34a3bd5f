"""Take tools from MCP client sessions."""

# ruff: noqa: E402

import asyncio
import copy
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from agent_tool_router.errors import InputError, ToolError, import_extra
from agent_tool_router.router import Router
from agent_tool_router.tools import Tool, read_tool
from agent_tool_router.tools.names import server_prefixes, tool_names

import_extra("mcp", "mcp")

from mcp import ClientSession, types
from pydantic import ValidationError

from agent_tool_router.mcp.listing import SkipMalformedTools, list_all_tools, warn_once


async def list_tools(session: Any) -> list[types.Tool]:
    """The tools that a server now has for a model: all pages, each name once, in its order.

    `session` is a connected `mcp.ClientSession`, `mcp.Client` or `fastmcp.Client`.
    """
    return await list_all_tools(functools.partial(_page, _session_of(session)))


async def router_from_sessions(sessions: Any, *, router: Router | None = None) -> Router:
    """A router over the tools of one session, or of a mapping `{server: session}`.

    With a mapping, tools are named `server__tool`, in a form that every LLM provider accepts. Each
    one's `metadata` has `mcp_server` and `mcp_tool`: the key and the name with which to call it.
    With `router`, the result keeps what that one learned: pass a fitted router, or the last result
    when a server has changed its tools.
    """
    if isinstance(sessions, Mapping):
        prefixes = server_prefixes(list(map(_checked_server, sessions)))
        named = (_named_tools(server, prefixes[server], sessions[server]) for server in sessions)
        tools = [tool for listing in await asyncio.gather(*named) for tool in listing]
    else:
        tools = await _readable_tools(sessions)
    return await asyncio.to_thread(router.for_tools if router else Router.from_tools, tools)


async def _page(session: ClientSession, params: Any) -> types.ListToolsResult:
    try:
        return await session.list_tools(params=params)
    except ValidationError:
        # The SDK accepts middleware only for a new session, and this one is the caller's.
        lenient, server = copy.copy(session), getattr(session.server_info, "name", "")
        lenient._layers = [*session._layers, (SkipMalformedTools(server), session)]
        return await lenient.list_tools(params=params)


async def _readable_tools(session: Any) -> list[Tool]:
    tools = []
    for listed in await list_tools(session):
        try:
            tools.append(read_tool(listed))
        except ToolError as error:
            warn_once(f"tool {listed.name!r:.200} is left out: {error}")
    return tools


def _checked_server(server: Any) -> str:
    if not isinstance(server, str) or not server.strip():
        raise InputError(f"a server's name must be text that is not blank, got {server!r:.40}")
    return server


async def _named_tools(server: str, prefix: str, session: Any) -> list[Tool]:
    tools = await _readable_tools(session)
    names = tool_names(prefix, [tool.name for tool in tools])
    return [
        dataclasses.replace(
            tool,
            name=names[tool.name],
            server=prefix,
            metadata={**tool.metadata, "mcp_server": server, "mcp_tool": tool.name},
        )
        for tool in tools
    ]


def _session_of(client: Any) -> ClientSession:
    # Going past a client to its session also skips its response cache, which may be stale.
    session = getattr(client, "session", client)
    if not hasattr(session, "list_tools"):
        raise InputError(
            "expected an MCP client session or a mapping {server: session}, "
            f"got {type(client).__name__}"
        )
    return session  # type: ignore[no-any-return]
