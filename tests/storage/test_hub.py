"""The hub client reads its address when imported, so each program runs in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agent_tool_router import MissingExtraError, ModelError, Router
from tests.support.core_tools import TOOLS
from tests.support.hub_server import Hub
from tests.support.tiny_bert import tiny_bert

SMALL = str(Path(__file__).parent / "format-1" / "model")


@pytest.fixture
def hub():
    server = Hub()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def run(hub, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_DISABLE_XET": "1",
    }

    def run(program):
        opening = "import json; from agent_tool_router import *\n"
        command = [sys.executable, "-c", opening + program]
        return json.loads(subprocess.check_output(command, env=environment, cwd=tmp_path))

    return run


def test_push_and_load_by_revision(hub, run):
    first, second, same, sizes = run(f"""
router = Router.from_pretrained({SMALL!r})
first = router.push_to_hub("team/router", token="made-up")
second = router.with_tools(remove=["run_sql"]).push_to_hub("team/router", token="made-up")
old = Router.from_pretrained("team/router", revision=first)
sizes = [len(old.tools), len(Router.from_pretrained("team/router").tools)]
print(json.dumps([first, second, old.rank("rain") == router.rank("rain"), sizes]))
""")
    assert same
    assert sizes == [len(TOOLS), len(TOOLS) - 1]
    assert len(hub.commits[first]) == len(hub.commits[second])
    created = hub.created["team/router"]
    assert created.get("private") or created.get("visibility") == "private"
    hub.commits.clear()
    cached, error = run("""
cached = len(Router.from_pretrained("team/router", local_files_only=True).tools)
try:
    Router.from_pretrained("team/nothing")
except ModelError as error:
    print(json.dumps([cached, str(error)]))
""")
    assert cached == len(TOOLS) - 1
    assert "'team/nothing' is not a folder here" in error


def test_push_refuses_a_public_repository_and_one_that_holds_something_else(hub, run):
    hub.created |= {"team/open": {}, "team/other": {"private": True}}
    hub.commit("team/other", {"weights.bin": b"mine"})
    errors = run(f"""
errors = []
for name in ("team/open", "team/other"):
    try:
        Router.from_pretrained({SMALL!r}).push_to_hub(name, token="made-up")
    except ModelError as error:
        errors.append(str(error))
print(json.dumps(errors))
""")
    assert "is public" in errors[0]
    assert "does not hold a router" in errors[1]
    assert len(hub.commits) == 1


def test_a_hub_encoder_is_pinned_to_its_commit(hub, run, tmp_path):
    tiny_bert(folder := tmp_path / "bert")
    paths = (path for path in folder.rglob("*") if path.is_file())
    hub.commit(
        "team/bert", {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    )
    scores = "print(json.dumps([m.score for m in router.rank('rain', 5)]))"
    before = run(
        f"router = Router.from_tools({TOOLS}, encoder='team/bert'); router.save('m'); {scores}"
    )
    hub.commit("team/bert", {"config.json": b"{}"})
    shutil.rmtree(tmp_path / "hf")
    assert run(f"router = Router.from_pretrained('m'); {scores}") == pytest.approx(before)


def test_a_folder_encoder_is_carried(tmp_path):
    tiny_bert(tmp_path / "bert")
    router = Router.from_tools(TOOLS, encoder=tmp_path / "bert")
    router.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "bert")
    assert Router.from_pretrained(tmp_path / "model").rank("rain") == router.rank("rain")


def test_bad_encoders(tmp_path, monkeypatch):
    with pytest.raises(ModelError, match="there is no folder"):
        Router.from_tools(TOOLS, encoder=tmp_path / "missing")
    with pytest.raises(ModelError, match="cannot be loaded"):
        Router.from_tools(TOOLS, encoder=tmp_path)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(MissingExtraError, match="'encoder' extra"):
        Router.from_tools(TOOLS, encoder=tmp_path)
