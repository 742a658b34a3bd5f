"""Where the user's caches and data are kept."""

import os
from pathlib import Path

FOLDER_VARIABLE = "AGENT_TOOL_ROUTER_CACHE"


def cache_folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-tool-router"
