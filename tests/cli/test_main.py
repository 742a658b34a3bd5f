import os
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.cli.terminal import printable
from tests.support.command_line import ROOT, TOOLS, run, start, write_rows

COMMANDS = ("route", "train", "bench", "gateway", "serve", "solve")


def test_no_arguments_list_the_commands():
    outcome = run()
    assert outcome.status == 0
    assert all(f"\n  {name} " in outcome.out for name in (*COMMANDS, "store"))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    _, example = run(command, "--help").out.split("Example", 1)
    assert f"agent-tool-router {command}" in example


def test_version():
    assert run("--version").out.startswith("agent-tool-router ")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rout"], "No such command"),
        (["route"], "Missing argument"),
        (["route", "hello", "--frobnicate"], "--frobnicate"),
        (["route", "hello", "-k", "-1"], "'-k'"),
        (["route", "hello", "--markov-alpha", "2"], "--markov-alpha"),
        (["train", "--out", "somewhere"], "--traces"),
    ],
)
def test_a_usage_error_is_one_line(arguments, cause):
    line = run(*arguments).error(status=2)
    assert cause in line
    assert line.endswith("--help')")


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    name = "clear\x1b[2J\x9b\u202escreen\n"
    tools = write_rows(tmp_path / "tools.jsonl", [{"name": name, "description": "Clear it."}])
    shown = r"clear\x1b[2J\x9b\u202escreen\n"
    assert shown in run("route", "clear the screen", "--tools", tools).out
    assert shown in run("route", "hello", "--tools", tmp_path / name).error()
    as_json = run("route", "clear the screen", "--tools", tools, "--json")
    assert as_json.out.replace("\n", "").isprintable()
    assert as_json.json["tools"][0]["name"] == name


@given(st.text(st.characters(max_codepoint=0x2100) | st.characters()))
def test_printable_text_is_one_line_without_controls(text):
    shown = printable(text)
    assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, shown))
    assert shown == text or not text.isprintable()


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    process = start("route", "cancel my order", "--tools", TOOLS, stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full:
        process = start("--version", stdout=full)
    assert process.communicate()[1] == b"error: No space left on device\n"
    assert process.returncode == 1


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    tools = write_rows(tmp_path / "tools.jsonl", [{"name": "天气", "description": "Weather."}])
    process = start("route", "-", "--tools", tools, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    out, err = process.communicate("天气".encode())
    assert rb"1.000  \u5929\u6c14" in out, err


def test_start_up_imports_nothing_heavy():
    code = "import sys, agent_tool_router.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    heavy = {"bm25s", "fastapi", "huggingface_hub", "mcp", "openai", "pyarrow", "rich", "scipy"}
    assert "agent_tool_router.cli.solve" in loaded
    assert not heavy.intersection(loaded)
