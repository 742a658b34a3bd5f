import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROGRAM = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit("the network was used")
sys.addaudithook(refuse)
from agent_tool_router import Router
query = "I want to add a checked bag to my reservation"
print(*Router.from_pretrained().route(query, k=3, history=["update_reservation_flights"]))
print(*Router.from_tools([("play", "Play music"), ("rain", "The forecast")]).route("会下雨吗", 1))
"""


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", ROOT, folder=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_is_small_and_has_one_top_level_name(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert wheel.stat().st_size < 100_000_000
    assert max(file.file_size for file in zipfile.ZipFile(wheel).infolist()) < 50_000_000
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {
        "agent_tool_router"
    }
    assert "agent_tool_router/py.typed" in names


def test_the_wheel_routes_in_a_new_environment_with_no_network(wheel, tmp_path):
    run(sys.executable, "-m", "venv", "env", folder=tmp_path)
    python = tmp_path / "env" / "bin" / "python"
    run(python, "-m", "pip", "install", "-q", "--no-compile", wheel, folder=tmp_path)
    printed = run(python, "-c", PROGRAM, folder=tmp_path).split()
    assert {"update_reservation_baggages", "rain"} <= set(printed)
    assert "torch" not in run(python, "-m", "pip", "list", folder=tmp_path)
    command = python.with_name("agent-tool-router")
    assert "git__git_status" in run(command, "route", "git_status", folder=tmp_path)
