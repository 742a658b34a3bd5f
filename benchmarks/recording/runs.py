"""The tasks, and the file of finished runs."""

import fcntl
import json
from pathlib import Path
from typing import Any

TASKS = Path(__file__).with_name("tasks.jsonl")
RUNS = Path(__file__).parents[1] / "data" / "recorded-runs.jsonl"


class RecordingError(Exception):
    """A command cannot be carried out."""


def find_task(task_id: str) -> dict[str, str]:
    for line in TASKS.read_bytes().splitlines():
        task: dict[str, str] = json.loads(line)
        if task["id"] == task_id:
            return task
    raise RecordingError(f"{TASKS.name} has no task {task_id!r}")


def is_recorded(task_id: str) -> bool:
    if not RUNS.exists():
        return False
    with RUNS.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return any(json.loads(line)["id"] == task_id for line in file)


def append_run(task: dict[str, str], steps: list[dict[str, Any]]) -> None:
    given = {key: task[key] for key in ("id", "system", "task") if key in task}
    line = json.dumps({"catalog": "recorded", **given, "steps": steps}, ensure_ascii=False)
    with RUNS.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(line.encode(errors="replace") + b"\n")
