"""What a tool's name, annotations and description say about its role."""

import re
from collections.abc import Mapping

from agent_tool_router.ranking.text import words
from agent_tool_router.tools import Tool

READS, FINDS, DESCRIBED, DEPRECATED = range(4)

_FINDING_VERBS = frozenset({"search", "list", "find", "lookup", "query", "resolve", "browse", "ls"})
_READING_VERBS = _FINDING_VERBS | frozenset(
    {"get", "read", "fetch", "show", "view", "describe", "retrieve", "check", "status", "info"}
)
# A notice, as opposed to a tool that is about deprecated things.
_DEPRECATION = re.compile(
    r"(?:^|[.!\n]\s)\W{0,5}(?:note\W{1,4}|warning\W{1,4})?"
    r"(?:(?-i:DEPRECATED\b)|deprecated\W{0,5}?(?:[:.,;\])*-]|$|\s(?:use|in|since)\b))"
    r"|[\[(]deprecated[\]):,;]|(?-i:\bDEPRECATED:)"
    r"|\b(?:this(?: tool| function| endpoint| method| api)?|it)"
    r" (?:is|has been)(?: now)? deprecated",
    re.IGNORECASE,
)


def traits_of(tool: Tool) -> tuple[bool, bool, bool, bool]:
    name = set(words(tool.bare_name))
    annotations = tool.metadata.get("annotations")
    hint = annotations.get("readOnlyHint") if isinstance(annotations, Mapping) else None
    return (
        hint is True or not name.isdisjoint(_READING_VERBS),
        not name.isdisjoint(_FINDING_VERBS),
        bool(tool.description.strip()),
        bool(tool.metadata.get("deprecated") or _DEPRECATION.search(tool.description)),
    )
