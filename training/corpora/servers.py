"""The tools of real MCP servers: Toucan's, eleven well-known ones, and more from PyPI and npm."""

import functools
import re
from pathlib import Path
from typing import Any

from agent_tool_router.tools import Tool, read_tool
from training.corpora.corpus import unique_tools
from training.corpora.sources import corpus_folder, read_json

WELL_KNOWN = (
    "chrome-devtools",
    "everything",
    "fetch",
    "filesystem",
    "git",
    "github",
    "memory",
    "notion",
    "playwright",
    "sequential-thinking",
    "time",
)
# Each server's pinned `command`, with the dummy `env` and `files` that it needs to start.
REGISTRY: dict[str, dict[str, Any]] = read_json(Path(__file__).with_name("registry_servers.json"))


@functools.cache
def well_known_tools() -> list[Tool]:
    folder = corpus_folder("mcp-servers")
    return [
        read_tool(entry, server)
        for server in WELL_KNOWN
        for entry in read_json(folder / f"{server}.json")["tools"]
    ]


@functools.cache
def registry_tools() -> dict[str, list[Tool]]:
    """The tools of popular servers from PyPI and npm, by server."""
    folder = corpus_folder("registry-servers")
    return {
        name: [read_tool(entry, name) for entry in read_json(folder / f"{name}.json")["tools"]]
        for name in REGISTRY
    }


@functools.cache
def toucan_servers() -> dict[str, list[Tool]]:
    """Each server's tools, the most used server first. Our requests refer to these names."""
    files = sorted((corpus_folder("toucan") / "mcp_servers").glob("*.json"))
    listings = sorted((read_json(f)["metadata"] for f in files), key=lambda m: m["rank_by_usage"])
    servers: dict[str, list[Tool]] = {}
    for listing in listings:
        words = re.findall("[a-z0-9]+", listing["server_name"].lower())
        name = "-".join([word for word in words if word not in ("mcp", "server")][:4]) or "server"
        if name in servers or name in (*WELL_KNOWN, "server"):
            name = f"{name}-{listing['rank_by_usage']}"
        entries = (listing.get("remote_server_response") or {}).get("tools") or (
            listing.get("server_info_crawled") or {}
        ).get("tools", [])
        servers[name] = unique_tools(
            _tool(entry, name) for entry in entries if entry["name"] != "Optional Settings"
        )
    return servers


def _tool(entry: dict[str, Any], server: str) -> Tool:
    # Toucan's crawler sometimes saved button labels as the description, and omitted the schema.
    description = entry.get("description") or ""
    schema = entry.get("input_schema") or {
        "properties": {parameter["name"]: {} for parameter in entry.get("parameters") or []}
    }
    return Tool(
        f"{server}__{entry['name']}",
        "" if description.startswith("Deploy Server") else description,
        schema,
        server,
        {"annotations": entry["annotations"]} if entry.get("annotations") else {},
    )
