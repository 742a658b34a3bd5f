import re
import shlex
import shutil

import pytest
import typer

from agent_tool_router.cli import app
from tests.support.command_line import ROOT, run

MANUAL = (ROOT / "docs" / "cli.md").read_text("utf-8")


def test_the_commands_of_the_manual_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^agent-tool-router (.*)", MANUAL.replace("\\\n", ""), re.MULTILINE)
    assert len(commands) >= 5
    for command in commands:
        outcome = run(*shlex.split(command))
        assert outcome.status == 0, (command, outcome.err)
    assert (tmp_path / "report.html").is_file()


@pytest.mark.parametrize("command", ["route", "train", "bench"])
def test_the_manual_has_every_option(command):
    for parameter in typer.main.get_command(app).commands[command].params:
        names = [*parameter.opts, *parameter.secondary_opts]
        assert any(f"`{name}" in MANUAL for name in names), names


def test_the_hints_page_has_every_option_of_teach():
    page = (ROOT / "docs" / "hints.md").read_text("utf-8")
    for parameter in typer.main.get_command(app).commands["teach"].params:
        assert f"| `{parameter.opts[0]}" in page
