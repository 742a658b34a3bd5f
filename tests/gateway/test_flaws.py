"""A restriction is kept, and one bad part leaves the rest in use."""

import json
from pathlib import Path

import pytest
from mcp import MCPError
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from agent_tool_router.mcp import lines, listing
from tests.support.mcp_gateway import Child, call, connect, error_of, found, hosted, search

pytestmark = pytest.mark.anyio
FLAWED = json.loads((Path(__file__).parents[1] / "support" / "flawed_tools.json").read_text())


def flawed_app(media_type):
    async def answer(request):
        message = await request.json()
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "flawed", "version": "1"},
            },
            "tools/list": {"tools": FLAWED},
            "tools/call": {"content": [{"type": "text", "text": "done \ud83d" + " " * 9000}]},
        }
        if "id" not in message:
            return Response(status_code=202)
        reply = {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "no"}}
        if message["method"] in results:
            del reply["error"]
            reply["result"] = results[message["method"]]
        body = json.dumps(reply)
        return Response(
            body if "json" in media_type else f"data: {body}\n\n", 200, None, media_type
        )

    return Starlette(routes=[Route("/mcp", answer, methods=["POST"])])


@pytest.fixture(params=["stdio", "modern", "application/json", "text/event-stream"])
def flawed(request, tmp_path):
    listing.warn_once.cache_clear()
    if "/" not in request.param:
        yield Child(tmp_path, "child", "flawed", request.param).config
        return
    with hosted(flawed_app(request.param)) as url:
        yield {"url": url}


async def test_a_malformed_tool_is_named_and_its_server_stays(flawed, caplog):
    async with connect({"odd": flawed}) as client:
        names = {name.removeprefix("odd__") for name in await found(client, "plants", limit=25)}
        assert names & {tool.get("name") for tool in FLAWED if tool} == {"cut_short", "for_both"}
        assert not (await call(client, "odd__cut_short")).is_error
        assert "There is no tool named" in error_of(await call(client, "odd__app_only"))
    for name in ("no_schema", "empty_schema", "either", "odd_hints"):
        assert caplog.text.count(f"server 'odd': tool '{name}' is left out") == 1
    assert "tool 'cut_short' has half a character" in caplog.text


async def test_an_entry_that_cannot_be_used_is_not_started_and_says_why(tmp_path, caplog):
    boxed = Child(tmp_path, "boxed", sandboxEnabled=True)
    servers = {
        "boxed": boxed.config,
        "unset": {"url": "${NEVER_SET_ANYWHERE}"},
        "fine": Child(tmp_path, "fine", tools=["echo"]).config,
    }
    async with connect(servers, deny=["unset__drop"]) as client:
        answer = await search(client, "repeat the arguments")
        assert [tool["name"] for tool in answer["tools"]] == ["fine__echo"]
        assert "NEVER_SET_ANYWHERE, which is not set" in answer["unavailable_servers"]["unset"]
        assert "asks for a sandbox" in error_of(await call(client, "boxed__echo"))
        assert "There is no tool named" in error_of(await call(client, "fine__die"))
    assert boxed.events("start") == []
    assert "server 'boxed': 'sandboxEnabled'" in caplog.text


async def test_a_huge_line_fails_its_call_and_no_other(tmp_path):
    child = Child(tmp_path, "child")
    async with connect({"child": child.config}) as client:
        with pytest.raises(MCPError, match="'child' sent a message of over 67,108,864 bytes"):
            await call(client, "child__echo", repeat=lines.MAX_MESSAGE_BYTES)
        assert len((await call(client, "child__echo", repeat=2**21)).content[0].text) == 2**21
    assert len(child.events("start")) == 1


@pytest.mark.parametrize("media_type", ["application/json", "text/event-stream"])
async def test_a_huge_http_reply_fails_its_call(monkeypatch, media_type):
    monkeypatch.setattr(lines, "MAX_MESSAGE_BYTES", 5000)
    with hosted(flawed_app(media_type)) as url:
        async with connect({"odd": {"url": url}}) as client:
            with pytest.raises(MCPError, match="over 5,000 bytes"):
                await call(client, "odd__for_both")
            assert "unavailable_servers" not in await search(client, "plants")
