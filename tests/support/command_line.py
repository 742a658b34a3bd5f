"""Run `agent-tool-router`, in this process or in its own."""

import contextlib
import io
import json
import logging
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from agent_tool_router.cli import main

ROOT = Path(__file__).parents[2]
TOOLS, TRACES, LABELLED = (
    ROOT / "examples" / "data" / name for name in ("tools.json", "traces.jsonl", "labelled.jsonl")
)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def warnings(self):
        return re.findall("^warning: (.*)", self.err, re.MULTILINE)

    def error(self, status=1):
        """The one line of a command that was refused."""
        assert (self.status, self.out) == (status, ""), self.err
        (line,) = [line for line in self.err.splitlines() if not line.endswith("...")]
        assert line.startswith("error: ")
        return line


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        # Logging is as in a new process, and is put back afterwards.
        mock.patch.object(logging.root, "handlers", []),
        mock.patch.object(logging, "lastResort"),
        pytest.raises(SystemExit) as end,
    ):
        main(list(map(str, arguments)))
    return Outcome(end.value.code, out.getvalue(), err.getvalue())


def start(*arguments, **options):
    command = [sys.executable, "-m", "agent_tool_router", *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=ROOT, **pipes | {"preexec_fn": _heed_ctrl_c} | options)


def _heed_ctrl_c():
    """A shell's background job inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
