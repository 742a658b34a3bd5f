"""Needs `pip install ".[mcp]"`. `Client` also takes the URL of a server."""

import asyncio

from mcp import Client
from mcp.server import MCPServer
from office_tools import QUESTION, TOOLS

from agent_tool_router.integrations.mcp import router_from_sessions

server = MCPServer("office")
for function in TOOLS:
    server.add_tool(function)


async def main():
    async with Client(server) as office:
        sessions = {"office": office}
        router = await router_from_sessions(sessions)
        best = (await router.arank(QUESTION))[0].tool.metadata
        result = await sessions[best["mcp_server"]].call_tool(best["mcp_tool"], {"city": "Oslo"})
        print(result.content[0].text)


asyncio.run(main())
