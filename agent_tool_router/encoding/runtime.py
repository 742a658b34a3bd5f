"""Open onnxruntime sessions."""

import ctypes
import os
import weakref
from typing import Any

from agent_tool_router.common.cores import cores

_threaded: weakref.WeakSet[Any] = weakref.WeakSet()


def open_session(graph: bytes, threads: int) -> Any:
    # Unless this is set before the import, onnxruntime stores a device id and starts an uploader.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # Imported lazily, because the import is slow.

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(threads, cores())
    options.log_severity_level = 3
    # Our graphs are already fused wherever fusing makes them faster.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Worker threads may spin during a call, but must free their cores when it returns.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    if options.intra_op_num_threads > 1:
        _threaded.add(session)
    return session


def abandon_inherited_sessions() -> None:
    """Leak sessions in a forked child: freeing one would wait for threads that the child lacks."""
    for session in _threaded:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session._sess))
    _threaded.clear()
