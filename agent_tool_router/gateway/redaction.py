"""Keep a config's credentials out of text that is logged or shown."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl, urlsplit

from agent_tool_router.mcp_config import ServerConfig, StdioServer

# Shorter values are settings such as "true" or "debug", which ordinary text holds too.
_SHORTEST_SECRET = 8
_SECRET_ARGUMENT = re.compile(
    r"(?i)(?:key|token|secret|password)[= ](\S+)|bearer (\S+)|://[^\s:/@]*:(\S+)@"
)
_LONG_WORD = re.compile(r"[\w-]{20,}")
_DIGIT = re.compile(r"\d")


class Redactor:
    def __init__(self, servers: Iterable[ServerConfig]) -> None:
        values = {value for server in servers for value in _possible_secrets(server)}
        long_enough = (value for value in values if len(value) >= _SHORTEST_SECRET)
        self._secrets = sorted(long_enough, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text


def _possible_secrets(server: ServerConfig) -> Iterator[str]:
    if isinstance(server, StdioServer):
        values, line = list(server.env.values()), " ".join(server.args)
        # A key can follow any option, or none. A package's name is as long, but has no digit.
        yield from filter(_DIGIT.search, _LONG_WORD.findall(line))
    else:
        url = urlsplit(server.url)
        values, line = list(server.headers.values()), server.url
        yield from (value for _, value in parse_qsl(url.query))
        yield from _LONG_WORD.findall(url.path)
    yield from values
    yield from (value.rpartition(" ")[2] for value in values)
    yield from ("".join(groups) for groups in _SECRET_ARGUMENT.findall(" ".join([line, *values])))
