"""One measurement in a fresh process: `python -m benchmarks.speed_child NAME ARGUMENT`.

Each imports only what it measures, and prints JSON.
"""

import json
import random
import re
import statistics
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from training.corpora.requests import requests
from training.corpora.runs import run_rows

FIRST_QUERY = "I want to add a checked bag to my reservation"


def peak_megabytes() -> float:
    """Peak resident memory. `ru_maxrss` will not do, as a child inherits its parent's."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def latencies(route: Callable[[Any], object], items: Sequence[Any]) -> dict[str, float]:
    """Time one call per item. Items are distinct, so the embedding cache does not help."""
    times = []
    for item in items:
        start = time.perf_counter()
        route(item)
        times.append((time.perf_counter() - start) * 1000)
    return {"median ms": statistics.median(times), "p99 ms": statistics.quantiles(times, n=100)[-1]}


def queries(count: int, start: int = 0) -> list[str]:
    """Distinct English requests with no context, from the test split."""
    texts = sorted(
        {c.query for c in requests("test") if c.gold and not c.context and c.kind != "foreign"}
    )
    return random.Random(0).sample(texts, start + count)[start:]


def long_tasks(count: int) -> list[str]:
    """Texts of 600 characters, cut from the dev runs' longer tasks."""
    text = " ".join(run["task"] for run in run_rows("dev") if len(run["task"]) > 250)
    return textwrap.wrap(text, 600)[:count]


def _warm(router: Any, history: Sequence[str]) -> dict[str, Any]:
    router.route(FIRST_QUERY, 3, history)
    print(flush=True)  # Tells the parent that the first answer is there.
    return {
        "plain": latencies(router.route, queries(400)),
        "with history": latencies(lambda query: router.route(query, 3, history), queries(400, 400)),
        "peak MB": peak_megabytes(),
    }


def ours(_: str) -> dict[str, Any]:
    from agent_tool_router import Router

    router = Router.from_pretrained()
    results = _warm(router, ["update_reservation_flights"])
    batch = queries(400, 800)
    for name, route in (("batch", router.route_batch), ("loop", lambda q: [*map(router.route, q)])):
        router.encoder.embed_message.cache_clear()
        start = time.perf_counter()
        route(batch)
        results[f"{name} per second"] = len(batch) / (time.perf_counter() - start)
    results["long task"] = latencies(router.route, long_tasks(100))
    steps = [case for case in requests("test") if case.context][:300]
    results["with context"] = latencies(
        lambda case: router.route(case.query, 3, case.history, context=case.context), steps
    )
    return results


def start_up(folder: str) -> dict[str, Any]:
    from agent_tool_router import Router

    router = Router.from_pretrained(folder or None)
    router.route(FIRST_QUERY)
    print(flush=True)
    router.route_batch(queries(200))
    return {"peak MB": peak_megabytes()}


def classic(path: str) -> dict[str, Any]:
    """The classic baseline, which like `ours` loads a prebuilt index."""
    import pickle

    return _warm(pickle.loads(Path(path).read_bytes()), ["update_reservation_flights"])


def made_up_tools(count: int) -> list[tuple[str, str]]:
    """Short synthetic tools of words from the dev requests, drawn alike at every catalog size."""
    words = [word for case in requests("dev") for word in re.findall(r"\b[a-z]{3,}\b", case.query)]
    draw = random.Random(0).choices
    numbers = random.Random(0).sample(range(100_000, 1_000_000), count)  # All equally long.
    return [("_".join([*draw(words, k=2), str(n)]), " ".join(draw(words, k=6))) for n in numbers]


def scale(size: str) -> dict[str, Any]:
    from agent_tool_router import Router

    tools, times = made_up_tools(int(size)), []
    for _ in range(1 + 300_000 // len(tools)):  # Equal total work, so equal noise, at each size.
        router, start = None, time.perf_counter()
        router = Router.from_tools(tools)
        router.route(FIRST_QUERY)
        times.append(time.perf_counter() - start)
    assert router is not None
    results = {"build s": times[0], "cached build s": statistics.mean(times[1:])}
    return results | latencies(router.route, queries(300)) | {"peak MB": peak_megabytes()}


def fitting(count: str) -> dict[str, Any]:
    """Traces of one to three calls over 500 tools, with 4,000 real requests as their queries."""
    from agent_tool_router import Router

    tools, draw = made_up_tools(500), random.Random(0)
    texts = [case.query for case in requests("train")][::8][:4000]

    def traces() -> Iterator[dict[str, Any]]:
        for number in range(int(count)):
            calls = [name for name, _ in draw.choices(tools, k=1 + number % 3)]
            yield {"query": texts[number % len(texts)], "calls": calls}

    router, ends = Router.from_tools(tools), {"start": time.perf_counter()}
    fitted = router.fit(
        traces(), progress=lambda stage, *_: ends.update({stage: time.perf_counter()})
    )
    total, encoding = time.perf_counter() - ends["start"], ends["Encoding"] - ends["Reading"]
    times: dict[str, list[float]] = {"unfitted": [], "fitted": []}
    for query in queries(400):
        for name, each in (("unfitted", router), ("fitted", fitted)):
            each.encoder.embed_message.cache_clear()
            start = time.perf_counter()
            each.route(query, 3, [tools[0][0]])
            times[name].append(time.perf_counter() - start)
    return {
        "encoding s": encoding,
        "other s": total - encoding,
        "peak MB": peak_megabytes(),
        "route ratio": statistics.median(times["fitted"]) / statistics.median(times["unfitted"]),
    }


if __name__ == "__main__":
    measurements = {
        function.__name__: function for function in (ours, start_up, classic, scale, fitting)
    }
    print(json.dumps(measurements[sys.argv[1]](sys.argv[2])))
