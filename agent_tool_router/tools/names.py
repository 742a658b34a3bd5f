"""Make tool names, such as `server__tool`, that every LLM provider accepts."""

import hashlib
import re
from collections.abc import Sequence

from agent_tool_router.tools.tool import SERVER_SEPARATOR

MAX_NAME_LENGTH = 64
_MAX_PREFIX_LENGTH = 32
_DIGEST_LENGTH = 8

LOOKS_LIKE_CODE = re.compile(r"[_./-]|[a-z][A-Z]")
"""Tells a tool's name from an ordinary word, in a sentence that a model wrote."""


def server_prefixes(servers: Sequence[str]) -> dict[str, str]:
    """Each server's prefix. No prefix contains the separator, so a tool's name gives its server."""
    cleaned = {name: re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_") for name in servers}
    return _distinct(cleaned, _MAX_PREFIX_LENGTH)


def tool_names(prefix: str, tools: Sequence[str]) -> dict[str, str]:
    """The name under which each of a server's tools is offered."""
    start = prefix + SERVER_SEPARATOR
    ends = safe_names(tools, MAX_NAME_LENGTH - len(start))
    return {name: start + end for name, end in ends.items()}


def safe_names(names: Sequence[str], limit: int = MAX_NAME_LENGTH) -> dict[str, str]:
    """For each name, a unique one of at most `limit` letters, digits, dashes and underscores."""
    return _distinct({name: re.sub(r"[^A-Za-z0-9_-]", "_", name) for name in names}, limit)


def _distinct(cleaned: dict[str, str], limit: int) -> dict[str, str]:
    """Make names short and unique, keeping valid ones. Independent of order, so logs stay valid."""
    names: dict[str, str] = {}
    taken = {""}
    for original in sorted(cleaned, key=lambda name: (cleaned[name] != name, name)):
        name = cleaned[original]
        while name in taken or len(name) > limit:
            digest = hashlib.sha256(ascii((original, name)).encode()).hexdigest()[:_DIGEST_LENGTH]
            name = f"{name[: limit - _DIGEST_LENGTH - 1].rstrip('_')}_{digest}".lstrip("_")
        names[original] = name
        taken.add(name)
    return names
