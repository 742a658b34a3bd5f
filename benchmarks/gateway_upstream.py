"""The server behind the gateway in `benchmarks.gateway`: on stdio, or on the port given."""

import itertools
import sys
from typing import Any

import anyio
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

_VERBS = "create get list update delete search archive export share count"
_THINGS = (
    "invoice customer order ticket note event contact file branch message "
    "playlist recipe flight parcel survey coupon report sensor lesson photo"
)
NAMES = [f"{verb}_{thing}" for verb, thing in itertools.product(_VERBS.split(), _THINGS.split())]


async def _list(context: object, params: object) -> types.ListToolsResult:
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    return types.ListToolsResult(
        tools=[
            types.Tool(name=name, description=name.replace("_", " the "), input_schema=schema)
            for name in NAMES
        ]
    )


async def _call(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    text = f"{params.name} {(params.arguments or {})['text']}"
    return types.CallToolResult(content=[types.TextContent(text=text)])


async def _on_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


if __name__ == "__main__":
    echo: Server[Any] = Server("echo", on_list_tools=_list, on_call_tool=_call)
    if sys.argv[1:]:
        uvicorn.run(echo.streamable_http_app(), port=int(sys.argv[1]), log_level="error")
    else:
        anyio.run(_on_stdio, echo)
