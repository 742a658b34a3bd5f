"""A config as a whole: its file, its table of servers, and the settings that span them."""

import dataclasses
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agent_tool_router.files.documents import read_document
from agent_tool_router.mcp.config.entry import ServerEntry
from agent_tool_router.mcp.config.servers import ConfigError, ServerConfig, SkippedServer

Config = str | os.PathLike[str] | Mapping[str, Any]
MAX_CONFIG_BYTES = 10_000_000

_CLIENT_FOLDERS = (".vscode", ".cursor")
_ALLOWED_SERVERS = ("mcp.allowed", "allowMCPServers")
_EXCLUDED_SERVERS = (
    "mcp.excluded",
    "excludeMCPServers",
    "disabledMcpServers",
    "disabledMcpjsonServers",
)
_EXCLUDED_TOOLS = ("tools.exclude", "excludeTools")
_log = logging.getLogger(__name__)


def read_config(config: Config, *, with_off: bool = False) -> list[ServerConfig | SkippedServer]:
    """The servers of a config file, or of the mapping that such a file holds.

    Those that are turned off are left out, unless `with_off` asks for them.
    """
    source = _source(config)
    if isinstance(config, Mapping):
        document, folder = config, Path.cwd()
    else:
        path = Path(config).expanduser()
        document, folder = _parse(path), path.absolute().parent
    workspace = folder.parent if folder.name in _CLIENT_FOLDERS else folder
    table = _server_table(document, source)
    allowed, excluded, hidden = (
        _lists(document, keys, source)
        for keys in (_ALLOWED_SERVERS, _EXCLUDED_SERVERS, _EXCLUDED_TOOLS)
    )
    groups = _interchangeable(document, table, source)
    hidden += [
        tuple(rule for rule in rules if rule.startswith("mcp__"))
        for rules in _lists(document, ("permissions.deny",), source)
    ]
    servers: list[ServerConfig | SkippedServer] = []
    for name, fields in table.items():
        is_on = all(_is_among(str(name), names) for names in allowed) and not any(
            _is_among(str(name), names) for names in excluded
        )
        server = ServerEntry(name, fields, workspace).read() if is_on else SkippedServer(str(name))
        if with_off or not isinstance(server, SkippedServer) or server.problem:
            others = frozenset(other for group in groups if name in group for other in group)
            disabled = sum(hidden, server.disabled_tools)
            servers.append(
                dataclasses.replace(
                    server, disabled_tools=disabled, interchangeable=others - {name}
                )
            )
    return servers


def read_usable(
    config: Config,
    ignore: Callable[[ServerConfig], bool] = lambda server: False,
    *,
    with_off: bool = False,
) -> list[ServerConfig | SkippedServer]:
    """Like `read_config`, but warns of each invalid server, and raises if none is usable."""
    servers = read_config(config, with_off=with_off)
    servers = [s for s in servers if isinstance(s, SkippedServer) or not ignore(s)]
    skipped = [s for s in servers if isinstance(s, SkippedServer)]
    problems = [f"server {each.name!r}: {each.problem}" for each in skipped if each.problem]
    if len(skipped) == len(servers):
        cause = "; ".join(problems) or "there is no enabled server"
        raise ConfigError(f"{_source(config)}: {cause}")
    for problem in problems:
        _log.warning("%s: %s, so it is not started", _source(config), problem)
    return servers


def _is_among(name: str, patterns: tuple[str, ...]) -> bool:
    return name in patterns or any(fnmatchcase(name.lower(), each.lower()) for each in patterns)


def _source(config: Config) -> str:
    return "config" if isinstance(config, Mapping) else str(Path(config).expanduser())


def _lists(
    document: Mapping[str, Any], keys: tuple[str, ...], source: str
) -> list[tuple[str, ...]]:
    """The lists of names under those keys that exist. `a.b` is one key, or `b` inside `a`."""
    found = []
    for key in keys:
        outer, _, inner = key.partition(".")
        holder = document.get(outer) if inner else None
        for names in (
            document.get(key),
            holder.get(inner) if isinstance(holder, Mapping) else None,
        ):
            if _is_names(names):
                found.append(tuple(names or ()))
            elif names is not None:
                raise ConfigError(f"{source}: {key!r} must be a list of names")
    return found


def _interchangeable(document: Mapping[str, Any], table: Mapping[str, Any], source: str) -> Any:
    groups = document.get("interchangeable", [])
    if not isinstance(groups, list | tuple) or not all(map(_is_names, groups)):
        raise ConfigError(
            f"{source}: 'interchangeable' must be a list of lists of servers, "
            'such as [["east", "west"]]'
        )
    if unknown := {name for group in groups for name in group} - table.keys():
        raise ConfigError(f"{source}: 'interchangeable' names {min(unknown)!r}, which is no server")
    return groups


def _is_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)


def _parse(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise ConfigError(f"{path}: the key {key!r:.80} appears twice in one object")
        return dict(pairs)

    def decode(data: bytes) -> str:
        return data.decode(json.detect_encoding(data))

    return read_document(path, MAX_CONFIG_BYTES, decode, without_repeats, ConfigError)


def _server_table(document: Any, source: str) -> Mapping[str, Any]:
    if isinstance(document, Mapping):
        # VS Code's settings.json keeps its table one level down.
        holders = (
            [document, document["mcp"]] if isinstance(document.get("mcp"), Mapping) else [document]
        )
        tables = [
            (key, part[key]) for part in holders for key in ("mcpServers", "servers") if key in part
        ]
        merged: dict[str, Any] = {}
        for key, table in tables:
            if not isinstance(table, Mapping):
                raise ConfigError(f"{source}: {key!r} must be an object of servers by name")
            if repeated := merged.keys() & table.keys():
                raise ConfigError(f"{source}: server {min(repeated)!r} is defined twice")
            merged.update(table)
        if tables:
            return merged
    raise ConfigError(f"{source}: expected an object with 'mcpServers' or 'servers'")
