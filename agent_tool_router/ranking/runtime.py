"""Open onnxruntime sessions."""

import os
from typing import Any


def open_session(graph: bytes, threads: int) -> Any:
    # Unless this is set when it is imported, it stores a device id and starts an uploader.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # On first use: it takes a good part of the start-up time.

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Threads spin within a call, but must leave the core to the caller after it.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
