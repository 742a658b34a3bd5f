"""Where the user's caches and data are kept."""

import os
from pathlib import Path

import platformdirs

FOLDER_VARIABLE = "AGENT_TOOL_ROUTER_CACHE"
_NAME = "agent-tool-router"


def cache_folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or default_cache_folder())


def default_cache_folder() -> Path:
    return _xdg("XDG_CACHE_HOME", ".cache") or platformdirs.user_cache_path(_NAME, False)


def data_folder() -> Path:
    return _xdg("XDG_DATA_HOME", ".local/share") or platformdirs.user_data_path(_NAME, False)


def _xdg(variable: str, in_home: str) -> Path | None:
    """The XDG folder, if it exists. It is preferred on every OS, as it may hold saved files."""
    folder = Path(os.environ.get(variable) or Path.home() / in_home, _NAME)
    return folder if os.path.isdir(folder) else None
