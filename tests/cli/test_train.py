import contextlib
import json
import os
import pty
import re
import shutil
import signal
import sys

import pytest

from agent_tool_router import Router
from tests.support.command_line import TOOLS, TRACES, contents, run, start, write_rows
from tests.support.messages import calls, user

ROWS = [
    {"query": "get me a manager", "calls": ["escalate"]},
    {"query": "where is my parcel", "calls": ["get_order", "track_shipment"]},
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "new" / "router"
    return out, run("train", "--tools", TOOLS, "--traces", TRACES, "--out", out)


@pytest.fixture
def old(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "old")


def test_the_saved_router_has_learned_the_logs(trained):
    out, outcome = trained
    saved, checked = outcome.out.splitlines()
    assert saved == f"Saved a router of 30 tools, fitted on 148 traces, to {out}."
    assert checked.startswith("Fitting helped: on 107 held-out tasks, top-1 went from ")
    assert outcome.err.splitlines() == ["Reading...", "Encoding...", "Fitting...", "Checking..."]
    answer = run("route", "I want to talk to a manager", "--model", out, "--json").json
    assert answer["tools"][0]["name"] == "escalate"


def test_logs_alone_are_enough_and_progress_shows_on_a_terminal(tmp_path):
    logs = [f"--traces={write_rows(tmp_path / f'{n}.jsonl', [r])}" for n, r in enumerate(ROWS)]
    screen, terminal = pty.openpty()
    out, environment = tmp_path / "router", os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    process = start("train", *logs, "--out", out, "--json", stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    # On Linux, a terminal whose program has ended gives an error.
    with open(screen, "rb", buffering=0) as display, contextlib.suppress(OSError):
        while chunk := display.read(4096):
            shown += chunk
    answer = json.loads(process.communicate()[0])
    assert answer.pop("fitting")["verdict"] == "too few tasks"
    counts = {"tools": 3, "traces": 2, "skipped_rows": 0}
    assert answer == {"out": str(out), "saved": True, "replacing": None, **counts}
    assert re.search(r"Fitting.*━.*\d+/\d+", shown.decode())
    assert Router.from_pretrained(out).route("I want a manager", 1) == ["escalate"]


def test_progress_shows_before_the_last_conversation_is_read(tmp_path, monkeypatch):
    shown = []
    bars = contextlib.nullcontext(lambda *report: shown.append(report))
    monkeypatch.setattr(sys.modules["agent_tool_router.cli.train"], "progress_bars", lambda: bars)
    log = write_rows(tmp_path / "log.jsonl", [[user("pay"), calls(a="pay")]] * 600 + [7])
    assert "log.jsonl:601: " in run("train", "--traces", log, "--out", tmp_path / "out").error()
    assert shown == [("Reading", 0, 0), ("Reading", 500, 0)]


def test_a_model_learns_more_in_place(old, tmp_path):
    log = write_rows(tmp_path / "more.jsonl", [*ROWS, {"query": "old", "calls": ["retired\x1b"]}])
    outcome = run("train", "--model", old, "--traces", log, "--out", old, "--json")
    assert outcome.json["traces"] == 3
    assert r"not in the catalog: 'retired\x1b'" in outcome.err.split("warning: ")[1]
    counts = [s["count"] for s in Router.from_pretrained(old).sources if s["name"] == "logs"]
    assert counts == [148, 3]


@pytest.mark.parametrize(
    ("out", "cause"),
    [(".", "not empty"), ("notes.txt", "it is a file"), ("notes.txt/router", "is not a folder")],
)
def test_out_is_checked_before_the_logs_are_read(tmp_path, out, cause):
    (tmp_path / "notes.txt").write_text("mine")
    assert cause in run("train", "--traces", "absent.jsonl", "--out", tmp_path / out).error()
    assert contents(tmp_path) == {"notes.txt": b"mine"}


def test_a_bad_row_stops_it_unless_skipped(tmp_path):
    log, out = tmp_path / "log.jsonl", tmp_path / "router"
    log.write_text(f'{json.dumps(ROWS[0])}\n{{"query": 7, "calls": []}}\n{{"query\n')
    assert "log.jsonl:2: " in run("train", "--traces", log, "--out", out).error()
    assert not out.exists()
    outcome = run("train", "--traces", log, "--out", out, "--skip-bad-rows")
    second, third = [line for line in outcome.err.splitlines() if line.startswith("skipped: ")]
    assert "log.jsonl:2: " in second and "log.jsonl:3: " in third
    assert outcome.out.splitlines()[0].endswith("Skipped 2 bad rows.")


def test_logs_that_teach_nothing_do_not_replace_a_model(old, tmp_path):
    before = contents(old)
    log = write_rows(tmp_path / "chat.jsonl", [{"query": "hello", "calls": []}])
    assert "no tool call" in run("train", "--tools", TOOLS, "--traces", log, "--out", old).error()
    assert contents(old) == before


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_leaves_the_old_model_whole(old, tmp_path, sent, status):
    before = contents(old)
    rows = ({"query": "where is it", "calls": ["get_order", "track_shipment"]} for _ in range(4000))
    process = start("train", "--traces", write_rows(tmp_path / "long.jsonl", rows), "--out", old)
    assert b"Fitting...\n" in iter(process.stderr.readline, b"")
    process.send_signal(sent)
    assert (process.communicate(), process.returncode) == ((b"", b""), status)
    assert contents(old) == before
    assert len(Router.from_pretrained(old).tools) == 30


def test_two_runs_that_add_to_one_folder_both_count(old, tmp_path):
    logs = [write_rows(tmp_path / f"{count}.jsonl", ROWS * count) for count in (2, 3)]
    runs = [start("train", "--model", old, "--traces", log, "--out", old) for log in logs]
    for process in runs:
        out, err = process.communicate()
        assert out.startswith(b"Saved"), err
    counts = [s["count"] for s in Router.from_pretrained(old).sources if s["part"] == "usage"]
    assert sum(counts) == 148 + 4 + 6
