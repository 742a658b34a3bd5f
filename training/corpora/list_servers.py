"""Rebuild the corpora `mcp-servers` and `registry-servers` from each server's pinned version.

    python -m training.corpora.list_servers

It needs `npx`, `uvx`, the `mcp` extra, and a Python 3.12 that uv can find or fetch.
Files that are there already are kept. The servers of registry_servers.json get dummy credentials
and an empty home folder, so a registry mirror for them must be set in environment variables.
"""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import anyio
from mcp import StdioServerParameters, stdio_client
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher

from agent_tool_router.errors import RouterError
from training.corpora.servers import REGISTRY
from training.corpora.sources import _download, corpora_folder, corpus_folder, read_json

_NPX, _REFERENCE = "npx --yes", "@modelcontextprotocol/server"
COMMANDS = {
    "chrome-devtools": f"{_NPX} chrome-devtools-mcp@1.13.0 --no-usage-statistics",
    "everything": f"{_NPX} {_REFERENCE}-everything@2026.8.31",
    "fetch": "uvx mcp-server-fetch@2026.10.24",
    "filesystem": f"{_NPX} {_REFERENCE}-filesystem@2026.8.31 .",
    "git": "uvx mcp-server-git@2026.10.19",
    "memory": f"{_NPX} {_REFERENCE}-memory@2026.8.31",
    "notion": f"{_NPX} @notionhq/notion-mcp-server@2.5.2",
    "playwright": f"{_NPX} @playwright/mcp@0.0.86",
    "sequential-thinking": f"{_NPX} {_REFERENCE}-sequential-thinking@2026.8.31",
    "time": "uvx mcp-server-time@2026.10.19",
}
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "list-servers", "version": "1"},
}
_GITHUB = "github/github-mcp-server/archive/64a49f34d076b6f5917dae1424521d43c7bcae84.tar.gz"
_SNAPSHOTS = "pkg/github/__toolsnaps__/*.snap"
# What npx and uvx need to reach a registry. No other environment variable is passed on.
_REGISTRY_SETTINGS = (
    "npm_config_",
    "uv_",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "ssl_",
    "node_",
)
# Take dependencies as of this day too, since they write the schemas.
_AS_OF = dict.fromkeys(("UV_EXCLUDE_NEWER", "npm_config_before"), "2026-12-30T00:00:00Z")
# Listing needs no install script, telemetry, update check or search for cloud credentials.
_QUIET = {
    "npm_config_ignore_scripts": "true",
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "METADATA_SERVER_DETECTION": "none",
}


async def served_tools(command: str, scratch: Path, settings: Mapping[str, str]) -> list[Any]:
    program, *args = command.split()
    env = {k: v for k, v in os.environ.items() if k.lower().startswith(_REGISTRY_SETTINGS)}
    env |= {"TZ": "UTC", "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1", **settings}
    server = StdioServerParameters(command=program, args=args, env=env, cwd=scratch)
    # Use raw JSON-RPC, since the SDK's client reorders fields and drops unknown ones.
    async with stdio_client(server) as streams, anyio.create_task_group() as tasks:
        peer: JSONRPCDispatcher[Any] = JSONRPCDispatcher(*streams)
        await tasks.start(peer.run, _ignore, _ignore)
        await peer.send_raw_request("initialize", _HELLO)
        await peer.notify("notifications/initialized", None)
        pages = [await peer.send_raw_request("tools/list", {})]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(await peer.send_raw_request("tools/list", {"cursor": cursor}))
        tasks.cancel_scope.cancel()
    return [tool for page in pages for tool in page["tools"]]


async def _ignore(*message: Any) -> Any:
    return {}


def github_tools(scratch: Path) -> list[Any]:
    """This server needs a token to start, but its repository holds each tool's definition."""
    _download(f"https://github.com/{_GITHUB}", [_SNAPSHOTS], scratch)
    return [read_json(path) for path in sorted(scratch.glob(_SNAPSHOTS))]


def list_tools(name: str, scratch: Path) -> list[Any]:
    if name == "github":
        return github_tools(scratch)
    if name in COMMANDS:
        return asyncio.run(served_tools(COMMANDS[name], scratch, {}))
    server = REGISTRY[name]
    for file, content in server.get("files", {}).items():
        (scratch / file).write_text(json.dumps(content))
    home = dict.fromkeys(("HOME", "USERPROFILE"), str(scratch))
    settings = _AS_OF | _QUIET | home | server.get("env", {})
    return asyncio.run(served_tools(server["command"], scratch, settings))


def rebuild(corpus: str, names: list[str]) -> None:
    folder = corpora_folder() / corpus
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        if (path := folder / f"{name}.json").exists():
            continue
        with tempfile.TemporaryDirectory() as scratch:
            try:
                tools = list_tools(name, Path(scratch))
            except ExceptionGroup as error:
                raise RouterError(f"{name} did not list its tools; see its output above") from error
        path.write_bytes(json.dumps({"tools": tools}, indent=1).encode())
        print(f"{name}: {len(tools)} tools", flush=True)
    print(f"{corpus_folder(corpus)} has the pinned hash")


def main() -> None:
    rebuild("mcp-servers", [*COMMANDS, "github"])
    rebuild("registry-servers", [*REGISTRY])


if __name__ == "__main__":
    try:
        main()
    except (RouterError, OSError) as error:
        sys.exit(f"error: {error}")
