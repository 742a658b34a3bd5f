"""Find a server's credentials, so that they stay out of results, errors and logs."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import parse_qsl, urlsplit

from agent_tool_router.common.redaction import Redactor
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


def error_redactor(*servers: ServerConfig, given: Mapping[str, str] | None = None) -> Redactor:
    """Removes whatever may be a credential: in these configs, or in headers `given` for them."""
    return Redactor(_labels(x for server in servers for x in _possible_secrets(server, given)))


def result_redactor(server: ServerConfig, given: Mapping[str, str]) -> Redactor:
    """Removes only what is surely a credential, since the rest of a result is the user's data."""
    named = [value for name, value in _settings(server) if _SECRET_NAME.search(name)]
    named_given = [value for name, value in given.items() if _SECRET_NAME.search(name)]
    # Base64 is matched by fragments, which could corrupt a file or an image in a result.
    return Redactor(_labels([*named, *(named_given or given.values())]), in_base64=False)


def _settings(server: ServerConfig) -> list[tuple[str, str]]:
    if not isinstance(server, HttpServer):
        return list(server.env.items())
    url = urlsplit(server.url)
    return [*server.headers.items(), *parse_qsl(url.query), ("password", url.password or "")]


def _possible_secrets(server: ServerConfig, given: Mapping[str, str] | None) -> list[str]:
    if isinstance(server, HttpServer):
        url = urlsplit(server.url)
        line, long_words = server.url, _LONG_WORD.findall(f"{url.path} {url.query}")
    else:
        line = " ".join(server.args)
        found = _LONG_WORD.findall(" ".join([line, *server.env.values()]))
        long_words = [word for word in found if not _PACKAGE_NAME.fullmatch(word)]
    values = [*(value for _, value in _settings(server)), *(given or {}).values()]
    text = " ".join([line, *values])
    return [*values, *long_words, *(x for each in _UNNAMED_SECRETS for x in each.findall(text))]


def _labels(secrets: Iterable[str]) -> dict[str, str]:
    # "Bearer abc" is as likely to come back as "abc".
    parts = (part for secret in secrets for part in (secret, secret.rpartition(" ")[2]))
    return {part: REDACTED for part in parts if len(part) >= _MIN_CHARS}
