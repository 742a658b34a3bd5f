import json

import anyio
import pytest
from mcp import Client, MCPError

from tests.support.mcp_gateway import (
    LARGE_IMAGE,
    call,
    connect,
    error_of,
    found,
    listed,
    search,
    until,
)

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module", params=["legacy", "auto"])
async def client(request, shop):
    servers = {"shop": {"url": shop.url, "disabledTools": ["send_invoice"]}}
    options = {"pin": ["list_primes", "shop__delete_customer"], "deny": ["*delete*"]}
    async with connect(servers, request.param, **options) as client:
        yield client


async def test_lists_three_tools_and_the_pinned(client):
    tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert list(tools) == ["search_tools", "call_read_only_tool", "call_tool", "shop__list_primes"]
    assert tools["call_tool"].destructive_hint and not tools["call_tool"].read_only_hint
    assert tools["search_tools"].read_only_hint and tools["call_read_only_tool"].read_only_hint


async def test_the_list_does_not_change_with_use(client):
    before = await listed(client)
    await search(client, "weather forecast")
    await call(client, "shop__take_photo")
    assert await listed(client) == before


async def test_search_gives_schemas_and_annotations(client):
    query = {"query": "what is the weather forecast for Oslo?", "limit": 1}
    result = await client.call_tool("search_tools", query)
    assert json.loads(result.content[0].text) == result.structured_content
    assert result.structured_content["tools"] == [
        {
            "name": "shop__get_forecast",
            "description": "Get the weather forecast for a city.",
            "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
            "annotations": {"readOnlyHint": True},
        }
    ]


@pytest.mark.parametrize("tool", ["take_photo", "fail"])
async def test_a_result_is_what_the_server_gave(client, shop, tool):
    arguments = {"text": "naïve\n☂", "nothing": None, "deep": [{"n": 1.5}]}
    through = await call(client, f"shop__{tool}", **arguments)
    assert shop.calls[-1] == (tool, arguments)
    assert through.structured_content == arguments
    assert through.is_error == (tool == "fail")
    assert through.meta["shop/till"] == 4
    if tool == "take_photo":
        assert [part.type for part in through.content] == ["text", "image", "resource_link"]
        assert through.content[1].data == LARGE_IMAGE
    else:
        async with Client(shop.url) as direct:
            assert through.content == (await direct.call_tool(tool)).content


async def test_a_protocol_error_keeps_its_code_and_data(client):
    with pytest.raises(MCPError, match="the till is closed") as caught:
        await call(client, "shop__reject")
    assert (caught.value.code, caught.value.data) == (-32050, {"opens": 9})


async def test_progress(client):
    seen = []

    async def note(*progress):
        seen.append(progress)

    given = {"name": "shop__count_stock", "arguments": {"shelves": 3}}
    await client.call_tool("call_tool", given, progress_callback=note)
    assert seen == [(1, 3, "shelf 1"), (2, 3, "shelf 2"), (3, 3, "shelf 3")]


async def test_cancellation_reaches_the_server(client, shop):
    cancelled, calls = shop.cancelled, len(shop.calls)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(call, client, "shop__hold")
        await until(lambda: len(shop.calls) > calls)
        tasks.cancel_scope.cancel()
    await until(lambda: shop.cancelled > cancelled)
    assert not (await call(client, "shop__get_forecast")).is_error


async def test_a_pinned_tool_is_called_directly_in_the_clients_revision(client):
    result = await client.call_tool("shop__list_primes")
    wanted = [2, 3, 5] if client.mode == "auto" else {"result": [2, 3, 5]}
    assert result.structured_content == wanted


async def test_a_name_is_made_valid_and_maps_back(client, shop):
    name = (await found(client, "compress my files into a zip archive"))[0]
    assert name == "shop__files_compress_all"
    await call(client, name)
    assert shop.calls[-1][0] == "files.compress/all"


async def test_the_read_only_tool_runs_read_only_tools(client):
    result = await client.call_tool("call_read_only_tool", {"name": "shop__get_forecast"})
    assert result.content[0].text == "get_forecast"


async def test_arguments_written_as_json_text(client):
    given = {"name": "shop__get_forecast", "arguments": '{"text": "Oslo"}'}
    assert (await client.call_tool("call_tool", given)).structured_content == {"text": "Oslo"}


@pytest.mark.parametrize(
    "wrong", ["get_forecast", "shop__get_forcast", "weather__get_forecast", "Shop__GetForecast"]
)
async def test_a_wrong_name_gets_the_nearest(client, wrong):
    assert "The nearest names: shop__get_forecast" in error_of(await call(client, wrong))


@pytest.mark.parametrize("name", ["shop__delete_customer", "shop__send_invoice"])
async def test_a_denied_tool_is_neither_found_nor_called(client, shop, name):
    calls = len(shop.calls)
    assert name not in await found(client, name, limit=25)
    for result in (await call(client, name), await client.call_tool(name)):
        problem, _, nearest = error_of(result).partition("nearest")
        assert "no tool named" in problem and name not in nearest
    assert len(shop.calls) == calls


@pytest.mark.parametrize(
    ("tool", "given", "problem"),
    [
        ("call_read_only_tool", {"name": "shop__take_photo"}, "not marked read-only"),
        ("shop__take_photo", {}, "not listed: run it with call_tool"),
        ("call_tool", {}, "name must be text"),
        ("call_tool", {"name": ""}, "no tool named ''"),
        ("call_tool", {"name": "call_tool"}, "no tool named 'call_tool'"),
        ("call_tool", {"name": "shop__fail", "text": "a"}, "put text inside 'arguments'"),
        ("call_tool", {"name": "shop__fail", "arguments": [1]}, "must be a JSON object"),
        ("call_tool", {"name": "shop__fail", "arguments": "{"}, "must be a JSON object"),
        ("call_tool", {"name": "shop__fail", "arguments": '{"a": NaN}'}, "must be a JSON"),
        ("call_tool", {"name": "shop__fail", "arguments": r'{"a": "\ud83d"}'}, "must be a JSON"),
        ("search_tools", {"query": " "}, "query is blank"),
        ("search_tools", {"query": "a" * 100_001}, "the limit is 100,000"),
        ("search_tools", {"query": "a", "limit": 0}, "limit must be"),
    ],
)
async def test_a_refusal_says_why_and_calls_nothing(client, shop, tool, given, problem):
    calls = len(shop.calls)
    assert problem in error_of(await client.call_tool(tool, given))
    assert len(shop.calls) == calls
