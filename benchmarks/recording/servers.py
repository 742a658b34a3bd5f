"""The eight servers of the recorded runs: how each is started, and their tools."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from agent_tool_router.tools import Tool, read_tool
from benchmarks.recording.connection import Connection
from benchmarks.recording.runs import RecordingError
from benchmarks.recording.workspace import DATABASE, GIT_SETTINGS, MEMORY, REPOSITORY
from training.corpora.list_servers import COMMANDS
from training.corpora.servers import well_known_tools
from training.corpora.sources import corpora_folder, read_json

WELL_KNOWN = ("filesystem", "git", "memory", "playwright", "time")
OTHERS = {
    # This server does not start with version 2 of the SDK.
    "sqlite": "uvx --with mcp==1.26.0 mcp-server-sqlite@2025.4.25",
    "spreadsheet": "uvx excel-mcp-server@2.2.2 stdio",
    "word": "uvx --with fastmcp==4.2.12 --from office-word-mcp-server==1.1.11 word_mcp_server",
}
# What npx and uvx need to run. No other environment variable is passed on.
_INHERITED = (
    *("path", "home", "npm_config_", "uv_", "node_", "ssl_"),
    *("http_proxy", "https_proxy", "no_proxy"),
)


def recorded_tools() -> list[Tool]:
    """The tools of all eight servers, named `server__tool`."""
    tools = [tool for tool in well_known_tools() if tool.name.split("__")[0] in WELL_KNOWN]
    for server in OTHERS:
        if not (path := _listing(server)).exists():
            raise RecordingError(
                f"{path} is missing: run python -m benchmarks.recording list-servers"
            )
        tools += [read_tool(entry, server) for entry in read_json(path)["tools"]]
    return tools


def save_listings() -> str:
    lines = []
    for server in OTHERS:
        with tempfile.TemporaryDirectory() as scratch:
            (Path(scratch) / "workspace").mkdir()
            connection = connect(server, Path(scratch), site="")
            try:
                tools = connection.request("tools/list", {})["tools"]
            finally:
                connection.close()
        path = _listing(server)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(json.dumps({"tools": tools}, indent=1).encode())
        lines.append(f"{server}: {len(tools)} tools")
    return "\n".join(lines)


def connect(server: str, folder: Path, site: str) -> Connection:
    """Start a server in a folder that `workspace.build` has filled."""
    files = folder / "workspace"
    options = {
        "git": ["--repository", str(files / REPOSITORY)],
        "sqlite": ["--db-path", str(folder / DATABASE)],
        "spreadsheet": ["--allow-dir", str(files)],
        "playwright": [
            *("--headless", "--isolated", "--no-sandbox"),
            *("--executable-path", shutil.which("chromium") or "chromium"),
            # The site is also the browser's proxy, and refuses to pass any request on.
            *("--allowed-origins", f"http://{site}", "--proxy-server", f"http://{site}"),
        ],
    }
    env = {k: v for k, v in os.environ.items() if k.lower().startswith(_INHERITED)}
    env |= GIT_SETTINGS | {
        "TZ": "UTC",
        "MEMORY_FILE_PATH": str(folder / MEMORY),
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "npm_config_prefer_offline": "true",
    }
    return Connection([*(COMMANDS | OTHERS)[server].split(), *options.get(server, [])], files, env)


def _listing(server: str) -> Path:
    return corpora_folder() / "recorded-servers" / f"{server}.json"
