import re
from pathlib import Path

import typer

from agent_tool_router.cli import app
from agent_tool_router.mcp.config import read_config
from tests.support.mcp_gateway import PATH

PAGE = (Path(__file__).parents[2] / "docs" / "gateway.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_python_example(monkeypatch, capsys):
    monkeypatch.setenv("PATH", PATH)
    (example,) = blocks("python")
    exec(example, {})
    assert "-05:00" in capsys.readouterr().out


def test_the_configs(tmp_path):
    names = []
    for block in blocks("json"):
        (tmp_path / "mcp.json").write_text(block)
        names += [server.name for server in read_config(tmp_path / "mcp.json")]
    assert names == ["git", "time", "tools"]


def test_the_table_has_every_option():
    command = typer.main.get_command(app).commands["gateway"]
    assert set(re.findall(r"^\| `(--[a-z-]+)", PAGE, re.M)) == {p.opts[0] for p in command.params}
