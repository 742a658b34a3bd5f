import json
import math
import stat
from types import SimpleNamespace

import anyio
import pytest

from agent_tool_router import Trace
from agent_tool_router.gateway import gateway
from agent_tool_router.gateway.session import AgentSession
from agent_tool_router.gateway.trace_log import TraceLog
from agent_tool_router.logs import Log
from agent_tool_router.mcp.config import HttpServer, StdioServer
from agent_tool_router.mcp.secrets import error_redactor
from tests.support.mcp_gateway import call, connect, search, until

VERSION_1 = """\
{"version": 1, "query": "pay it", "calls": ["a", ["b", "c"]], "history": ["d"], \
"tools": [{"name": "a", "description": "Pay a bill."}]}
{"version": 1, "query": "pay it", "calls": ["a", ["b", "c"]], "history": ["d"]}
"""
DESCRIPTIONS = {"a": "Pay a bill."}
ITS_TRACE = Trace("pay it", (("a",), ("b", "c")), history=("d",))


def traces_of(*steps):
    """A step is (query, the tools shown) or a called tool's name."""
    written = []
    agent_session = AgentSession(written.append)
    for step in steps:
        if isinstance(step, tuple):
            agent_session.searched(*step)
        else:
            agent_session.called(step, agent_session.calls_done, listed=step == "pinned")
    agent_session.flush()
    return [(trace.query, "".join(trace.tools), "".join(trace.history)) for trace in written]


def test_calls_answer_the_search_before_them():
    assert traces_of(("1", "ab"), "a", "b", ("2", "bc"), "c") == [("1", "ab", ""), ("2", "c", "ab")]


def test_searches_made_together_each_get_their_own_calls():
    assert traces_of(("1", "a"), ("2", "b"), "a", "b") == [("1", "a", ""), ("2", "b", "")]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("1", "abc"), ("2", "bac"), "a"], [("1", "a", "")]),
        ([("1", "abc"), ("2", "bac"), "c"], []),
        ([("1", "ab"), ("2", "ac"), "a"], []),
        ([("1", "a"), ("2", "b"), "z"], []),
        ([("1", "ab"), ("1", "abc"), "b"], [("1", "b", "")]),
        ([("1", "ab"), ("2", "ba"), "a", ("3", "cb"), "b"], [("1", "a", "")]),
        (
            [("1", "b"), ("2", "a"), "a", ("3", "c"), "c", ("4", "db"), "b"],
            [("2", "a", ""), ("3", "c", "a"), ("4", "b", "ac")],
        ),
        ([("1", "abcd"), "a", ("2", "cdab"), "d", "a"], [("1", "a", ""), ("2", "d", "a")]),
    ],
)
def test_a_call_is_credited_only_to_the_search_that_clearly_found_it(steps, expected):
    assert traces_of(*steps) == expected


@pytest.mark.anyio
async def test_a_later_search_that_also_shows_the_tool_is_not_credited(tmp_path, shop):
    async with connect({"shop": {"url": shop.url}}, log=tmp_path / "log.jsonl") as client:
        await search(client, "weather forecast", limit=10)
        await search(client, "take a photo", limit=10)
        await call(client, "shop__get_forecast")
    assert [trace.query for trace in Log(tmp_path / "log.jsonl")] == ["weather forecast"]


def test_a_tool_known_from_before_answers_no_search():
    assert traces_of(("1", "a"), "a", ("2", "b"), "a", "pinned") == [("1", "a", "")]


def test_a_tool_that_no_search_showed_answers_none():
    assert traces_of(("1", "a"), "z", "a") == [("1", "a", "")]


def test_calls_that_overlap_are_a_group():
    written = []
    agent_session = AgentSession(written.append)
    agent_session.searched("q", "abc")
    for name, done_before in [("a", 0), ("b", 0), ("c", 2)]:
        agent_session.called(name, done_before)
    agent_session.flush()
    assert written[0].calls == (("a", "b"), ("c",))


def test_version_1_is_written_and_read(tmp_path):
    path = tmp_path / "new" / "log.jsonl"
    log = TraceLog(path, str)
    for _ in range(2):  # The second time, the file has been moved away.
        path.unlink()
        log.write(ITS_TRACE, DESCRIPTIONS)
        log.write(ITS_TRACE, DESCRIPTIONS)
        assert path.read_text() == VERSION_1
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    read = Log(path)
    assert list(read) == [ITS_TRACE] * 2
    assert read.tools["a"].description == "Pay a bill."


def test_a_log_is_added_to_even_if_its_last_line_is_open(tmp_path):
    path = tmp_path / "log.jsonl"
    path.write_text(VERSION_1.strip())
    TraceLog(path, str).write(ITS_TRACE, {})
    assert list(Log(path)) == [ITS_TRACE] * 3


def test_a_log_that_cannot_be_written_costs_only_a_warning(tmp_path, caplog):
    log = TraceLog(tmp_path / "log", str)
    (tmp_path / "log").unlink()
    (tmp_path / "log").mkdir()
    log.write(ITS_TRACE, {})
    assert "a trace cannot be written" in caplog.text


@pytest.mark.anyio
async def test_an_idle_connection_is_written_out(tmp_path, shop, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: -math.inf)
    monkeypatch.setattr(gateway, "time", clock)
    monkeypatch.setattr(gateway, "IDLE_SECONDS", 0.04)
    path = tmp_path / "log.jsonl"
    async with connect({"shop": {"url": shop.url}}, log=path) as client:
        await search(client, "weather forecast")
        await call(client, "shop__get_forecast")
        await anyio.sleep(0.03)
        assert not path.read_text()
        clock.monotonic = lambda: math.inf
        await until(path.read_text)
        assert json.loads(path.read_text())["calls"] == ["shop__get_forecast"]


def test_configured_secrets_are_redacted():
    arguments = ("--api-key", "hush-0001", "db://me:hush-0002@db.test/shop", "/home/me/projects")
    arguments += ("--pat", "hush_0007_abcdefghijklm", "mcp-server-filesystem")
    url = "https://h.test/hush-0004-abcdefghijklm/mcp?key=hush-0005"
    redact = error_redactor(
        StdioServer("a", "x", arguments, {"KEY": "hush-0003", "MODE": "debug"}),
        HttpServer("b", url, {"Authorization": "Bearer hush-0006"}),
    )
    secrets = "hush-0001 hush-0002 hush-0003 hush-0004-abcdefghijklm hush-0005 hush-0006"
    assert redact(f"{secrets} hush_0007_abcdefghijklm").split() == ["[redacted]"] * 7
    plain = "debug /home/me/projects mcp-server-filesystem"
    assert redact(plain) == plain
