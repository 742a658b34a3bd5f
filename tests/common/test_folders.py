import platformdirs
import pytest
from platformdirs.macos import MacOS

from agent_tool_router.common.folders import FOLDER_VARIABLE, cache_folder, data_folder


@pytest.mark.parametrize(
    ("folder", "in_home"), [(cache_folder, ".cache"), (data_folder, ".local/share")]
)
def test_a_folder_that_is_in_use_wins_over_the_systems_own(tmp_path, monkeypatch, folder, in_home):
    for variable in (FOLDER_VARIABLE, "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(platformdirs, "PlatformDirs", MacOS)
    assert folder().is_relative_to(tmp_path / "Library")
    (in_use := tmp_path / in_home / "agent-tool-router").mkdir(parents=True)
    assert folder() == in_use
