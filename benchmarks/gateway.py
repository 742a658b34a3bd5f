"""The latency that the gateway adds to a call, and its throughput with many HTTP clients.

The official client, the gateway and a server of 200 tools each run in a process of their own.
"""

import asyncio
import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from mcp import Client, StdioServerParameters, types

from benchmarks.gateway_upstream import NAMES
from benchmarks.record import save_result

_UPSTREAM = [sys.executable, str(Path(__file__).with_name("gateway_upstream.py"))]
_GATEWAY = [sys.executable, "-m", "agent_tool_router.cli", "gateway"]
_WARM_UP = 20


def _on_stdio(command: list[str]) -> StdioServerParameters:
    return StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))


@contextlib.contextmanager
def _on_http(command: list[str]) -> Iterator[str]:
    """Run a server command with a free port as its last argument, and yield its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    with subprocess.Popen([*command, str(address[1])]) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(ConnectionError), socket.create_connection(address):
                    break
                time.sleep(0.05)
            else:
                raise RuntimeError(f"{command} ended before it listened")
            yield f"http://127.0.0.1:{address[1]}/mcp"
        finally:
            process.terminate()


async def _timed(call: Awaitable[types.CallToolResult], times: list[float]) -> str:
    start = time.perf_counter()
    result = await call
    times.append(1000 * (time.perf_counter() - start))
    if result.is_error or not isinstance(result.content[0], types.TextContent):
        raise RuntimeError(f"a call failed: {result.content}")
    return result.content[0].text


def _spread(times: list[float]) -> dict[str, float]:
    return {f"p{share} ms": float(np.percentile(times, share)) for share in (50, 99)}


def _through(client: Client, name: str, text: str) -> Awaitable[types.CallToolResult]:
    return client.call_tool("call_tool", {"name": f"echo__{name}", "arguments": {"text": text}})


def _search(client: Client, name: str, tag: str) -> Awaitable[types.CallToolResult]:
    return client.call_tool("search_tools", {"query": f"{name.replace('_', ' my ')} {tag}"})


async def overhead(server: Any, gateway: Any, calls: int) -> dict[str, Any]:
    """Time direct and proxied calls alternately, with the same MCP protocol version."""
    times: dict[str, list[float]] = {"direct": [], "through": [], "search": []}
    names = random.Random(0).choices(NAMES, k=_WARM_UP + calls)
    async with Client(server, mode="legacy") as direct, Client(gateway, mode="legacy") as client:
        for each in (direct, client):
            await each.list_tools()
        await _timed(_search(client, names[0], "first"), [])  # Waits for indexing to end.
        for name in names:
            await _timed(direct.call_tool(name, {"text": "hello"}), times["direct"])
            await _timed(_through(client, name, "hello"), times["through"])
        for number, name in enumerate(names):
            await _timed(_search(client, name, str(number)), times["search"])
    spreads = {kind: _spread(values[_WARM_UP:]) for kind, values in times.items()}
    added = spreads["through"]["p50 ms"] - spreads["direct"]["p50 ms"]
    return {"calls": calls, **spreads, "added at the median ms": added}


async def many_clients(url: str, log: Path, clients: int, steps: int) -> dict[str, Any]:
    """Each client calls its own sequence of tools; the log shows what history each search had."""
    plans = [random.Random(number).sample(NAMES, steps) for number in range(clients)]
    connected = asyncio.Barrier(clients)
    times: dict[str, list[float]] = {"search": [], "call": []}
    began: list[float] = []
    wrong_results = 0

    async def work(number: int) -> None:
        nonlocal wrong_results
        try:
            async with Client(url) as client:
                await connected.wait()
                began.append(time.perf_counter())
                for step, name in enumerate(plans[number]):
                    tag = f"{number}.{step}"
                    await _timed(_search(client, name, tag), times["search"])
                    answer = await _timed(_through(client, name, tag), times["call"])
                    wrong_results += answer != f"{name} {tag}"
        except Exception:
            await connected.abort()
            raise

    async with Client(url) as first:  # Waits for indexing. A search alone is not logged.
        await _timed(_search(first, NAMES[0], "first"), [])
    ends = await asyncio.gather(*map(work, range(clients)), return_exceptions=True)
    errors = [end for end in ends if end is not None]
    if not times["call"]:
        raise BaseExceptionGroup("no client made a call", errors)
    seconds = time.perf_counter() - min(began)
    rows = [json.loads(line) for line in log.read_text("utf-8").splitlines()]
    mixed_up = 0
    for row in rows:
        number, step = map(int, row["query"].rpartition(" ")[2].split("."))
        own = [f"echo__{name}" for name in plans[number][: step + 1]]
        mixed_up += row.get("history", []) + row["calls"] != own
    requests = sum(map(len, times.values()))
    return {
        "clients": clients,
        "requests": requests,
        "requests per s": requests / seconds,
        **{kind: _spread(values) for kind, values in times.items()},
        "clients with an error": len(errors),
        "wrong results": wrong_results,
        "histories checked": len(rows),
        "histories missing": clients * steps - len(rows),
        "histories mixed up": mixed_up,
    }


def measure(calls: int = 500, clients: int = 50, steps: int = 10) -> dict[str, Any]:
    results: dict[str, Any] = {"mcp": metadata.version("mcp"), "tools": len(NAMES)}
    with tempfile.TemporaryDirectory() as folder:
        config, log = Path(folder, "mcp.json"), Path(folder, "log.jsonl")
        echo = {"command": _UPSTREAM[0], "args": _UPSTREAM[1:]}
        config.write_text(json.dumps({"mcpServers": {"echo": echo}}), "utf-8")
        gateway = [*_GATEWAY, "--config", str(config)]
        results["stdio"] = asyncio.run(overhead(_on_stdio(_UPSTREAM), _on_stdio(gateway), calls))
        with _on_http(_UPSTREAM) as direct, _on_http([*gateway, "--port"]) as url:
            results["http"] = asyncio.run(overhead(direct, url, calls))
        with _on_http([*gateway, "--log", str(log), "--port"]) as url:
            results["many clients"] = asyncio.run(many_clients(url, log, clients, steps))
    return results


if __name__ == "__main__":
    save_result("gateway", measured := measure())
    print(json.dumps(measured, indent=1))
