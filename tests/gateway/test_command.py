import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from agent_tool_router import Router
from agent_tool_router.cli import main
from tests.support.mcp_gateway import (
    COMMAND,
    PATH,
    PATIENCE,
    Child,
    call,
    connect,
    error_of,
    found,
    listed,
    search,
    until,
)

pytestmark = pytest.mark.anyio


def write_config(folder, **servers):
    path = folder / "mcp.json"
    path.write_text(json.dumps({"mcpServers": servers}))
    return str(path)


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as end:
        main([str(argument) for argument in arguments])
    return end.value.code, capsys.readouterr().err


@contextlib.contextmanager
def process(*arguments, **options):
    with subprocess.Popen([*COMMAND, *arguments], stdin=subprocess.PIPE, **options) as gateway:
        try:
            yield gateway
        finally:
            gateway.kill()


async def test_real_servers_over_stdio(tmp_path):
    repo, home = tmp_path / "repo", tmp_path / "home"
    home.mkdir()
    subprocess.run(["git", "init", "-q", repo], check=True)
    (repo / "notes.txt").write_text("hello")
    config = write_config(
        tmp_path,
        git={"command": "mcp-server-git"},
        time={"command": "mcp-server-time", "args": ["--local-timezone", "UTC"]},
        # As in a client's own file. It must not start itself.
        router={"command": COMMAND[0], "args": [*COMMAND[1:], "--config", f"{tmp_path}/mcp.json"]},
    )
    env = {"PATH": PATH, "HOME": str(home), "PYTHONPATH": os.getcwd()}
    env["AGENT_TOOL_ROUTER_CACHE"] = os.environ["AGENT_TOOL_ROUTER_CACHE"]
    arguments = [*COMMAND[1:], "--config", config, "--pin", "get_current_time", "--deny", "*reset"]
    gateway = StdioServerParameters(command=COMMAND[0], args=arguments, env=env, cwd=home)
    async with Client(gateway, cache=None) as client:
        times = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        assert "T21:00" in (await call(client, "time__convert_time", **times)).content[0].text
        add = {
            "name": "git__git_add",
            "arguments": {"repo_path": str(repo), "files": ["notes.txt"]},
        }
        assert "not marked read-only" in error_of(
            await client.call_tool("call_read_only_tool", add)
        )
        assert not (await client.call_tool("call_tool", add)).is_error

        result = await search(client, "show the status of the git working tree")
        assert "unavailable_servers" not in result
        assert result["tools"][0]["name"] == "git__git_status"
        status = {"name": "git__git_status", "arguments": {"repo_path": str(repo)}}
        assert (
            "new file:" in (await client.call_tool("call_read_only_tool", status)).content[0].text
        )

        names = await found(client, "git_reset", limit=25)
        assert "git__git_reset" not in names
        assert {name.partition("__")[0] for name in names} == {"git", "time"}
        assert (await listed(client))[3:] == ["time__get_current_time"]
        assert (await client.call_tool("time__get_current_time", {"timezone": "Mars"})).is_error
    assert not list(home.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
async def test_no_child_outlives_the_gateway(tmp_path):
    async def end_by(ending):
        folder = tmp_path / str(ending)
        folder.mkdir()
        child = Child(folder, "child", "stubborn")
        with process("--config", write_config(folder, child=child.config)) as gateway:
            await until(lambda: len(child.living()) == 2)
            gateway.send_signal(ending) if ending else gateway.stdin.close()
            await until(lambda: gateway.poll() is not None)
            assert gateway.returncode == -ending
            with anyio.fail_after(30):  # Left alone, they run for two minutes.
                await until(lambda: not child.living())

    async with anyio.create_task_group() as tasks:
        for ending in (0, signal.SIGTERM, signal.SIGKILL):
            tasks.start_soon(end_by, ending)


async def test_use_then_train_then_a_better_ranking(tmp_path, shop, capsys):
    # The team's own words, which say nothing of what the tools do.
    habits = {
        "do the blue folder routine": "shop__send_invoice",
        "run a night owl": "shop__list_primes",
        "time for the usual friday thing": "shop__files_compress_all",
        "give it the walrus treatment": "shop__delete_customer",
    }
    server = {"url": shop.url, "headers": {"Authorization": "Bearer key-of-the-shop"}}
    log, model = tmp_path / "log.jsonl", tmp_path / "model"

    async def right(client):
        await call(client, "shop__get_forecast")
        return [await found(client, f"please {q}", limit=1) == [t] for q, t in habits.items()]

    async with connect({"shop": server}, log=log) as client:
        before = await right(client)
        for _ in range(4):
            for query, tool in habits.items():
                await search(client, query, limit=25)
                await call(client, tool, text="private-argument")
        await search(client, "forecast with key-of-the-shop")
        await call(client, "shop__get_forecast")
    assert run(capsys, "train", "--traces", log, "--out", model)[0] == 0

    options = ["--config", write_config(tmp_path, shop=server), "--model", model, "--log", log]
    env = os.environ | {"AGENT_TOOL_ROUTER_TOKEN": "sesame"}
    with process(*options, "--port", "0", env=env, stderr=subprocess.PIPE, text=True) as gateway:
        url = gateway.stderr.readline().removeprefix("listening: ").strip()
        assert url.startswith("http://127.0.0.1:")
        async with httpx2.AsyncClient(timeout=PATIENCE) as http:
            assert (await http.post(url)).status_code == 401
            http.headers["authorization"] = "Bearer sesame"
            async with Client(streamable_http_client(url, http_client=http)) as client:
                after = await right(client)
                await search(client, "weather forecast")
                await call(client, "shop__get_forecast")
    assert all(after) and sum(before) <= 2
    assert "private-argument" not in log.read_text() and "key-of-the-shop" not in log.read_text()
    assert len(log.read_text().splitlines()) == 18


@pytest.mark.parametrize("saved_model", [False, True])
async def test_hints_steer_a_search_and_never_reach_the_client(tmp_path, saved_model):
    config = write_config(tmp_path, child=Child(tmp_path, "child").config)
    example, hints, errors = "repeat the walrus", tmp_path / "hints.json", tmp_path / "errors"
    entries = {"freeze": {"examples": [example], "needs": ["grow"]}, "child__ecko": {}}
    hints.write_text(json.dumps({"tools": entries}))
    arguments = [*COMMAND[1:], "--config", config, "--hints", str(hints)]
    if saved_model:  # Its tool of the same name must not take the hints for itself.
        Router.from_tools({"old": [("freeze", "Freeze a card.")]}).save(tmp_path / "model")
        arguments += ["--model", str(tmp_path / "model")]
    env = {"PYTHONPATH": os.getcwd(), "AGENT_TOOL_ROUTER_CACHE": str(tmp_path / "cache")}
    gateway = StdioServerParameters(command=COMMAND[0], args=arguments, env=env)
    with errors.open("w") as log:
        async with Client(stdio_client(gateway, log), cache=None) as client:
            await call(client, "child__environment")  # Waits for the server to start.
            result = await client.call_tool("search_tools", {"query": example, "limit": 25})
            assert result.structured_content["tools"][0]["name"] == "child__freeze"
            sent = result.model_dump_json() + (await client.list_tools()).model_dump_json()
            assert "walrus" not in sent and '"needs"' not in sent
            await until(errors.read_text)
    (warning,) = errors.read_text().splitlines()
    assert "no single tool named 'child__ecko'. The nearest names: child__echo" in warning


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--deny", "gti__git_reset"], "deny: 'gti__git_reset' names no enabled server"),
        (["--port", "0", "--host", "0.0.0.0"], "without a token"),
        (["--host", "127.0.0.1"], "need --port"),
        (["--hints", "CONFIG"], "has the unknown key 'mcpServers'"),
        (["--call-timeout", "0"], "the call timeout must be"),
        (["--log", "CONFIG"], "holds something other than traces"),
        (["--port", "TAKEN"], "cannot listen on 127.0.0.1 port"),
    ],
)
def test_a_bad_option_is_refused_before_a_server_starts(
    tmp_path, capsys, monkeypatch, options, problem
):
    monkeypatch.delenv("AGENT_TOOL_ROUTER_TOKEN", raising=False)
    child = Child(tmp_path, "git")
    config = write_config(tmp_path, git=child.config)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        values = {"CONFIG": config, "TAKEN": taken.getsockname()[1]}
        options = [values.get(option, option) for option in options]
        status, told = run(capsys, "gateway", "--config", config, *options)
    assert status == 1 and problem in told
    assert not child.events("start")


def test_a_bad_config(tmp_path, capsys):
    config = write_config(tmp_path, git={"command": "x", "args": "a b"})
    problem = f"error: {config}: server 'git': 'args' must be a list of texts\n"
    assert run(capsys, "gateway", "--config", config) == (1, problem)
    write_config(tmp_path, git={"disabled": True})
    assert "no enabled server" in run(capsys, "gateway", "--config", config)[1]
