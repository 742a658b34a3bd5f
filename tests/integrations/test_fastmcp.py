import asyncio

import pytest
from fastmcp import Client, FastMCP

from agent_tool_router import InputError
from agent_tool_router.integrations.fastmcp import ToolRouterTransform
from tests.support.agent_runs import COMMIT, WEATHER, function, functions


def with_client(ran, steps, **options):
    server = FastMCP("everything", tools=functions(ran))
    server.add_transform(ToolRouterTransform(**options))

    async def run():
        async with Client(server) as client:
            await steps(client, server)

    asyncio.run(run())


async def found(client, query, search="search_tools"):
    return [tool["name"] for tool in (await client.call_tool(search, {"query": query})).data or ()]


async def listed(client):
    return [tool.name for tool in await client.list_tools()]


def test_a_client_searches_and_calls_and_the_listing_stays_the_same(ran):
    async def steps(client, _):
        assert await listed(client) == ["search_tools", "call_tool"]
        best = (await client.call_tool("search_tools", {"query": WEATHER})).data[0]
        assert best["name"] == "get_weather"
        assert best["inputSchema"]["type"] == "object"
        result = await client.call_tool("call_tool", {"name": best["name"]})
        assert result.content[0].text == "get_weather worked"
        assert await listed(client) == ["search_tools", "call_tool"]

    with_client(ran, steps)
    assert ran == ["get_weather"]


def test_the_search_follows_the_servers_tools(ran):
    async def steps(client, server):
        assert (await found(client, COMMIT))[0] == "git_commit"
        server.disable(names={"git_commit"})
        assert "git_commit" not in await found(client, COMMIT)
        server.add_tool(function("water_plants", "Water the plants in the garden", ran))
        assert (await found(client, "water my garden"))[0] == "water_plants"

    with_client(ran, steps)


def test_fastmcps_options_hold(ran):
    async def steps(client, _):
        assert await listed(client) == ["get_weather", "look", "call_tool"]
        names = await found(client, WEATHER, "look")
        assert len(names) == 2
        assert "get_weather" not in names
        assert await found(client, " ", "look") == []

    with_client(ran, steps, max_results=2, always_visible=["get_weather"], search_tool_name="look")


def test_a_bad_limit_is_refused_at_once():
    with pytest.raises(InputError, match="max_results"):
        ToolRouterTransform(max_results=0)
