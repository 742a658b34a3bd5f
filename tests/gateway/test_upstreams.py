import itertools
import sys
from urllib.parse import urlsplit

import anyio
import pytest
from mcp import types
from mcp.server import MCPServer

from agent_tool_router.common.limits import MAX_SCHEMA_DEPTH
from agent_tool_router.gateway import gateway, upstream
from agent_tool_router.mcp import connection
from agent_tool_router.mcp.outcomes import OutcomeRecord
from benchmarks.fleet import Fault, serving
from tests.support.mcp_gateway import (
    Child,
    Shop,
    call,
    connect,
    error_of,
    found,
    hosted,
    listed,
    search,
    until,
)

pytestmark = pytest.mark.anyio
WEATHER = "what is the weather forecast for Oslo?"


@pytest.fixture(autouse=True)
def quick_restarts(monkeypatch):
    monkeypatch.setattr(upstream, "FIRST_DELAY", 0.05)
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0.05)


async def works(client, name):
    return not (await call(client, name)).is_error


async def test_the_handshake_and_other_servers_do_not_wait_for_a_slow_one(tmp_path, monkeypatch):
    monkeypatch.setattr(gateway, "START_UP_SECONDS", 0)
    slow, quick = Child(tmp_path, "slow", "gated"), Child(tmp_path, "quick")
    async with connect({"slow": slow.config, "quick": quick.config}) as client:
        assert len(await listed(client)) == 3
        assert await works(client, "quick__echo")
        problems = (await search(client, "echo"))["unavailable_servers"]
        assert problems == {"slow": "is still starting"}
        slow.open_gate()
        assert await works(client, "slow__echo")
        assert "unavailable_servers" not in await search(client, "echo")


async def test_broken_servers_are_named_and_retried(tmp_path, shop):
    broken = Child(tmp_path, "broken", "broken")
    servers = {
        "broken": broken.config,
        "missing": {"command": "no-such-program"},
        "homeless": {"command": sys.executable, "cwd": str(tmp_path / "gone")},
        "shop": {"url": shop.url},
    }
    async with connect(servers) as client:
        result = await search(client, WEATHER)
        assert result["tools"][0]["name"] == "shop__get_forecast"
        problems = result["unavailable_servers"]
        assert problems.keys() == {"broken", "missing", "homeless"}
        assert "'command' is not found" in problems["missing"] and "'cwd'" in problems["homeless"]
        assert "Server 'broken' stopped" in error_of(await call(client, "broken__echo"))
        await until(lambda: len(broken.events("start")) >= 2)


async def test_restarts_come_ever_more_slowly(monkeypatch):
    starts, spawn = [], connection.spawn

    def timed(config):
        starts.append(anyio.current_time())
        return spawn(config)

    monkeypatch.setattr(connection, "spawn", timed)
    async with connect({"missing": {"command": "no-such-program"}}):
        await until(lambda: len(starts) >= 4)
    for number, (before, after) in enumerate(itertools.pairwise(starts)):
        assert after - before >= 0.049 * 2**number


async def test_a_schema_past_the_routers_limit_does_not_fail_searches(shop, monkeypatch):
    schema = {"type": "object"}
    for _ in range(MAX_SCHEMA_DEPTH + 1):
        schema = {"type": "object", "not": schema}
    deep = types.Tool(name="dig_well", description="Dig a deep well.", input_schema=schema)
    monkeypatch.setattr(shop, "tools", [*shop.tools, deep])
    async with connect({"shop": {"url": shop.url}}) as client:
        assert (await found(client, WEATHER))[0] == "shop__get_forecast"
        assert (await search(client, "dig a well"))["tools"][0]["inputSchema"] == schema


async def test_a_server_that_never_starts_is_given_up_and_ended(tmp_path):
    mute = Child(tmp_path, "mute", "gated")
    async with connect({"mute": mute.config}, start_timeout=0.2) as client:
        result = await search(client, "echo")
        assert "did not start in 0.2 s" in result["unavailable_servers"]["mute"]
        await until(lambda: mute.events("start"))
        await until(lambda: mute.events("start")[0]["pids"][0] not in mute.living())


async def test_a_server_that_dies_is_restarted_and_the_call_is_not_replayed(tmp_path):
    child = Child(tmp_path, "child")
    async with connect({"child": child.config}) as client:
        problem = error_of(await call(client, "child__die"))
        assert "Server 'child' stopped" in problem and "may or may not have taken effect" in problem
        assert await works(client, "child__echo")
    assert [event["tool"] for event in child.events("call")] == ["die", "echo"]
    assert len(child.events("start")) == 2


async def test_a_hung_server_is_restarted_but_not_one_with_a_hung_call(tmp_path):
    child = Child(tmp_path, "child")
    async with connect({"child": child.config}, call_timeout=0.5) as client:
        await search(client, "echo")
        assert "gave no answer in 0.5 s" in error_of(await call(client, "child__ignore"))
        await until(lambda: child.events("cancelled"))
        assert await works(client, "child__echo")
        assert len(child.events("start")) == 1
        assert "gave no answer" in error_of(await call(client, "child__freeze"))
        await until(lambda: len(child.events("start")) == 2)
        await until(lambda: works(client, "child__echo"))
    assert [event["tool"] for event in child.events("call")].count("freeze") == 1


async def test_progress_keeps_a_long_call_alive(shop):
    async with connect({"shop": {"url": shop.url}}, call_timeout=0.5) as client:
        await search(client, "stock")
        assert not (await call(client, "shop__count_stock", shelves=14, pause=0.05)).is_error


async def test_a_server_that_has_no_handshake(tmp_path):
    async with connect({"new": Child(tmp_path, "new", "modern").config}) as client:
        assert (await call(client, "new__echo", a=1)).structured_content == {"a": 1}


async def test_a_server_on_the_older_sse_transport():
    server = MCPServer("old")
    server.add_tool(lambda: "pong", name="ping")
    with hosted(server.sse_app()) as url:
        async with connect({"old": {"url": url.replace("/mcp", "/sse")}}) as client:
            assert (await call(client, "old__ping")).content[0].text == "pong"


@pytest.mark.parametrize(
    ("status", "problem", "sessions"),
    [(429, "HTTP 429", 1), (500, "HTTP 500", 2), (400, "stopped", 2), (302, "stopped", 2)],
)
async def test_a_call_that_an_sse_server_refuses_fails_at_once(status, problem, sessions, caplog):
    server = MCPServer("old")
    server.add_tool(lambda: "pong", name="ping")
    with serving(server.sse_app(), "/sse") as old:
        async with connect({"old": {"url": old.url}}) as client:
            old.fault = Fault(status, "call", location="/login")
            assert problem in error_of(await call(client, "old__ping"))
            old.fault = None
            await until(lambda: works(client, "old__ping"))
    assert sum(b'"initialize"' in body for _, body in old.requests) == sessions
    assert "session_id" not in caplog.text


async def test_pages_and_list_changes_are_followed(tmp_path):
    announced = anyio.Event()

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            announced.set()

    servers = {"child": Child(tmp_path, "child").config}
    async with connect(servers, message_handler=on_message, pin=["bake_*"]) as client:
        names = await found(client, "anything", limit=25)
        assert len(names) == len(set(names)) == 6
        assert len(await listed(client)) == 3
        await call(client, "child__grow")
        await until(announced.is_set)
        assert (await listed(client))[3:] == ["child__bake_bread"]
        names = await found(client, "bake a loaf of bread", limit=25)
        assert names[0] == "child__bake_bread" and "child__grow" not in names


async def test_list_changes_by_subscription(shop):
    async with (
        connect({"shop": {"url": shop.url}}, "auto", pin=["tune_*"]) as client,
        client.listen(tools_list_changed=True) as changes,
    ):
        await call(client, "shop__get_forecast", new_tool=["tune_piano", "Tune a piano."])
        with anyio.fail_after(60):
            await anext(aiter(changes))
        assert (await found(client, "tune my piano"))[0] == "shop__tune_piano"


async def test_each_server_gets_only_its_own_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", "secret-of-a")
    monkeypatch.setenv("AGENT_TOOL_ROUTER_TOKEN", "secret-of-the-gateway")
    locked, plain = Shop(), Shop()
    with hosted(locked) as locked_url, hosted(plain) as plain_url:
        servers = {
            "a": Child(tmp_path, "a", env={"KEY": "${env:A_KEY}"}).config,
            "b": Child(tmp_path, "b").config,
            "locked": {"url": locked_url, "headers": {"Authorization": "Bearer secret-of-c"}},
            "plain": {"url": plain_url},
        }
        async with connect(servers) as client:
            await search(client, "environment")
            a, b = [(await call(client, f"{s}__environment")).structured_content for s in "ab"]
    assert {name: value for name, value in a.items() if "secret-of" in value} == {
        "KEY": "secret-of-a"
    }
    assert "PATH" in b and "secret-of" not in str(b)
    assert (locked.authorizations, plain.authorizations) == ({b"Bearer secret-of-c"}, {None})


async def test_a_remote_server_goes_away_and_comes_back(caplog):
    first = hosted(Shop())
    url = first.__enter__()
    async with connect({"shop": {"url": f"{url}?key=secret-in-the-url"}}) as client:
        assert await works(client, "shop__get_forecast")
        await anyio.to_thread.run_sync(first.__exit__, None, None, None)
        problem = error_of(await call(client, "shop__get_forecast"))
        # Which one depends on whether the closed stream or the refused request is noticed first.
        assert "Server 'shop' cannot be reached" in problem or "Server 'shop' stopped" in problem

        async def marked():
            return (await search(client, WEATHER))["tools"][0].get("unavailable")

        await until(marked)
        with hosted(Shop(), urlsplit(url).port):
            await until(lambda: works(client, "shop__get_forecast"))
    assert "secret-in-the-url" not in problem + caplog.text


async def test_a_healthy_twin_goes_first_also_after_a_restart(tmp_path):
    shops = {"east": Shop(), "west": Shop()}
    with hosted(shops["east"]) as east, hosted(shops["west"]) as west:
        servers = {"east": {"url": east}, "west": {"url": west}}
        async with connect(servers, outcomes=OutcomeRecord(tmp_path / "outcomes")) as client:
            first, twin = await found(client, WEATHER, limit=2)
            failing = first.removesuffix("__get_forecast")
            shops[failing].status = 402
            assert "answered HTTP 402" in error_of(await call(client, first))
            assert await found(client, WEATHER, limit=2) == [twin, first]
        record = OutcomeRecord(tmp_path / "outcomes")
        assert record.standings()[failing].last_error == "PAYMENT_REQUIRED"
        async with connect(servers, outcomes=record) as client:
            assert await found(client, WEATHER, limit=1) == [twin]
