"""Open onnxruntime sessions."""

import os
from typing import Any


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def open_session(graph: bytes, threads: int) -> Any:
    # Unless this is set when it is imported, it stores a device id and starts an uploader.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # On first use: it takes a good part of the start-up time.

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(threads, cores())
    options.log_severity_level = 3
    # Our graphs are fused already, wherever that is the faster.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Threads spin within a call, but must leave the core to the caller after it.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
