"""Tell which servers and tools a request asks for by name."""

import re

from agent_tool_router.providers.jobs import server_words
from agent_tool_router.ranking.text import words
from agent_tool_router.tools import Tool

_PLACING = frozenset({"on", "in", "at", "from", "to", "into", "via", "using", "with", "against"})
_DETERMINERS = frozenset({"the", "my", "our"})
_LONGEST_NAME = 6


class Naming:
    def __init__(self, request: str) -> None:
        said = [word for word in words(request) if word not in _DETERMINERS]
        self._identifiers = {name.casefold() for name in re.findall(r"\w[\w.-]*\w", request)}
        self._terms = _terms(said)
        self._places = {
            "".join(said[at + 1 : at + 1 + length])
            for at, word in enumerate(said[:-1])
            if word in _PLACING
            for length in range(1, _LONGEST_NAME + 1)
        }

    def names_server(self, server: str, beside: str) -> bool:
        return not self._terms.isdisjoint(_spellings(server, beside))

    def places_on(self, server: str, beside: str) -> bool:
        """Whether the request says where, as in "on staging"."""
        return not self._places.isdisjoint(_spellings(server, beside))

    def names_in_full(self, tool: Tool) -> bool:
        return tool.name.casefold() in self._identifiers

    def ties_to(self, server: str, rival: Tool, rivals_server: str) -> bool:
        """Whether the request names `server`, and does not just use its name as a plain word."""
        spellings = _spellings(server, beside=rivals_server) & self._terms
        # "The weather" does not rule out a second weather server, whatever the first is called.
        plain = _terms(words(rival.bare_name))
        if not self.places_on(server, beside=rivals_server):
            plain |= _terms(words(rival.description))
        return bool(spellings - plain)

    def prefers_server(self, server: str, tool: Tool) -> bool:
        """Whether the request asks for `server`, and not for this tool's."""
        own = str(tool.server)
        if server == own or not self.ties_to(server, tool, own):
            return False
        # `db-staging` is not `db`, though to name the first is to say the word of the second.
        within = set(server_words(own)) < set(server_words(server))
        return within or not self.names_server(own, beside=server)

    def prefers_tool(self, wanted: Tool, other: Tool) -> bool:
        """Whether the request has the name of one tool, and not that of the other."""
        if self.names_in_full(other):
            return False
        bare, others = wanted.bare_name.casefold(), other.bare_name.casefold()
        is_code = len(words(wanted.bare_name)) > 1
        return self.names_in_full(wanted) or (
            is_code and bare in self._identifiers and others not in self._identifiers
        )


def _spellings(server: str, beside: str) -> set[str]:
    """Beside `gmail-home`, "work" is enough to name `gmail-work`."""
    name, shared = server_words(server), server_words(beside)
    distinct = [word for word in name if word not in shared and not word.isdigit()]
    return {"".join(name), "".join(distinct), "".join(words(server))} - {""}


def _terms(said: list[str]) -> set[str]:
    """Runs of words too, since "GitHub" and "eu-west-1" are read as several."""
    lengths = range(1, _LONGEST_NAME + 1)
    return {"".join(said[at : at + length]) for at in range(len(said)) for length in lengths}
