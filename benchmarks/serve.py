"""Requests per second and latency of `serve` and the Ray example, beside the library's own.

The clients share the machine with the server. No query is sent twice, so none is remembered, and
an answer that differs from the library's counts as an error.
"""

import contextlib
import http.client
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from agent_tool_router import Router
from agent_tool_router.http_guard import TOKEN_VARIABLE
from agent_tool_router.selector import Selector
from agent_tool_router.server.listening import listen
from benchmarks.record import save_result
from training.corpora.requests import requests
from training.corpora.servers import well_known_tools

Ask = Callable[[str], list[str] | None]
"""The names of the tools for a query, or None if the request failed."""

SERVERS = {
    "serve": ["-m", "agent_tool_router.cli", "serve"],
    "ray, 2 replicas": [
        str(Path(__file__).parents[1] / "examples/ray_serve.py"),
        "--replicas",
        "2",
    ],
}
# An endpoint, the clients at once, and the requests that they make in all.
LOADS = (("/route", 1, 1000), ("/route", 16, 2000), ("/route", 64, 2000), ("/select", 16, 1000))
_WARM_UP, _K = 100, 5


@contextlib.contextmanager
def running(arguments: list[str]) -> Iterator[int]:
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, *arguments, "--port", str(port)],
        env=os.environ | {TOKEN_VARIABLE: ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as server:
        assert server.stdout is not None
        try:
            for line in server.stdout:
                print(line, end="", file=sys.stderr)
                if line.startswith("Serving "):
                    break
            else:
                raise RuntimeError(f"{arguments} did not start")
            # A full pipe would stop the server.
            threading.Thread(target=sys.stderr.writelines, args=[server.stdout]).start()
            yield port
        finally:
            server.send_signal(signal.SIGINT)
            server.wait()


def over_http(port: int, tools: list[dict[str, Any]]) -> dict[str, Ask]:
    local, tools_json = threading.local(), json.dumps(tools)

    def post(path: str, body: str) -> list[str] | None:
        if not hasattr(local, "connection"):
            local.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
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


def under_load(
    ask: Ask, queries: Sequence[str], clients: int
) -> tuple[dict[str, float], list[Any]]:
    """Each client sends its next request as soon as it has an answer."""

    def timed(query: str) -> tuple[float, list[str] | None]:
        start = time.perf_counter()
        answer = ask(query)
        return time.perf_counter() - start, answer

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(ask, (f"warm up {number}" for number in range(min(_WARM_UP, len(queries))))))
        start = time.perf_counter()
        seconds, answers = zip(*pool.map(timed, queries), strict=True)
        rate = len(queries) / (time.perf_counter() - start)
    p50, p99 = (1000 * np.percentile(seconds, [50, 99])).tolist()
    return {"requests/s": rate, "p50 ms": p50, "p99 ms": p99}, list(answers)


def measure(loads: Sequence[tuple[str, int, int]] = LOADS) -> dict[str, Any]:
    pool = sorted({case.query for case in requests("train")})
    unused = random.Random(0).sample(pool, sum(count for *_, count in loads))
    batches = [[unused.pop() for _ in range(count)] for *_, count in loads]
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
        for tool in well_known_tools()
    ]
    router, selector = Router.from_pretrained(), Selector()
    rows: list[dict[str, Any]] = []
    expected: dict[int, list[Any]] = {}

    def run(system: str, asks: dict[str, Ask]) -> None:
        for number, (path, clients, count) in enumerate(loads):
            figures, answers = under_load(asks[path], batches[number], clients)
            right = expected.setdefault(number, answers)
            errors = sum(ours != theirs for ours, theirs in zip(answers, right, strict=True))
            load = {"endpoint": path, "clients": clients, "requests": count}
            rows.append({"system": system, **load, **figures, "errors": errors})
            print(rows[-1], flush=True)

    run(
        "library",
        {
            "/route": lambda query: [match.name for match in router.rank(query, _K)],
            "/select": lambda query: [str(tool["name"]) for tool in selector.select(query, tools)],
        },
    )
    for system, arguments in SERVERS.items():
        with running(arguments) as port:
            run(system, over_http(port, tools))
    return {
        "tools": {"/route": len(router.tools), "/select": len(tools)},
        "servers": {name: metadata.version(name) for name in ("fastapi", "uvicorn", "ray")},
        "loads": rows,
    }


if __name__ == "__main__":
    save_result("serve", measure())
