"""What a tool's name, annotations and description say about its role."""

from collections.abc import Mapping

from agent_tool_router.index.deprecation import is_deprecated
from agent_tool_router.text.words import words
from agent_tool_router.tools import Tool

READS, FINDS, DESCRIBED, DEPRECATED = range(4)

_FINDING_VERBS = frozenset({"search", "list", "find", "lookup", "query", "resolve", "browse", "ls"})
_READING_VERBS = _FINDING_VERBS | frozenset(
    {"get", "read", "fetch", "show", "view", "describe", "retrieve", "check", "status", "info"}
)


def traits_of(tool: Tool) -> tuple[bool, bool, bool, bool]:
    """Whether the tool only reads, searches or lists, has a description, and is deprecated."""
    name = set(words(tool.bare_name))
    annotations = tool.metadata.get("annotations")
    hint = annotations.get("readOnlyHint") if isinstance(annotations, Mapping) else None
    return (
        hint is True or not name.isdisjoint(_READING_VERBS),
        not name.isdisjoint(_FINDING_VERBS),
        bool(tool.description.strip()),
        is_deprecated(tool),
    )
