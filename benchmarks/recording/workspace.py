"""Build a fresh copy of a made-up coffee roaster's files, from the model-written `content/`."""

import contextlib
import json
import os
import sqlite3
import subprocess
import tomllib
from pathlib import Path
from typing import Any

DATABASE, MEMORY, REPOSITORY = "company.db", "memory.jsonl", "webshop"
GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_CONTENT = Path(__file__).with_name("content")


def build(folder: Path) -> None:
    """Write `workspace/`, and beside it what only one server sees: database, memory and site."""
    files = folder / "workspace"
    _write(files, _read("files"))
    _build_repository(files / REPOSITORY)
    office = [str(Path(__file__).with_name("office.py")), str(_CONTENT / "office.toml"), str(files)]
    subprocess.run(["uv", "run", "--quiet", "--script", *office], check=True)
    with contextlib.closing(sqlite3.connect(folder / DATABASE)) as database:
        database.executescript((_CONTENT / "database.sql").read_text("utf-8"))
    graph = [{"type": kind, **item} for kind, items in _read("memory").items() for item in items]
    _write(folder, {MEMORY: "\n".join(map(json.dumps, graph))})
    site = _read("site")
    pages = {name: site["layout"].format(**page) for name, page in site["pages"].items()}
    _write(folder / "site", pages)


def _build_repository(folder: Path) -> None:
    def git(*args: str, **settings: str) -> None:
        env = {"PATH": os.environ["PATH"]} | GIT_SETTINGS | settings
        subprocess.run(["git", *args], cwd=folder, env=env, check=True, capture_output=True)

    history = _read("repository")
    folder.mkdir()
    git("init", "--initial-branch=main")
    for key, value in history["user"].items():
        git("config", f"user.{key}", value)
    for commit in history["commits"]:
        if "checkout" in commit:
            git("checkout", *commit["checkout"].split())
        _write(folder, commit["files"])
        git("add", "--all")
        date, message = commit["date"], commit["message"]
        git(
            "commit",
            "--author",
            commit["by"],
            "--date",
            date,
            "-m",
            message,
            GIT_COMMITTER_DATE=date,
        )
    _write(folder, history["uncommitted"])


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((_CONTENT / f"{name}.toml").read_text("utf-8"))


def _write(folder: Path, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
