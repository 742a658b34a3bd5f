"""The background process of one open run. It answers one command at a time on a Unix socket."""

import contextlib
import fcntl
import json
import socket
import sys
import tempfile
from pathlib import Path

from benchmarks.recording.client import socket_path
from benchmarks.recording.recorder import Recorder
from benchmarks.recording.runs import RecordingError, find_task

IDLE_SECONDS = 3600


def answer(connection: socket.socket, recorder: Recorder) -> bool:
    """Carry out one command, and return whether the run is still open."""
    request = json.loads(connection.makefile("rb").readline())
    is_open = True
    try:
        if request["command"] == "step":
            reply = {"text": recorder.step(request["say"], request["calls"])}
        elif request["command"] == "finish":
            reply, is_open = {"text": recorder.finish(request["say"])}, False
        else:
            reply, is_open = {"text": "discarded"}, False
    except RecordingError as error:
        reply = {"error": str(error)}
    if not is_open:
        recorder.close()
    with contextlib.suppress(ConnectionError):
        connection.sendall(json.dumps(reply).encode() + b"\n")
    return is_open


def serve(task_id: str) -> None:
    address = socket_path(task_id)
    with contextlib.ExitStack() as stack:
        lock = stack.enter_context(address.with_suffix(".lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RecordingError(f"{task_id} is open already") from None
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        recorder = Recorder(find_task(task_id), Path(folder).resolve())
        stack.callback(recorder.close)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        address.unlink(missing_ok=True)
        listener.bind(str(address))
        stack.callback(address.unlink)
        listener.listen()
        listener.settimeout(IDLE_SECONDS)
        print("ready", flush=True)
        while True:
            with listener.accept()[0] as connection:
                if not answer(connection, recorder):
                    return


if __name__ == "__main__":
    try:
        serve(sys.argv[1])
    except RecordingError as error:
        print(error)
