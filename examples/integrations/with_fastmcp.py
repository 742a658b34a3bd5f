"""Needs `pip install ".[fastmcp]"`. To serve the tools, call `server.run()` in place of `main`."""

import asyncio

from fastmcp import Client, FastMCP
from office_tools import QUESTION, TOOLS

from agent_tool_router.integrations.fastmcp import ToolRouterTransform

server = FastMCP("office", tools=TOOLS, transforms=[ToolRouterTransform()])


async def main():
    async with Client(server) as client:
        best = (await client.call_tool("search_tools", {"query": QUESTION})).data[0]
        call = {"name": best["name"], "arguments": {"city": "Oslo"}}
        print((await client.call_tool("call_tool", call)).content[0].text)


asyncio.run(main())
