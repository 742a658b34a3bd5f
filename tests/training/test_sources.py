import shutil

import pytest

from agent_tool_router import InputError
from training.corpora.sources import digest, fetch


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_an_npm_package_is_packed_and_only_its_pinned_files_are_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("npm_config_offline", "true")
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm"))
    (package := tmp_path / "specs").mkdir()
    source = {"npm": str(package), "files": ["a.json"], "sha256": "0"}
    folder = tmp_path / "cache" / "specs"
    with pytest.raises(InputError, match=r"cannot download .*ENOENT"):
        fetch(source, folder)
    (package / "package.json").write_text('{"name": "specs", "version": "1.0.0"}')
    (package / "a.json").write_text("[]")
    with pytest.raises(InputError, match="the files hash to"):
        fetch(source, folder)
    source["sha256"] = digest(package, source["files"])
    fetch(source, folder)
    assert sorted(folder.parent.rglob("*")) == [folder, folder / "a.json"]
