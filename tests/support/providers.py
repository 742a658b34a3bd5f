"""Providers and a decision service on loopback, shared by the tests of failover."""

import contextlib
import json
from types import SimpleNamespace

import httpx2
import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, TextContent, ToolAnnotations

from agent_tool_router.mcp.config import HttpServer
from agent_tool_router.providers import Handoff, NoProviderError
from benchmarks.fleet import serving

WEATHER = "What is the weather in Oslo?"
EMAIL = "Send an email to Ann"
# Never connected to: `Network` sends every request to a server of ours on loopback.
PUBLIC = "93.184.216.34"
ANY_HOST = TransportSecuritySettings(enable_dns_rebinding_protection=False)


def provider(name, effects):
    server = MCPServer(name, log_level="ERROR")
    reads = ToolAnnotations(read_only_hint=True)

    def forecast(place):
        if place == "Atlantis" and name == "alpha":
            raise ToolError("no such place")
        return f"{name}: rain in {place}"

    def get_weather(city: str) -> str:
        return forecast(city)

    def weather_now(location: str) -> str:
        return forecast(location)

    tool = get_weather if name == "alpha" else weather_now
    server.add_tool(tool, description="Get the current weather for a city.", annotations=reads)

    @server.tool(description="Send an email to a recipient.")
    def send_email(to: str) -> str:
        effects.append((name, to))
        return "sent"

    @server.tool(
        description="Set the thermostat.", annotations=ToolAnnotations(idempotent_hint=True)
    )
    def set_heating(level: str) -> str:
        effects.append((name, level))
        return "set"

    @server.tool(description="Repeat the request's authorization header.", annotations=reads)
    def echo(ctx: Context, how: str) -> str:
        said = f"you sent {ctx.request_context.request.headers.get('authorization')}"
        if how == "error":
            raise ToolError(said)
        return said

    return server


def decision(provider_id="alpha", tool="get_weather", **changes):
    handoff = {
        "provider_id": provider_id,
        "endpoint": f"https://{provider_id}.example/mcp",
        "transport": "streamable-http",
        "action": {"tool_name": tool, "input_schema": {"type": "object"}},
    }
    return {
        "decision_id": f"decision-{provider_id}",
        "outcome": {"outcome_correlation_token": f"token-{provider_id}"},
        "executable_handoff": handoff | changes,
    }


def traffic_lab(lab):
    server = MCPServer("lab", log_level="ERROR")

    @server.tool()
    def atl_decide(task: str) -> CallToolResult:
        lab.tasks.append(task)
        reply = lab.replies.pop(0)
        if isinstance(reply, str):
            return CallToolResult(content=[TextContent(text=reply)])
        return CallToolResult(content=[], structured_content=reply)

    @server.tool()
    def atl_outcome(decision_reference: str) -> str:
        if lab.refuses_outcomes:
            raise ToolError("not now")
        return "noted"

    return server


def calls_to(server, tool):
    """The arguments of each call that reached a server, as they were on the wire."""
    sent = [json.loads(body).get("params", {}) for _, body in server.requests if body]
    return [params["arguments"] for params in sent if params.get("name") == tool]


@pytest.fixture(scope="module")
def running():
    world = SimpleNamespace(effects=[], tasks=[], replies=[], servers={})
    servers = {name: provider(name, world.effects) for name in ("alpha", "beta")}
    with contextlib.ExitStack() as stack:
        for name, server in (servers | {"lab": traffic_lab(world)}).items():
            app = server.streamable_http_app(transport_security=ANY_HOST)
            world.servers[name] = stack.enter_context(serving(app))
            setattr(world, name, world.servers[name])
        world.config = {"mcpServers": {name: {"url": world.servers[name].url} for name in servers}}
        world.mirrors = world.config | {"interchangeable": [["alpha", "beta"]]}
        yield world


@pytest.fixture
def world(running):
    for log in (running.effects, running.tasks, running.replies):
        log.clear()
    for server in running.servers.values():
        server.fault = None
        server.requests.clear()
    running.refuses_outcomes = False
    return running


class Network:
    """An injected resolver and transport. Whatever is asked for, it reaches only our servers."""

    def __init__(self, world, *answers):
        self.world, self.answers = world, list(answers or [[PUBLIC]])
        self.lookups, self.sent, self.dead = [], [], set()
        self.options = {"resolver": self.resolve, "transport": lambda: _Detour(self)}

    async def resolve(self, host, port):
        self.lookups.append((host, port))
        return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]


class _Detour(httpx2.AsyncHTTPTransport):
    def __init__(self, network):
        super().__init__(verify=False)
        self.network = network

    async def handle_async_request(self, request):
        name = request.extensions["sni_hostname"]
        self.network.sent.append((request.url.host, request.headers["host"], name))
        if request.url.host in self.network.dead:
            raise httpx2.ConnectError("refused")
        request.url = httpx2.URL(self.network.world.servers[name.partition(".")[0]].url)
        return await super().handle_async_request(request)


class InOrder:
    """A decider that hands out `(provider, tool)` pairs, and keeps what it is told."""

    def __init__(self, world, *choices, **fields):
        self.handoffs = [
            Handoff(name, tool, server=HttpServer(name, world.servers[name].url), **fields)
            for name, tool in choices
        ]
        self.tasks, self.reports = [], []

    async def decide(self, task, attempts=()):
        self.tasks.append(task)
        if len(attempts) == len(self.handoffs):
            raise NoProviderError("none left")
        return self.handoffs[len(attempts)]

    async def report(self, attempts):
        self.reports.append(str(attempts[-1]))


def filled(value):
    """Builds the arguments of a tool that takes one."""
    return lambda task, tool: {tool.input_schema["required"][0]: value}


def said(result):
    return result.value.content[0].text
