"""Keep a server's credentials out of what is passed on, logged or shown."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import parse_qsl, urlsplit

from agent_tool_router.mcp.config import HttpServer, ServerConfig

REDACTED = "[redacted]"
_SECRET_NAME = re.compile(
    r"(?:auth|authorization|key|token|secret|password|cookie|credentials?|signature|jwt|payment)$",
    re.IGNORECASE,
)
_UNNAMED_SECRETS = (
    re.compile(r"(?:key|token|secret|pass(?:word|phrase)?|pwd|auth)[= ](\S+)", re.IGNORECASE),
    re.compile(r"bearer (\S+)", re.IGNORECASE),
    # The password of a connection string, and of a URL, where it may hold any character.
    re.compile(r":([^\s/@:]+)@"),
    re.compile(r"://[^\s:/@]*:(\S+)@"),
)
_LONG_WORD = re.compile(r"[\w-]{20,}")
# A server's package, or an option, can be as long as a key.
_PACKAGE_NAME = re.compile(r"--[a-z-]+|(?:[a-z]+-)*(?:mcp|server)(?:-[a-z]+)*")
# A shorter value would also match ordinary words of a result.
_MIN_CHARS = 8


class Secrets:
    """The credentials of one connection: those in its config, and those that a callback gave.

    A result loses only what is surely a credential, since the rest is the user's data. An error
    loses whatever may be one.
    """

    def __init__(self, server: ServerConfig, given: Mapping[str, str] | None = None) -> None:
        if isinstance(server, HttpServer):
            url = urlsplit(server.url)
            pairs = [
                *server.headers.items(),
                *parse_qsl(url.query),
                ("password", url.password or ""),
            ]
            line, long_words = server.url, _LONG_WORD.findall(f"{url.path} {url.query}")
        else:
            pairs, line = list(server.env.items()), " ".join(server.args)
            found = _LONG_WORD.findall(" ".join([line, *server.env.values()]))
            long_words = [word for word in found if not _PACKAGE_NAME.fullmatch(word)]
        given = given or {}
        sure = [value for name, value in pairs if _SECRET_NAME.search(name)]
        sure += [v for name, v in given.items() if _SECRET_NAME.search(name)] or given.values()
        possible = [value for _, value in (*pairs, *given.items())]
        text = " ".join([line, *possible])
        possible += [found for pattern in _UNNAMED_SECRETS for found in pattern.findall(text)]
        possible += long_words
        self._sure, self._possible = _forms(sure), _forms(possible)

    def hide(self, error_text: str) -> str:
        return _without(self._possible, error_text)

    def hide_bytes(self, reply: bytes) -> bytes:
        for form in self._sure:
            reply = reply.replace(form.encode(errors="replace"), REDACTED.encode())
        return reply


def redactor(servers: Iterable[ServerConfig]) -> Callable[[str], str]:
    """Takes out of a text whatever may be a credential of any of these servers."""
    forms = {form for server in servers for form in Secrets(server)._possible}
    return functools.partial(_without, sorted(forms, key=len, reverse=True))


def _without(forms: Iterable[str], text: str) -> str:
    for form in forms:
        text = text.replace(form, REDACTED)
    return text


def _forms(values: Iterable[str]) -> list[str]:
    """The ways in which these may come back, longest first."""
    # "Bearer abc" is as likely to come back as "abc".
    parts = {part for value in values for part in (value, value.rpartition(" ")[2])}
    forms = set()
    for part in parts:
        if len(part) >= _MIN_CHARS:
            in_json = json.dumps(part)[1:-1]
            forms |= {part, in_json, in_json.replace("/", "\\/")}
    return sorted(forms, key=len, reverse=True)
