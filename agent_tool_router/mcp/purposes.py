"""Tell from their words whether two tools may do the same job.

An encoder puts `close_issue` next to `delete_issue`, and `lock_door` next to `unlock_door`.
"""

import re
from dataclasses import dataclass

from agent_tool_router.index.traits import READS, traits_of
from agent_tool_router.text.words import words
from agent_tool_router.tools import Tool

_VERBS = {
    "create": {"create", "add", "insert"},
    "update": {"update", "edit", "modify", "patch", "replace"},
    "delete": {"delete", "remove"},
    "send": {"send", "post"},
    "write": {"write", "save"},
    "book": {"book", "reserve"},
    "resolve": {"resolve"},  # Resolving a name reads, but resolving a ticket writes.
}
_SURELY_WRITES = ("create", "update", "delete")
_READING_OPENER = re.compile(r"\s*(?:(?:get|list|retrieve)s?|returns)\b", re.IGNORECASE)
_OPENING_WORDS = 4
_VAGUE = frozenset({"current", "now", "latest", "detail", "data"})
_FILLER = frozenset({"mcp", "server", "api", "tool", "a", "an", "the", "new"})


@dataclass(frozen=True, slots=True)
class Purpose:
    verb: str | None
    subjects: frozenset[str]
    """The other words of the name. An unknown verb is among them."""
    server: frozenset[str]
    opening: frozenset[str]
    text: frozenset[str]
    writes: bool
    """Whether the tool's annotations say that it writes."""

    @classmethod
    def of(cls, tool: Tool) -> "Purpose":
        hints = tool.metadata.get("annotations", {})
        name, description = words(tool.bare_name), words(tool.description)
        verbs = [verb for word in name if (verb := _verb_of(word))]
        verbs.sort(key=lambda verb: verb not in _SURELY_WRITES)  # As in `status_update`.
        if hints.get("readOnlyHint") is True:
            verbs.insert(0, "read")
        elif _READING_OPENER.match(tool.description):
            verbs.append("read")
        return cls(
            verbs[0] if verbs else None,
            _stems([word for word in name if _verb_of(word) is None]),
            _stems(server_words(tool.server or "")),
            _stems(description[:_OPENING_WORDS]),
            _stems(name + description),
            hints.get("readOnlyHint") is False or hints.get("destructiveHint") is True,
        )

    def may_be(self, other: "Purpose", *, alike: bool) -> bool:
        """Whether both may do the same job; False if in doubt. `alike`: their texts are close."""
        if self._reads_beside(other) and other._reads_beside(self):
            narrower, wider = sorted((self.subjects - _VAGUE, other.subjects - _VAGUE), key=len)
            return alike or (narrower <= wider if narrower else not wider)
        if self.verb != other.verb:
            return False
        if self._is_within(other) and other._is_within(self):
            return True
        # Synonyms, as in `send_email` and a `send_message` described as "Send an email".
        synonyms = self.subjects <= other.opening or other.subjects <= self.opening
        apart = self.subjects and other.subjects and self.subjects.isdisjoint(other.subjects)
        return bool(alike and synonyms and apart and self.verb not in (None, "delete"))

    def _reads_beside(self, other: "Purpose") -> bool:
        """Whether this tool only reads.

        A name with no verb, such as `weather`, counts if `other` reads and mentions its subjects.
        """
        if self.verb is None and other.verb == "read":
            return not self.writes and self.subjects - self.server <= other.text
        return self.verb == "read"

    def _is_within(self, other: "Purpose") -> bool:
        return self.subjects - self.server <= other.subjects


def server_words(name: str) -> list[str]:
    return [word for word in words(name) if word not in _FILLER]


def _stems(said: list[str]) -> frozenset[str]:
    stems = (word.removesuffix("s") for word in said if word not in _FILLER)
    return frozenset("email" if stem == "mail" else stem for stem in stems)


def _verb_of(word: str) -> str | None:
    known = next((verb for verb, forms in _VERBS.items() if word in forms), None)
    return known or ("read" if traits_of(Tool(word))[READS] else None)
