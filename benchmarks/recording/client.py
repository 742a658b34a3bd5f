"""Start a run's background process, and talk to it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.recording.runs import RecordingError, find_task, is_recorded


def socket_path(task_id: str) -> Path:
    folder = Path(tempfile.gettempdir()) / f"recording-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{find_task(task_id)['id']}.socket"


def start(task_id: str) -> str:
    task = find_task(task_id)
    if is_recorded(task_id):
        raise RecordingError(f"{task_id} is recorded already")
    log = socket_path(task_id).with_suffix(".log")
    with log.open("ab") as errors:
        process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.recording.daemon", task_id],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
            text=True,
        )
    assert process.stdout
    if (status := process.stdout.readline().strip()) != "ready":
        raise RecordingError(status or f"the run did not start: see {log}")
    system = f"SYSTEM: {task['system']}\n\n" if "system" in task else ""
    return f"{system}USER: {task['task']}"


def ask(task_id: str, command: str, **fields: Any) -> str:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(str(socket_path(task_id)))
        except (FileNotFoundError, ConnectionRefusedError):
            raise RecordingError(f"{task_id} is not open") from None
        connection.sendall(json.dumps({"command": command, **fields}).encode() + b"\n")
        line = connection.makefile("rb").readline()
    reply = json.loads(line) if line else {"error": f"the process of {task_id} has died"}
    if "error" in reply:
        raise RecordingError(reply["error"])
    return str(reply["text"])
