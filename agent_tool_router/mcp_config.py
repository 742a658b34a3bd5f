"""Read the files in which MCP clients keep their servers.

Errors and reprs name servers and fields and never their values, any of which may be a secret.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from agent_tool_router.errors import InputError, import_extra

MAX_CONFIG_BYTES = 10_000_000

_VARIABLE = re.compile(r"\$\{([^{}]+)\}")
_SHELL_VARIABLE = re.compile(r"([A-Za-z_]\w*)(?::-(.*))?", re.DOTALL)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_URL_FIELDS = ("url", "serverUrl", "httpUrl")
_TRANSPORTS = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_CLIENT_FOLDERS = (".vscode", ".cursor")


class ConfigError(InputError):
    """An MCP config cannot be read."""


@dataclass(frozen=True, slots=True)
class StdioServer:
    """A server that runs as a child process. `env` holds only what was configured for it."""

    name: str
    command: str = field(repr=False)
    args: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    cwd: str | None = field(default=None, repr=False)
    disabled_tools: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class HttpServer:
    """A server at a URL. The transport is streamable HTTP, or the older SSE."""

    name: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    transport: Literal["http", "sse"] = "http"
    disabled_tools: tuple[str, ...] = ()


ServerConfig = StdioServer | HttpServer


def read_config(config: str | os.PathLike[str] | Mapping[str, Any]) -> list[ServerConfig]:
    """The enabled servers of a config file, or of the mapping that such a file holds."""
    if isinstance(config, Mapping):
        source, document, folder = "config", config, Path.cwd()
    else:
        path = Path(config).expanduser()
        source, document, folder = str(path), _parse(path), path.absolute().parent
    workspace = folder.parent if folder.name in _CLIENT_FOLDERS else folder
    entries = (
        _Entry(source, name, fields, workspace)
        for name, fields in _server_table(document, source).items()
    )
    return [entry.server() for entry in entries if entry.enabled()]


def _parse(path: Path) -> Any:
    jsonc = import_extra("jsonc", "mcp")

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise ConfigError(f"{path}: the key {key!r:.80} appears twice in one object")
        return dict(pairs)

    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise ConfigError(f"{path}: the file is over {MAX_CONFIG_BYTES:,} bytes")
        text = data.decode(json.detect_encoding(data))
        if not text.strip():
            raise ConfigError(f"{path}: the file is empty")
        return jsonc.loads(text, object_pairs_hook=without_repeats)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: the file is not UTF-8 text") from None
    except RecursionError:
        raise ConfigError(f"{path}: the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path}: not valid JSON {_place(error, text)}: {error.msg}") from None


def _place(error: json.JSONDecodeError, text: str) -> str:
    keys = re.findall(r'"([\w .-]{1,80})"\s*:', error.doc[: error.pos])
    # The parser drops comments with their line ends, so after one its line numbers are off.
    if not keys or text.startswith(error.doc[: error.pos]):
        return f"at line {error.lineno}"
    return f"after the key {keys[-1]!r}"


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


@dataclass(frozen=True, slots=True, repr=False)
class _Entry:
    """One server's fields, as written."""

    source: str
    name: str
    fields: Any
    workspace: Path

    def enabled(self) -> bool:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ConfigError(f"{self.source}: a server's name must be text that is not blank")
        if not isinstance(self.fields, Mapping):
            raise ConfigError(f"{self.source}: server {self.name!r} must be an object")
        for key in ("disabled", "enabled"):
            if not isinstance(self.fields.get(key), bool | None):
                raise self._error(key, "must be true or false")
        return self.fields.get("disabled") is not True and self.fields.get("enabled") is not False

    def server(self) -> ServerConfig:
        url_key = next((key for key in _URL_FIELDS if self.fields.get(key)), "url")
        transport = self._transport(url_key)
        if self.fields.get("includeTools") is not None:  # Ignored, it would allow every tool.
            raise self._error("includeTools", "is not supported: list the others in 'excludeTools'")
        hidden = self._texts("disabledTools") + self._texts("excludeTools")
        if transport != "stdio":
            kind: Literal["http", "sse"] = "sse" if transport == "sse" else "http"
            return HttpServer(self.name, self._url(url_key), self._headers(), kind, hidden)
        env = self._env()
        command = os.path.expanduser(self._required("command"))
        cwd = str(self._path("cwd")) if self.fields.get("cwd") else None
        return StdioServer(self.name, command, self._texts("args", env), env, cwd, hidden)

    def _transport(self, url_key: str) -> str:
        key = "type" if "type" in self.fields else "transport"
        if (written := self.fields.get(key)) is not None:
            if transport := _TRANSPORTS.get(re.sub("[-_]", "", str(written).lower())):
                return transport
            raise self._error(key, "must be 'stdio', 'http' or 'sse'")
        if not self.fields.get(url_key):
            return "stdio"
        if self.fields.get("command"):
            raise self._error("type", f"is needed to choose between 'command' and {url_key!r}")
        return "sse" if urlsplit(self._url(url_key)).path.rstrip("/").endswith("/sse") else "http"

    def _url(self, key: str) -> str:
        url = self._required(key)
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url
        except ValueError:
            pass
        raise self._error(key, "must be an http:// or https:// address")

    def _headers(self) -> dict[str, str]:
        headers = {name: value.strip() for name, value in self._table("headers").items()}
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise self._error("headers", "has a name that is not valid in HTTP")
            if not (value.isascii() and value.isprintable()):
                raise self._error(f"headers.{name}", "must be one line of ASCII text")
        return headers

    def _env(self) -> dict[str, str]:
        from_file: dict[str, str] = {}
        if self.fields.get("envFile"):
            try:
                with self._path("envFile").open(encoding="utf-8-sig") as file:
                    values = import_extra("dotenv", "mcp").dotenv_values(stream=file)
            except OSError as error:
                raise self._error("envFile", f"cannot be read: {error.strerror}") from None
            except UnicodeDecodeError:
                raise self._error("envFile", "is not UTF-8 text") from None
            from_file = {name: value for name, value in values.items() if value is not None}
        env = self._table("env")
        if not all(re.fullmatch("[^=\0]+", name) for name in env):
            raise self._error("env", "has a name that a variable cannot have")
        return from_file | env

    def _path(self, key: str) -> Path:
        return self.workspace / os.path.expanduser(self._required(key))

    def _required(self, key: str) -> str:
        if self.fields.get(key) is None:
            hint = "; a server needs 'command' or 'url'" if key == "command" else ""
            raise self._error(key, f"is missing{hint}")
        if not isinstance(self.fields[key], str) or not self.fields[key].strip():
            raise self._error(key, "must be text that is not blank")
        return self._text(self.fields[key], key).strip()

    def _texts(self, key: str, own: Mapping[str, str] | None = None) -> tuple[str, ...]:
        items = self.fields.get(key)
        if not isinstance(items, list | tuple | None):
            raise self._error(key, "must be a list of texts")
        return tuple(self._text(item, f"{key}[{at}]", own) for at, item in enumerate(items or ()))

    def _table(self, key: str) -> dict[str, str]:
        table = self.fields.get(key)
        if not isinstance(table, Mapping | None):
            raise self._error(key, "must be an object of names and texts")
        return {
            name: self._text(value, f"{key}.{name}")
            for name, value in (table or {}).items()
            if value is not None
        }

    def _text(self, value: Any, key: str, own: Mapping[str, str] | None = None) -> str:
        if isinstance(value, int | float):
            return json.dumps(value)
        if not isinstance(value, str):
            raise self._error(key, f"must be text, got {type(value).__name__}")
        if "\0" in value:
            raise self._error(key, "must not hold a NUL character")
        return _VARIABLE.sub(lambda found: self._variable(found[1], key, own or {}), value)

    def _variable(self, written: str, key: str, own: Mapping[str, str]) -> str:
        known = {
            "workspaceFolder": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": os.path.expanduser("~"),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        if written in known:
            return known[written]
        if written.startswith(("input:", "config:", "command:")):
            raise self._error(
                key, f"uses ${{{written}}}, which only VS Code has: use ${{env:NAME}}"
            )
        found = _SHELL_VARIABLE.fullmatch(written.removeprefix("env:"))
        if found is None:
            return f"${{{written}}}"
        name, default = found.groups()
        if default is not None:
            return os.environ.get(name) or default
        if name in os.environ:
            return os.environ[name]
        if written in own:
            return f"${{{written}}}"  # The child fills this in from its own `env`.
        raise self._error(key, f"uses the environment variable {name}, which is not set")

    def _error(self, key: str, problem: str) -> ConfigError:
        return ConfigError(f"{self.source}: server {self.name!r}: {key!r} {problem}")
