"""Fail over from an unpaid provider to its twin. Offline; needs the `mcp` extra.

Two real MCP servers run on loopback. The first answers every tool call with HTTP 402.
"""

import asyncio
import socket
import threading

import uvicorn
from mcp.server import MCPServer
from mcp.types import ToolAnnotations
from starlette.responses import PlainTextResponse

from agent_tool_router.providers import Executor, LocalDecider, OutcomeRecord

DESCRIPTION = "Get the current weather for a city."


def get_weather(city: str) -> str:
    return f"{city}: 4 °C, light rain"


def weather_now(location: str) -> str:
    return f"{location}: 4 °C, light rain"


def weather_app(tool):
    server = MCPServer(log_level="WARNING")
    server.add_tool(tool, description=DESCRIPTION, annotations=ToolAnnotations(read_only_hint=True))
    return server.streamable_http_app()


def behind_paywall(app):
    async def guarded(scope, receive, send):
        is_call = (b"mcp-method", b"tools/call") in scope.get("headers", ())
        await (PlainTextResponse("Payment required", 402) if is_call else app)(scope, receive, send)

    return guarded


def start(app):
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    return {"url": url}


def arguments(task, tool):
    """Asked anew for each tool, since their schemas differ. An agent would ask its model."""
    [name] = tool.input_schema["required"]
    return {name: task.rstrip("?").split()[-1]}


async def main():
    servers = {
        "unpaid": start(behind_paywall(weather_app(get_weather))),
        "working": start(weather_app(weather_now)),
    }
    # A record in memory, so that each run of this example starts afresh.
    executor = Executor(LocalDecider({"mcpServers": servers}, record=OutcomeRecord()))
    for task in ("What is the weather in Oslo?", "What is the weather in Bergen?"):
        result = await executor.call(task, arguments)
        print(task)
        for number, attempt in enumerate(result.attempts, 1):
            print(f"  attempt {number}: {attempt}")
        print(f"  result: {result.value.content[0].text}")


if __name__ == "__main__":
    asyncio.run(main())
