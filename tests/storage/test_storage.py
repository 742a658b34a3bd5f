import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_tool_router import InputError, ModelError, Router, Tool
from agent_tool_router.storage import folder as folders
from tests.support.core_tools import TOOLS

FORMAT_1 = Path(__file__).parent / "format-1"
TRACES = [{"query": "money back please", "calls": ["find_order", "refund_order"]}] * 3


@pytest.fixture(scope="module")
def small():
    """A router whose encoder is tiny, and so quick to save."""
    return Router.from_pretrained(FORMAT_1 / "model")


@pytest.fixture
def saved(small, tmp_path):
    small.save(tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_round_trip_keeps_everything(tmp_path):
    odd = Tool("s__née/x", "Ünï \ud800", {"properties": {"a": {}}}, metadata={"owner": [1, None]})
    router = Router.from_tools([*TOOLS, odd]).fit(
        [*TRACES, {"query": "x", "calls": [odd.name] * 2}]
    )
    router.save(tmp_path)
    loaded = Router.from_pretrained(str(tmp_path))
    assert (loaded.tools, loaded.sources) == (router.tools, router.sources)
    for each, other in ((loaded, router), (loaded.fit(TRACES), router.fit(TRACES))):
        assert each.rank("ok", 9, ["find_order"]) == other.rank("ok", 9, ["find_order"])
    assert {Path(name).suffix for name in contents(tmp_path)} == {
        ".json",
        ".safetensors",
        ".onnx",
        ".md",
    }
    assert "| logs | usage | 4 |" in (tmp_path / "README.md").read_text()


def test_a_saved_router_lends_its_encoder_and_ranker(small):
    lent = Router.from_tools(TOOLS, encoder=FORMAT_1 / "model")
    assert lent.encoder is small.encoder
    assert lent.rank("rain") != Router.from_tools(TOOLS).rank("rain")


def test_every_file_is_checked(saved):
    for path in (path for path in saved.glob("[!.]*") if path.name != "README.md"):
        data = path.read_bytes()
        for damaged in (data[: len(data) // 2], data[:-1] + b"?"):
            path.write_bytes(damaged)
            with pytest.raises(ModelError, match=f"{path.name} is truncated"):
                Router.from_pretrained(saved)
        path.unlink()
        with pytest.raises(ModelError, match=path.name):
            Router.from_pretrained(saved)
        path.write_bytes(data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "format version 99.*upgrade"),
        ({"format": "other"}, "not ours"),
        ({"files": {"encoder/../../x": "0" * 64}}, "not ours"),
    ],
)
def test_another_manifest_is_neither_read_nor_overwritten(small, saved, change, message):
    manifest = saved / "router.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    before = contents(saved)
    for action in (Router.from_pretrained, small.save):
        with pytest.raises(ModelError, match=message):
            action(saved)
    assert contents(saved) == before


def test_save_refuses_what_is_not_a_model(small, tmp_path):
    (tmp_path / "backup-202401151230.zip").write_text("mine")
    with pytest.raises(ModelError, match="not empty, and is not a saved router"):
        small.save(tmp_path)
    with pytest.raises(ModelError, match="it is a file"):
        small.save(tmp_path / "backup-202401151230.zip")
    assert contents(tmp_path) == {"backup-202401151230.zip": b"mine"}


def test_saving_again_replaces_the_model_and_keeps_the_users_files(small, saved):
    count = len(contents(saved))
    small.with_tools(remove=["run_sql"]).save(saved)
    assert f"over {len(small.tools) - 1} tools" in (saved / "README.md").read_text()
    for name in ("notes.txt", "README.md"):
        (saved / name).write_text("mine")
    small.save(saved)
    assert len(contents(saved)) == count + 1
    assert contents(saved)["notes.txt"] == contents(saved)["README.md"] == b"mine"
    assert Router.from_pretrained(saved).tools == small.tools


def test_a_save_cut_off_at_any_file_leaves_the_old_model(small, saved, tmp_path, monkeypatch):
    before, edited = contents(saved), small.with_tools(remove=["run_sql"])
    write = folders.write_atomically
    for stop in range(len(before) - 1):
        written = []

        def failing(path, data, written=written, stop=stop):
            if len(written) == stop:
                # What a killed process would leave, with no clean-up.
                shutil.copytree(saved, tmp_path / f"killed-{stop}")
                raise KeyboardInterrupt
            written.append(write(path, data))

        monkeypatch.setattr(folders, "write_atomically", failing)
        with pytest.raises(KeyboardInterrupt):
            edited.save(saved)
        assert contents(saved) == before
        assert Router.from_pretrained(tmp_path / f"killed-{stop}").tools == small.tools


def test_saves_and_loads_at_the_same_time(small, saved):
    def save_and_load(name):
        small.with_tools(remove=[name]).save(saved)
        return len(Router.from_pretrained(saved).tools)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, [name for name, _ in TOOLS])) == {len(TOOLS) - 1}


def test_metadata_that_is_not_json_is_refused_before_anything_is_written(small, tmp_path):
    with pytest.raises(InputError, match="tool 'x' cannot be saved"):
        small.with_tools(add=[Tool("x", metadata={"run": print})]).save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_missing_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    with pytest.raises(ModelError, match="there is no such folder"):
        Router.from_pretrained("models/typo")
    with pytest.raises(ModelError, match=r"it has no router\.json"):
        Router.from_pretrained("models")
    with pytest.raises(InputError, match="revision applies to a hub id"):
        Router.from_pretrained(revision="main")
    for name in ("x" * 300, "~nobodyx/m"):
        with pytest.raises(ModelError, match="there is no such folder"):
            Router.from_pretrained(name)
    for name in (7, "a\0b"):
        with pytest.raises(InputError, match="name_or_path must name a folder"):
            Router.from_pretrained(name)


def test_a_save_does_not_undo_one_made_since_the_load(saved, tmp_path):
    first, second = (Router.from_pretrained(saved) for _ in range(2))
    first.fit(TRACES).save(saved)
    before, late = contents(saved), second.fit(TRACES[:1])
    with pytest.raises(ModelError, match="another router was saved there since"):
        late.save(saved)
    assert contents(saved) == before
    late.save(tmp_path / "elsewhere")
    first.fit(TRACES[:2]).save(saved)  # Over its own save.
    assert Router.from_pretrained(saved).sources[-1]["count"] == 2
