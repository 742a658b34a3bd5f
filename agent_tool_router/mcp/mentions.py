"""Tell which servers and tools a request asks for by name."""

import re

from agent_tool_router.mcp.purposes import server_words
from agent_tool_router.text.words import identifiers, words
from agent_tool_router.tools import SERVER_SEPARATOR, Tool

RULED_OUT, UNNAMED, MENTIONED, TARGETED = -1, 0, 1, 2
"""How a request refers to a server: "not on prod", not at all, "the prod table", "on prod"."""

_PREPOSITIONS = ("on", "in", "at", "from", "to", "into", "via", "using", "with", "against")
_DETERMINERS = frozenset({"the", "my", "our"})
_NEGATIONS = (
    "not|never|instead of|rather than|nicht|nie|statt|pas|jamais|no(?= en )|nunca|non|não|niet"
    "|bukan|не|ليس|وليس|لا"
)
_PLACES = "|".join((*_PREPOSITIONS, "auf|im|sur|dans|en|su|em|no|na|op|w|di|в|на|في|على"))
_NEGATED = re.compile(
    rf"\b(?:{_NEGATIONS}) (?:(?:{_PLACES}) )?(?:the |my )?([\w-]+)"
    r"|(?:不要|别|別|不是|不)[在用从從去]? ?([a-z][a-z0-9_-]*)"
    r"|(?<![a-z0-9_-])([a-z][a-z0-9_-]{0,60})"
    r"(?: ?(?:ではなく|じゃなく|以外|말고|[이가] 아니라)| (?:में |पर )?नहीं|(?:'\w+)? değil)",
    re.IGNORECASE,
)
_INSTANCE_WORD = re.compile(
    r"prod(?:uction)?|live|stag(?:e|ing)|dev(?:elopment)?|test(?:ing)?|qa|uat|sandbox"
    r"|primary|secondary|replica|backup|work|personal|home"
)
_SHORT_FORMS = {"production": "prod", "development": "dev", "staging": "stage", "testing": "test"}
_LONGEST_NAME = 6


def may_be_instances(server: str, other: str) -> bool:
    """Whether two names suggest instances of one service: `db-1` and `db-2`, `dev` and `prod`."""
    one, two = ({w for w in server_words(name) if not w.isdigit()} for name in (server, other))
    return bool(one & two) or all(any(map(_INSTANCE_WORD.fullmatch, name)) for name in (one, two))


class Mentions:
    def __init__(self, request: str) -> None:
        self._identifiers = {name.casefold() for name in identifiers(request.replace("/", " "))}
        self._negated = {
            "".join(_plain(words("".join(name)))) for name in _NEGATED.findall(request)
        }
        said = _plain([w for w in words(_NEGATED.sub(" ", request)) if w not in _DETERMINERS])
        self._terms = _terms(said)
        self._targets = {
            "".join(said[at + 1 : at + 1 + length])
            for at, word in enumerate(said[:-1])
            if word in _PREPOSITIONS
            for length in range(1, _LONGEST_NAME + 1)
        }

    def names_in_full(self, tool: Tool) -> bool:
        return tool.name.casefold() in self._identifiers

    def emphasis(self, server: str, beside: str, tool: Tool) -> int:
        """How strongly the request names `server`, as against the rival server `beside`."""
        if any(name.startswith(server.casefold() + SERVER_SEPARATOR) for name in self._identifiers):
            return TARGETED
        spellings = _spellings(server, beside)
        # Words of the tool's name do not count: "the weather" does not pick a server `weather`.
        spellings -= _terms(_plain(words(tool.bare_name)))
        if spellings & self._targets:
            return TARGETED
        if spellings & self._terms - _terms(_plain(words(tool.description))):
            return MENTIONED
        return RULED_OUT if spellings & self._negated else UNNAMED

    def prefers_server(self, server: str, tool: Tool) -> bool:
        """Whether the request names `server` more strongly than the tool's own server."""
        own = str(tool.server)
        emphasis = self.emphasis(server, own, tool)
        # Naming `db-staging` also contains the word `db`, but does not ask for the server `db`.
        if set(server_words(own)) < set(server_words(server)) and emphasis > UNNAMED:
            return not self.names_in_full(tool)
        if set(server_words(server)) < set(server_words(own)):
            emphasis = min(emphasis, MENTIONED)
        return server != own and emphasis > self.emphasis(own, server, tool)

    def prefers_tool(self, wanted: Tool, other: Tool) -> bool:
        """Whether the request names `wanted` and does not name `other`."""
        if self.names_in_full(other):
            return False
        bare, others = wanted.bare_name.casefold(), other.bare_name.casefold()
        is_code = len(words(wanted.bare_name)) > 1
        return self.names_in_full(wanted) or (
            is_code and bare in self._identifiers and others not in self._identifiers
        )


def _spellings(server: str, beside: str) -> set[str]:
    """The ways to name `server`. Next to `gmail-home`, "work" is enough for `gmail-work`."""
    name, shared = _plain(server_words(server)), _plain(server_words(beside))
    distinct = [word for word in name if word not in shared and not word.isdigit()]
    alone = distinct if may_be_instances(server, beside) else []
    return {"".join(name), "".join(distinct), "".join(_plain(words(server))), *alone} - {""}


def _plain(said: list[str]) -> list[str]:
    return [_SHORT_FORMS.get(word, word) for word in said]


def _terms(said: list[str]) -> set[str]:
    """Single words and joined n-grams, since "GitHub" and "eu-west-1" are split into words."""
    lengths = range(1, _LONGEST_NAME + 1)
    return {"".join(said[at : at + length]) for at in range(len(said)) for length in lengths}
