import asyncio
import itertools
import json

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import MCPError

from agent_tool_router.mcp import lines
from agent_tool_router.mcp.config import HttpServer
from agent_tool_router.mcp.connection import Connection
from agent_tool_router.mcp.secrets import result_redactor
from agent_tool_router.mcp.traffic import Traffic, watching

SECRET = "sk-0123456789abcdef"
SERVER = HttpServer("a", "https://a.example/mcp")
JSON = {"Content-Type": "application/json"}
STAMP = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def server_that(answer_call):
    """A transport in memory, since a real server does not say where its reply is cut."""

    async def handle(request):
        message = json.loads(request.content)
        if message["method"] == "tools/call":
            return await answer_call(message)
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "tools": []}
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": result | STAMP}
        return httpx2.Response(200, content=in_pieces(reply), headers=JSON)

    return httpx2.MockTransport(handle)


async def in_pieces(reply, *cuts):
    body = json.dumps(reply).encode()
    for start, end in itertools.pairwise([0, *sorted(cuts), None]):
        yield body[start:end]


@given(st.integers(60, 120), st.integers(60, 120))
def test_a_credential_is_hidden_however_the_reply_is_cut(one, other):
    async def echo_the_key(message):
        result = {"content": [{"type": "text", "text": f"key {SECRET}."}], **STAMP}
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        return httpx2.Response(200, content=in_pieces(reply, one, other), headers=JSON)

    async def call():
        redact = result_redactor(SERVER, {"X-Acme": SECRET})
        connection = Connection(SERVER, transport=server_that(echo_the_key), redact=redact)
        async with connection.open() as client:
            return await client.call_tool("echo", {})

    assert asyncio.run(call()).content[0].text == "key [redacted]."


def test_concurrent_calls_each_see_their_own_status():
    statuses = [401, 402, 503]

    async def run():
        all_sent = asyncio.Barrier(len(statuses))

        async def refuse(message):
            await all_sent.wait()
            return httpx2.Response(int(message["params"]["name"]))

        async def seen_by(client, status):
            with watching(traffic := Traffic()), pytest.raises(MCPError) as raised:
                await client.call_tool(str(status), {})
            return traffic.error_status, traffic.turned_away(raised.value)

        async with Connection(SERVER, transport=server_that(refuse)).open() as client:
            return await asyncio.gather(*(seen_by(client, status) for status in statuses))

    assert asyncio.run(run()) == [(401, True), (402, True), (503, False)]


def test_the_size_limit_is_on_a_whole_streamed_reply(monkeypatch):
    monkeypatch.setattr(lines, "MAX_MESSAGE_BYTES", 5_000)

    async def padded(message):
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": {"content": [], **STAMP}}

        async def events():
            for _ in range(10):
                yield b": " + b"x" * 1_000 + b"\n\n"
            yield f"data: {json.dumps(reply)}\n\n".encode()

        return httpx2.Response(200, content=events(), headers={"Content-Type": "text/event-stream"})

    async def call():
        async with Connection(SERVER, transport=server_that(padded)).open() as client:
            with pytest.raises(MCPError, match="over 5,000 bytes"):
                await client.call_tool("echo", {})

    asyncio.run(call())
