"""Requests per second and latency of `serve` and the Ray example, beside the library's own.

The clients share the machine with the server. Each load lasts a set time. No server is sent a query
twice, so no cache helps, and an answer that differs from the library's counts as an error.
"""

import contextlib
import functools
import http.client
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from agent_tool_router import Router
from agent_tool_router.http_guard import TOKEN_VARIABLE, listen
from agent_tool_router.selector import Selector
from benchmarks.no_network import call_without_network
from benchmarks.record import save_result
from training.corpora.requests import requests
from training.corpora.servers import well_known_tools

Ask = Callable[[str], list[str] | None]
"""The names of the tools for a query, or None if the request failed."""
Row = dict[str, Any]

_SERVE = ["-m", "agent_tool_router.cli", "serve"]
_RAY = [str(Path(__file__).parents[1] / "examples/ray_serve.py"), "--replicas", "2"]
# Endpoint, concurrent clients, and duration in seconds.
LOADS = (("/route", 1, 2.0), ("/route", 32, 5.0), ("/select", 16, 3.0))
_WARM_UP, _K = 16, 5
_START_SECONDS, _STOP_SECONDS, _RAY_SECONDS = 60, 10, 85


@contextlib.contextmanager
def running(arguments: list[str]) -> Iterator[int]:
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    # Not a pipe, which would need draining for as long as any Ray process keeps it open.
    with tempfile.NamedTemporaryFile() as output:
        server = subprocess.Popen(
            [sys.executable, *arguments, "--port", str(port)],
            env=os.environ | {TOKEN_VARIABLE: ""},
            stdout=output,
            stderr=output,
        )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while f"http://127.0.0.1:{port}" not in _announced(output.name):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{arguments} did not start")
                time.sleep(0.1)
            yield port
        finally:
            server.send_signal(signal.SIGINT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(_STOP_SECONDS)
            server.kill()
            server.wait()
            sys.stderr.write(Path(output.name).read_text(errors="replace"))


def _announced(output: str) -> str:
    """The output after "Serving ". Ray logs the address earlier too, before it is ready."""
    return Path(output).read_text(errors="replace").partition("Serving ")[2]


def over_http(port: int, tools: list[dict[str, Any]]) -> dict[str, Ask]:
    local, tools_json = threading.local(), json.dumps(tools)

    def post(path: str, body: str) -> list[str] | None:
        if not hasattr(local, "connection"):
            local.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        try:
            local.connection.request(
                "POST", path, body.encode(), {"Content-Type": "application/json"}
            )
            response = local.connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException):
            local.connection.close()
            return None
        return [t["name"] for t in json.loads(answer)["tools"]] if response.status == 200 else None

    return {
        "/route": lambda q: post("/route", json.dumps({"query": q, "k": _K})),
        "/select": lambda q: post(
            "/select", f'{{"messages":{json.dumps(q)},"tools":{tools_json}}}'
        ),
    }


def under_load(ask: Ask, queries: Sequence[str], clients: int, seconds: float) -> Row:
    """Each client sends its next request as soon as it has an answer."""

    def client(number: int) -> list[tuple[float, str, list[str] | None]]:
        done = []
        for query in queries[number::clients]:
            sent = time.perf_counter()
            answer = ask(query)
            done.append((time.perf_counter() - sent, query, answer))
            if time.perf_counter() > start + seconds:
                break
        return done

    # One at a time, so that each replica encodes a request's tools once.
    for number in range(_WARM_UP):
        ask(f"warm up {number}")
    with ThreadPoolExecutor(clients) as pool:
        start = time.perf_counter()
        done = list(itertools.chain(*pool.map(client, range(clients))))
        rate = len(done) / (time.perf_counter() - start)
    p50, p99 = np.percentile([1000 * took for took, _, _ in done], [50, 99]).tolist()
    figures = {"requests": len(done), "requests/s": rate, "p50 ms": p50, "p99 ms": p99}
    return figures | {"answers": {query: answer for _, query, answer in done}}


def under_loads(asks: dict[str, Ask], loads: Sequence[Any], queries: list[str]) -> list[Row]:
    return [
        {"endpoint": path, "clients": clients}
        | under_load(asks[path], queries[number :: len(loads)], clients, seconds)
        for number, (path, clients, seconds) in enumerate(loads)
    ]


def load_server(arguments: list[str], loads: Any, queries: list[str], tools: Any) -> list[Row]:
    with running(arguments) as port:
        return under_loads(over_http(port, tools), loads, queries)


def measure(loads: Sequence[tuple[str, int, float]] = LOADS) -> dict[str, Any]:
    queries = sorted({case.query for case in requests("train")})
    random.Random(0).shuffle(queries)
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in well_known_tools()
    ]
    router, selector = Router.from_pretrained(), Selector()
    # Cached only so that checking the servers' answers does not rank the same queries again.
    library: dict[str, Ask] = {
        "/route": functools.cache(lambda q: [match.name for match in router.rank(q, _K)]),
        "/select": functools.cache(lambda q: [str(t["name"]) for t in selector.select(q, tools)]),
    }
    rows: list[Row] = []

    def add(system: str, measured: list[Row]) -> None:
        for row in measured:
            answers, right = row.pop("answers"), library[row["endpoint"]]
            if system != "library":
                row["errors"] = sum(answer != right(query) for query, answer in answers.items())
            rows.append({"system": system, **row})
            print(rows[-1], flush=True)

    add("library", under_loads(library, loads, queries))
    add("serve", load_server(_SERVE, loads, queries, tools))
    on_ray = call_without_network(
        "benchmarks.serve:load_server", _RAY, loads, queries, tools, seconds=_RAY_SECONDS
    )
    add("ray, 2 replicas", on_ray)
    return {
        "tools": {"/route": len(router.tools), "/select": len(tools)},
        "servers": {name: metadata.version(name) for name in ("fastapi", "uvicorn", "ray")},
        "loads": rows,
    }


if __name__ == "__main__":
    save_result("serve", measure())
