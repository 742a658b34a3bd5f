"""Keep credentials out of whatever a provider sends back."""

import json
import re
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlsplit

from agent_tool_router.mcp_config import HttpServer, ServerConfig

REDACTED = "[redacted]"
_SECRET_NAME = re.compile(
    r"(?:auth|authorization|key|token|secret|password|cookie|credentials?|signature|jwt|payment)$",
    re.IGNORECASE,
)
# A shorter value would also match ordinary words of a result.
_MIN_CHARS = 8


class Secrets:
    """The credentials of one connection: those in its config, and those that a callback gave."""

    def __init__(self, server: ServerConfig, given: Mapping[str, str] | None = None) -> None:
        if isinstance(server, HttpServer):
            url = urlsplit(server.url)
            pairs = [
                *server.headers.items(),
                *parse_qsl(url.query),
                ("password", url.password or ""),
            ]
        else:
            pairs = list(server.env.items())
        given = given or {}
        values = [value for name, value in pairs if _SECRET_NAME.search(name)]
        values += [v for name, v in given.items() if _SECRET_NAME.search(name)] or given.values()
        # "Bearer abc" is as likely to come back as "abc".
        parts = {part for value in values for part in (value, value.rpartition(" ")[2])}
        forms = {form for part in parts if len(part) >= _MIN_CHARS for form in _forms(part)}
        self._forms = sorted(forms, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, REDACTED)
        return text

    def hide_bytes(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form.encode(errors="replace"), REDACTED.encode())
        return data


def _forms(secret: str) -> set[str]:
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, in_json.replace("/", "\\/")}
