"""Servers to put behind a gateway, and short ways to talk to it."""

import contextlib
import inspect
import json
import os
import socket
import sys
import threading
import time
from pathlib import Path

import anyio
import uvicorn
from mcp import Client, MCPError, types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from starlette.responses import Response

from agent_tool_router.gateway import Gateway, GatewayServer

PATIENCE = 120
"""Seconds after which a wait fails. No test is meant to come near it."""
COMMAND = [sys.executable, "-m", "agent_tool_router.cli", "gateway"]
# With the venv's scripts, for mcp-server-git and mcp-server-time.
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
LARGE_IMAGE = "QUJD" * 400_000


class Child:
    """The config of an `mcp_child.py`, and what it has noted."""

    def __init__(self, folder, name, *modes, **fields):
        self.journal = folder / f"{name}.journal"
        script = str(Path(__file__).with_name("mcp_child.py"))
        args = ["-I", "-S", script, str(self.journal), *modes]
        self.config = {"command": sys.executable, "args": args, **fields}

    def events(self, kind):
        lines = self.journal.read_text().splitlines() if self.journal.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def open_gate(self):
        Path(f"{self.journal}.open").touch()

    def living(self):
        pids = [pid for start in self.events("start") for pid in start["pids"]]
        return [pid for pid in pids if _alive(pid)]


def _alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    with contextlib.suppress(OSError):  # An orphan stays a zombie where nothing reaps it.
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return True


def _tool(name, description, read_only=None, **fields):
    annotations = None if read_only is None else types.ToolAnnotations(read_only_hint=read_only)
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    return types.Tool(
        name=name, description=description, input_schema=schema, annotations=annotations, **fields
    )


class Shop:
    """An SDK server, as an ASGI app. With `status` set, it answers calls with that alone."""

    def __init__(self):
        self.tools = [
            _tool("get_forecast", "Get the weather forecast for a city.", read_only=True),
            _tool("send_invoice", "Send an invoice to a customer by email.", read_only=False),
            _tool("delete_customer", "Delete a customer and all their records."),
            _tool("take_photo", "Take a photo with the camera."),
            _tool("list_primes", "List prime numbers.", output_schema={"type": "array"}),
            _tool("files.compress/all", "Compress files into a zip archive."),
            _tool("count_stock", "Count the stock in the warehouse."),
            _tool("hold", "Stay on the line."),
            _tool("fail", "Report an error."),
            _tool("reject", "Raise a protocol error."),
        ]
        self.calls, self.authorizations = [], set()
        self.status, self.cancelled = None, 0
        self._bus = InMemorySubscriptionBus()
        self._app = Server(
            "shop",
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=ListenHandler(self._bus),
        ).streamable_http_app()

    async def __call__(self, scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if scope["type"] == "http":
            self.authorizations.add(headers.get(b"authorization"))
        refuse = self.status and headers.get(b"mcp-method") == b"tools/call"
        await (Response(status_code=self.status) if refuse else self._app)(scope, receive, send)

    async def _list(self, context, params):
        return types.ListToolsResult(tools=self.tools)

    async def _call(self, context, params):
        name, arguments = params.name, params.arguments or {}
        self.calls.append((name, arguments))
        if name == "reject":
            raise MCPError(-32050, "the till is closed", {"opens": 9})
        if name == "hold":
            try:
                await anyio.sleep(PATIENCE)
            finally:
                self.cancelled += 1
        if name == "count_stock":
            for done in range(1, arguments["shelves"] + 1):
                await context.session.report_progress(done, arguments["shelves"], f"shelf {done}")
                await anyio.sleep(arguments.get("pause", 0.02))
        if "new_tool" in arguments:
            self.tools = [*self.tools, _tool(*arguments["new_tool"])]
            await self._bus.publish(ToolsListChanged())
        content = [types.TextContent(text=name)]
        if name == "take_photo":
            # After progress the answer is an event stream, whose events have a size limit.
            await context.session.report_progress(1)
            content += [
                types.ImageContent(data=LARGE_IMAGE, mime_type="image/png"),
                types.ResourceLink(name="raw", uri="shop://photos/1"),
            ]
        return types.CallToolResult(
            content=content,
            structured_content=[2, 3, 5] if name == "list_primes" else arguments,
            is_error=name == "fail",
            _meta={"shop/till": 4},
        )


@contextlib.contextmanager
def hosted(app, port=0):
    """Serve an ASGI app on loopback, in a thread. Yields its /mcp address."""
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0.1)
    )
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


def connect(servers, mode="legacy", message_handler=None, **options):
    """The official client, on a gateway in this process."""
    server = GatewayServer(Gateway({"mcpServers": servers}, **options))
    return Client(server, mode=mode, message_handler=message_handler, cache=None)


async def search(client, query, **options):
    result = await client.call_tool("search_tools", {"query": query, **options})
    assert not result.is_error, result.content
    return result.structured_content


async def found(client, query, **options):
    return [tool["name"] for tool in (await search(client, query, **options))["tools"]]


async def call(client, name, **arguments):
    return await client.call_tool("call_tool", {"name": name, "arguments": arguments})


async def listed(client):
    return [tool.name for tool in (await client.list_tools()).tools]


def error_of(result):
    assert result.is_error, result
    return result.content[0].text


async def until(condition):
    with anyio.fail_after(PATIENCE):
        while not (await value if inspect.isawaitable(value := condition()) else value):
            await anyio.sleep(0.03)
