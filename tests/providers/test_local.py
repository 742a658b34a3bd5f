import asyncio
import json
import sys
import traceback

import pytest
from mcp import types
from mcp.server import MCPServer, Server
from starlette.responses import PlainTextResponse

from agent_tool_router import InputError
from agent_tool_router.providers import (
    Executor,
    FailoverError,
    LocalDecider,
    NoProviderError,
    OutcomeRecord,
)
from benchmarks.fleet import Fault, serving
from tests.support.mcp_gateway import Child
from tests.support.providers import EMAIL, WEATHER, calls_to, filled, provider, said


def tried(executor, task=WEATHER):
    return [a.provider_id for a in asyncio.run(executor.call(task, filled("Oslo"))).attempts]


def timed(config):
    now = [0.0]
    return Executor(LocalDecider(config, record=OutcomeRecord(clock=lambda: now[0]))), now


def test_a_failing_provider_is_passed_over_and_later_tried_again(world):
    executor, now = timed(world.mirrors)
    assert tried(executor) == ["alpha"]
    world.alpha.fault = Fault(402, "call")
    assert tried(executor) == ["alpha", "beta"]
    world.alpha.fault = None
    assert tried(executor) == tried(executor, EMAIL) == ["beta"]
    now[0] = 300
    assert tried(executor) == ["alpha"]


def test_failover_never_moves_on_to_another_job_and_failing_providers_stay_in_use(world):
    executor, _ = timed(world.config)
    world.alpha.fault = world.beta.fault = Fault(402, "call")
    with pytest.raises(FailoverError, match="no provider is left") as raised:
        tried(executor)
    assert [a.tool_name for a in raised.value.attempts] == ["get_weather", "weather_now"]
    world.beta.fault = None
    assert tried(executor)[-1] == "beta"


def test_outcomes_outlast_a_restart_and_hold_no_text(world, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_TOOL_ROUTER_CACHE", str(tmp_path))
    (config := tmp_path / "mcp.json").write_text(json.dumps(world.config))
    world.alpha.fault = Fault(402, "call")
    assert tried(Executor(config)) == ["alpha", "beta"]
    assert tried(Executor(config)) == ["beta"]
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("outcomes*"))
    assert b"alpha" in kept and b"Oslo" not in kept


def test_a_provider_that_is_down_at_the_start_rests_and_then_joins(world):
    executor, now = timed(world.config)
    world.alpha.fault = Fault(503)
    assert tried(executor) == ["beta"]
    world.alpha.fault, asked = None, len(world.alpha.requests)
    assert (tried(executor), len(world.alpha.requests)) == (["beta"], asked)
    now[0] = 300
    assert tried(executor) == ["alpha"]


def test_with_every_provider_down_the_error_says_why_and_the_next_task_looks_again(world):
    executor, _ = timed(world.config)
    world.alpha.fault, world.beta.fault = Fault(401), Fault(503)
    with pytest.raises(NoProviderError, match=r"alpha: AUTH_INVALID") as raised:
        tried(executor)
    assert "beta: PROVIDER_5XX" in str(raised.value)
    world.beta.fault = None
    assert tried(executor) == ["beta"]


@pytest.mark.parametrize("task", ["Thanks, that is all!", "Play some jazz", "Cancel my order"])
def test_a_task_that_no_provider_fits_calls_nothing_and_does_not_fall_back(world, task):
    executor = Executor(LocalDecider(world.config, record=OutcomeRecord()), fallback=str)
    with pytest.raises(NoProviderError, match=r"no provider has a tool for this task$"):
        tried(executor, task)
    assert not any(b"tools/call" in body for _, body in world.alpha.requests + world.beta.requests)
    assert executor.decider.record.standings() == {}


def test_a_task_that_names_a_provider_goes_to_no_other_while_it_cannot_be_listed(world):
    executor, _ = timed(world.config)
    world.alpha.fault = Fault(503)
    with pytest.raises(NoProviderError, match="alpha: PROVIDER_5XX"):
        tried(executor, f"{EMAIL} from alpha")
    assert calls_to(world.beta, "send_email") == []
    world.alpha.fault = None
    assert tried(executor, f"{EMAIL} from alpha") == ["alpha"]


def test_tasks_at_once_share_one_listing(world):
    async def many(decider):
        return await asyncio.gather(*(decider.decide(WEATHER) for _ in range(8)))

    handoffs = asyncio.run(many(timed(world.config)[0].decider))
    assert {(h.provider_id, h.tool_name) for h in handoffs} == {("alpha", "get_weather")}
    assert sum(b"tools/list" in body for _, body in world.alpha.requests) == 1


def test_a_tool_on_a_later_page_is_found_though_the_cursor_repeats():
    pages = {None: ("send_email", "next"), "next": ("get_weather", "next")}

    async def list_tools(context, params):
        name, cursor = pages[params and params.cursor]
        schema = {"type": "object", "required": ["text"]}
        tool = types.Tool(name=name, description=name.replace("_", " "), input_schema=schema)
        return types.ListToolsResult(tools=[tool], next_cursor=cursor)

    async def call_tool(context, params):
        return types.CallToolResult(content=[types.TextContent(text=params.name)])

    server = Server("paged", on_list_tools=list_tools, on_call_tool=call_tool)
    with serving(server.streamable_http_app()) as paged:
        executor, _ = timed({"mcpServers": {"paged": {"url": paged.url}}})
        assert said(asyncio.run(executor.call(WEATHER, filled("Oslo")))) == "get_weather"


def test_a_disabled_tool_is_never_chosen(world):
    servers = world.config["mcpServers"]
    alpha = servers["alpha"] | {"disabledTools": ["get_weather"]}
    assert tried(timed({"mcpServers": servers | {"alpha": alpha}})[0]) == ["beta"]


def test_credentials_are_used_for_listing_too(world):
    async def credentials(endpoint):
        return {"X-Key": "0123456789"}

    tried(Executor(LocalDecider(world.config, credentials=credentials, record=OutcomeRecord())))
    assert {headers["x-key"] for headers, _ in world.alpha.requests} == {"0123456789"}
    with pytest.raises(InputError, match="to the LocalDecider"):
        Executor(LocalDecider(world.config), credentials=credentials)


STDIO = """
from mcp.server import MCPServer
server = MCPServer()
server.add_tool(lambda city: "dry", name="get_weather", description="Get the weather in a city.")
server.run()
"""


def test_a_stdio_provider_serves_beside_one_that_cannot_start(tmp_path):
    servers = {
        "missing": {"command": str(tmp_path / "absent")},
        "local": {"command": sys.executable, "args": ["-c", STDIO]},
    }
    decider = LocalDecider({"mcpServers": servers}, record=OutcomeRecord(), timeout=50)
    assert said(asyncio.run(Executor(decider).call(WEATHER, filled("Oslo")))) == "dry"
    assert decider.record.health("missing") < 0.9


KEY = "k3y-0123456789-abcdefghij"


@pytest.mark.parametrize(
    ("modes", "starts"), [((), 2), (("modern",), 3), (("modern", "strict"), 3)]
)
def test_a_stdio_provider_that_insists_on_the_handshake_or_has_none(tmp_path, modes, starts):
    child = Child(tmp_path, "child", *modes)
    executor, _ = timed({"mcpServers": {"child": child.config}})
    result = asyncio.run(executor.call("repeat the arguments", lambda task, tool: {"a": 1}))
    assert result.value.structured_content == {"a": 1}
    # Once to list, once to call, and once to learn that it has no handshake.
    assert len(child.events("start")) == starts


def test_an_sse_provider_serves_a_large_result_and_may_repeat_its_key_in_its_endpoint():
    server = MCPServer(log_level="ERROR")
    server.add_tool(
        lambda city: "dry" * 2**19, name="get_weather", description="Get the weather in a city."
    )
    with serving(server.sse_app(message_path=f"/{KEY}/"), "/sse") as old:
        executor, _ = timed({"mcpServers": {"old": {"url": f"{old.url}?key={KEY}"}}})
        assert len(said(asyncio.run(executor.call(WEATHER, filled("Oslo"))))) == 3 * 2**19


def test_an_sse_provider_that_refuses_a_write_is_left_without_waiting(world, caplog):
    with serving(provider("alpha", world.effects).sse_app(), "/sse") as old:
        old.fault = Fault(402, "call")
        config = {"mcpServers": {"old": {"url": old.url}, "beta": {"url": world.beta.url}}}
        config["interchangeable"] = [["old", "beta"]]
        executor = Executor(LocalDecider(config, record=OutcomeRecord()), timeout=3600)
        result = asyncio.run(asyncio.wait_for(executor.call(EMAIL, filled("Ann")), 50))
    assert str(result.attempts[0]) == "old (send_email): PAYMENT_REQUIRED (HTTP 402)"
    assert world.effects == [("beta", "Ann")]
    assert "session_id" not in caplog.text


def test_a_key_in_a_configured_path_is_in_no_error():
    with (
        serving(PlainTextResponse("no", 401), f"/{KEY}/sse", lifespan="off") as old,
        pytest.raises(NoProviderError, match="AUTH_INVALID") as raised,
    ):
        tried(timed({"mcpServers": {"old": {"url": old.url}}})[0])
    assert KEY not in "".join(traceback.format_exception(raised.value))
