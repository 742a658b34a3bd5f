"""Speed and memory, beside the classic formula on the same catalog. Linux only."""

import json
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.classic import Classic
from benchmarks.record import save_result
from training.bundle import bundled_tools, training_traces

_ROUNDS = 3


def in_child(name: str, argument: object = "", **variables: str) -> dict[str, Any]:
    """Run one measurement in a new process, with an empty embedding cache and the hub offline."""
    command = [sys.executable, "-m", "benchmarks.speed_child", name, str(argument)]
    with tempfile.TemporaryDirectory() as cache:
        variables |= {"AGENT_TOOL_ROUTER_CACHE": cache, "HF_HUB_OFFLINE": "1"}
        environment = os.environ | variables
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
            assert child.stdout is not None
            first = child.stdout.readline()
            started = {} if first.strip() else {"first answer s": time.perf_counter() - start}
            return dict(json.loads(first + child.stdout.read())) | started


def medians(runs: list[Any]) -> Any:
    if isinstance(runs[0], dict):
        return {key: medians([run[key] for run in runs]) for key in runs[0]}
    return statistics.median(runs)


def beside_classic() -> dict[str, Any]:
    classic = Classic(bundled_tools())
    classic.fit_transitions(trace for traces in training_traces().values() for trace in traces)
    with tempfile.TemporaryDirectory() as folder:
        (index := Path(folder, "classic")).write_bytes(pickle.dumps(classic))
        rounds = [
            {
                "ours": in_child("ours"),
                # By default the threads of OpenBLAS and of torch fight for the cores.
                "classic, tuned": in_child("classic", index, OPENBLAS_NUM_THREADS="1"),
                "classic": in_child("classic", index),
            }
            for _ in range(_ROUNDS)
        ]
    return {"tools": len(classic.names), **medians(rounds)}


def main() -> None:
    results = beside_classic()
    results["scale"] = {size: in_child("scale", size) for size in (1000, 10_000, 100_000)}
    results["fitting"] = {count: in_child("fitting", count) for count in (20_000, 1_000_000)}
    save_result("speed", results)


if __name__ == "__main__":
    main()
