"""One server's entry in a config."""

import dataclasses
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from agent_tool_router.errors import import_extra
from agent_tool_router.mcp.config.servers import (
    ConfigError,
    HttpServer,
    ServerConfig,
    SkippedServer,
    StdioServer,
)

_VARIABLE = re.compile(r"\$\{([^{}]+)\}")
_SHELL_VARIABLE = re.compile(r"([A-Za-z_]\w*)(?::-(.*))?", re.DOTALL)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_URL_FIELDS = ("url", "serverUrl", "httpUrl")
_TRANSPORTS = {
    "stdio": "stdio",
    "local": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "sse": "sse",
}
# Each client has its own spelling of these.
_ON = re.compile(r"(?:is_?)?(?:enabled?|active)", re.IGNORECASE)
_OFF = re.compile(r"(?:is_?)?disabled?", re.IGNORECASE)
_ALLOWED = re.compile(
    r"(?:(?:allow(?:ed)?|available|enabled?|included?)[_-]?)?tools", re.IGNORECASE
)
_DENIED = re.compile(
    r"(?:disabled?|excluded?|(?:disallow|block)(?:ed)?|deny|denied)[_-]?tools", re.IGNORECASE
)
_SANDBOXED = re.compile(r"sandbox(?:ed|_?enabled)?", re.IGNORECASE)
_OTHER_FILTER = re.compile(
    r"tools?[_-]?(?:filters?|configuration|(?:allow|deny|block)[_-]?list)", re.IGNORECASE
)


@dataclass(frozen=True, slots=True, repr=False)
class ServerEntry:
    """One server's fields, as written."""

    name: str
    fields: Any
    workspace: Path

    def read(self) -> ServerConfig | SkippedServer:
        if not isinstance(self.fields, Mapping):
            return SkippedServer(str(self.name), "it must be an object")
        try:
            if False in self._switches(_ON) or True in self._switches(_OFF):
                return SkippedServer(str(self.name))
            if not isinstance(self.name, str) or not self.name.strip():
                raise ConfigError("its name must be text that is not blank")
            return dataclasses.replace(self._server(), **self._restrictions())
        except ConfigError as error:
            return SkippedServer(str(self.name), str(error))

    def _server(self) -> ServerConfig:
        url_key = next((key for key in _URL_FIELDS if self.fields.get(key)), "url")
        transport = self._transport(url_key)
        if transport != "stdio":
            kind: Literal["http", "sse"] = "sse" if transport == "sse" else "http"
            return HttpServer(self.name, self._url(url_key), self._headers(), kind)
        env = self._env()
        command = os.path.expanduser(self._required("command"))
        cwd = str(self._path("cwd")) if self.fields.get("cwd") else None
        return StdioServer(self.name, command, self._texts("args", env), env, cwd)

    def _restrictions(self) -> dict[str, Any]:
        """The entry's tool filters. Unsupported restrictions raise, as ignoring them is unsafe."""
        for key in self._keys(_SANDBOXED):
            # Rules under `sandbox` apply unless `sandboxEnabled` turns them off.
            if self.fields[key] and self.fields.get("sandboxEnabled") is not False:
                raise self._error(key, "asks for a sandbox, and there is none to run it in")
        for key in self._keys(_OTHER_FILTER):
            raise self._error(key, "is not supported: use 'includeTools' or 'excludeTools'")
        return {
            "allowed_tools": tuple(map(self._tool_names, self._keys(_ALLOWED))),
            "disabled_tools": sum(map(self._tool_names, self._keys(_DENIED)), ()),
        }

    def _keys(self, spellings: re.Pattern[str]) -> list[str]:
        given = (key for key, value in self.fields.items() if value is not None)
        return [key for key in given if spellings.fullmatch(str(key))]

    def _switches(self, spellings: re.Pattern[str]) -> list[bool]:
        for key in (keys := self._keys(spellings)):
            if not isinstance(self.fields[key], bool):
                raise self._error(key, "must be true or false")
        return [self.fields[key] for key in keys]

    def _tool_names(self, key: str) -> tuple[str, ...]:
        if isinstance(self.fields[key], str):
            return tuple(name.strip() for name in self._text(self.fields[key], key).split(","))
        return tuple(name.strip() for name in self._texts(key))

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
        return ConfigError(f"{key!r} {problem}")
