import asyncio
import re

import fastmcp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters, types
from mcp.server.lowlevel import Server

from agent_tool_router import InputError, ToolError
from agent_tool_router.integrations.mcp import list_tools, router_from_sessions
from tests.support.agent_runs import NAMES, NO_PARAMETERS, TOOLS, WEATHER, functions
from tests.support.mcp_gateway import Child


def server_of(page_at):
    """`page_at` gives a cursor's (name, description) pairs and the next cursor."""

    async def on_list_tools(_, params):
        pairs, cursor = page_at(params and params.cursor)
        tools = [types.Tool(name=n, description=d, input_schema=NO_PARAMETERS) for n, d in pairs]
        return types.ListToolsResult(tools=tools, next_cursor=cursor)

    return Server("test", on_list_tools=on_list_tools)


def paged(pairs, size):
    def page_at(cursor):
        end = int(cursor or 0) + size
        return pairs[end - size : end], str(end) if end < len(pairs) else None

    return server_of(page_at)


def names_at(server):
    async def run():
        async with Client(server) as client:
            return [tool.name for tool in await list_tools(client.session)]

    return asyncio.run(run())


@given(st.lists(st.sampled_from(TOOLS), max_size=12), st.integers(1, 5))
def test_each_tool_of_every_page_comes_once_in_order(pairs, size):
    assert names_at(paged(pairs, size)) == list(dict(pairs))


@pytest.mark.parametrize("last_cursor", ["a", ""])
def test_a_repeated_cursor_ends_the_listing(last_cursor):
    pages = {None: (TOOLS[:2], "a"), "a": (TOOLS[2:4], ""), "": (TOOLS[3:5], last_cursor)}
    assert names_at(server_of(pages.get)) == NAMES[:5]


def test_a_listing_without_end_is_refused(monkeypatch):
    monkeypatch.setattr("agent_tool_router.mcp.listing.MAX_PAGES", 5)

    async def run():
        async with Client(server_of(lambda cursor: (TOOLS[:1], f"{cursor}+"))) as client:
            with pytest.raises(ToolError, match="not ended after 5 pages"):
                await list_tools(client)

    asyncio.run(run())


@pytest.mark.parametrize(
    "connect",
    [
        lambda: Client(paged(TOOLS, 7)),
        lambda: Client(paged(TOOLS, 7), mode="legacy"),
        lambda: fastmcp.Client(fastmcp.FastMCP(tools=functions([]), list_page_size=7)),
    ],
    ids=["mcp", "mcp-legacy", "fastmcp"],
)
def test_a_router_from_one_client(connect):
    async def run():
        async with connect() as client:
            return await router_from_sessions(client)

    router = asyncio.run(run())
    assert sorted(tool.name for tool in router.tools) == sorted(NAMES)
    assert router.route(WEATHER, k=1) == ["get_weather"]


def test_names_from_several_servers_are_distinct_and_valid_and_map_back():
    own = ["create_issue", "git__log", "log", "files.read", "files_read", "a" * 70, "a" * 71]
    servers = ["git", "jira", "team wiki", "team.wiki", "s" * 70]

    async def run():
        async with Client(paged([(name, "A tool") for name in own], 2)) as client:
            return await router_from_sessions(dict.fromkeys(servers, client))

    tools = asyncio.run(run()).tools
    where = {t.name: (t.metadata["mcp_server"], t.metadata["mcp_tool"]) for t in tools}
    assert list(where.values()) == [(server, name) for server in servers for name in own]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in where)
    assert where["jira__create_issue"] == ("jira", "create_issue")
    assert where["git__git__log"] == ("git", "git__log")


def test_a_router_is_brought_up_to_date():
    listed = TOOLS[:3]

    async def run():
        async with Client(paged(listed, 2)) as client:
            before = await router_from_sessions(client)
            listed[1:] = [("search_inbox", "Look through the mail"), TOOLS[-1]]
            return before, await router_from_sessions(client, router=before)

    before, after = asyncio.run(run())
    assert [tool.name for tool in before.tools] == NAMES[:3]
    assert {tool.name: tool.description for tool in after.tools} == dict(listed)


@pytest.mark.parametrize(
    ("sessions", "message"),
    [("a-url", "got str"), ([], "got list"), ({"a": None}, "got NoneType"), ({" ": 1}, "blank")],
)
def test_what_is_not_a_session_is_refused(sessions, message):
    with pytest.raises(InputError, match=message):
        asyncio.run(router_from_sessions(sessions))


def test_a_malformed_or_app_only_tool_is_left_out(tmp_path):
    async def names():
        command = StdioServerParameters(**Child(tmp_path, "odd", "flawed", "whole").config)
        async with Client(command, mode="legacy") as client:
            return {tool.name for tool in (await router_from_sessions(client)).tools}

    found = asyncio.run(names())
    assert {"echo", "grow", "for_both"} <= found
    assert not found & {"no_schema", "app_only"}
