"""Find the servers that a text names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from agent_tool_router.text.words import spaced

_TOKEN = re.compile(r"[^\W_]+")
_FILLER = frozenset(("mcp", "server", "api", "tool", "tools", "integration", "the", "and", "for"))
_NAME = r"([^\W_][\w.-]{0,40}(?: [^\W_][\w.-]{0,40})?)"
_USES = re.compile(rf"\b(use|using|via) (?:the |my |our )?(?={_NAME})")
# What comes before the word in a remark, such as "which apps use memory" or "why is it using it".
_REMARKS = {
    "use": re.compile(r"\b(?:which|what|why|who|that|does|did|best) (?:(?!you |we )\S+ ){0,2}$"),
    "using": re.compile(
        r"(?:\b(?:is|are|was|were|am|been|keeps?) (?:\S+ ){0,2}|['\u2019](?:s|re|m) )$"
    ),
}
_REFUSAL = re.compile(
    r"(?:\b(?:no|not|dont|never|without|avoid|stop|of|than|how)|n['\u2019]t) (?:(?:\w+ ){0,2}to )?$"
)
_CLAUSE_END = re.compile(r"[.,;:!?()]\s+|[\n(]\s*|[-*\u2013\u2014] ")
_LEAD_CHARS = 60


class ServerNames:
    """Built from the names of a catalog's servers, in the order of their numbers."""

    def __init__(self, names: Iterable[str | None]) -> None:
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._by_word: dict[str, list[int]] = defaultdict(list)
        for number, name in enumerate(names):
            parts = _parts((name or "").lower())
            self._whole["".join(parts)].append(number)
            for part in filter(str.isalpha, parts):
                self._by_word[part].append(number)

    def mentioned(self, text: str) -> dict[int, float]:
        """For each server that the text names: 1, or less if it has just one word of the name."""
        spellings = _spellings(text.lower())
        found: dict[int, float] = {}
        for spelling in spellings & self._by_word.keys():
            share = 0.5 / len(self._by_word[spelling])
            found |= {n: max(share, found.get(n, 0)) for n in self._by_word[spelling]}
        return found | {
            n: 1.0 for name in spellings & self._whole.keys() for n in self._whole[name]
        }

    def asked_for(self, text: str) -> list[int]:
        """The servers that the text says to use, as in "use context7" or "via the git server"."""
        names = []
        for found in filter(_is_instruction, _USES.finditer(text.lower())):
            parts = _parts(found[2])
            names += ["".join(parts[:length]) for length in range(1, len(parts) + 1)]
        return list(dict.fromkeys(n for name in names for n in self._whole.get(name, ())))


def _is_instruction(found: re.Match[str]) -> bool:
    before = found.string[max(found.start() - _LEAD_CHARS, 0) : found.start()]
    lead = _CLAUSE_END.split(before)[-1].lstrip()
    remark = _REMARKS.get(found[1])
    return not (_REFUSAL.search(lead) or (remark and remark.search(lead)))


def _parts(name: str) -> list[str]:
    return [part for part in _TOKEN.findall(spaced(name)) if part not in _FILLER]


def _spellings(text: str) -> set[str]:
    """Words, and pairs of words joined, since "Google Maps" names `google-maps`."""
    tokens = _TOKEN.findall(spaced(text))
    return {*tokens, *map("".join, pairwise(tokens))}
