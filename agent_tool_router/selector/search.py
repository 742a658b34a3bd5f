"""Find the tools for a model's search: those it names, the likeliest, and their look-ups."""

from dataclasses import dataclass, field

from agent_tool_router.index.signatures import NAME, REQUIRED_IDS, signatures_of
from agent_tool_router.index.traits import FINDS, READS, traits_of
from agent_tool_router.selector.search_tool import SEARCH_RESULTS, result_text
from agent_tool_router.selector.sizing import FEWEST_TOOLS, MOST_TOOLS
from agent_tool_router.selector.tool_list import ToolList
from agent_tool_router.text.words import identifiers
from agent_tool_router.tools.names import LOOKS_LIKE_CODE

_LIKELY, _PLAUSIBLE = 0.0003, 0.01
"""The least scores of a tool that is shown if there is room, and of one that is counted."""
_RANKED, _SERVED, _LOOK_UPS = 100, 3, 3
_AROUND_NAMES = frozenset(("and", "select", "load", "the", "tool", "tools"))


@dataclass(frozen=True, slots=True)
class Found:
    positions: list[int] = field(default_factory=list)
    more: int = 0
    """How many further tools may fit."""
    fits: bool = True

    def text(self, tool_list: ToolList) -> str:
        names = dict.fromkeys(tool_list.tools[position].name for position in self.positions)
        return result_text(list(names), self.fits, self.more)


def find(query: str, tool_list: ToolList, k: int | None = None) -> Found:
    """Up to `k` tools. With no `k`, all that are named, or the best few and their look-ups."""
    if not query or not tool_list.tools:
        return Found()
    named, only_names = _named(query, tool_list)
    if only_names:
        return Found(named[: MOST_TOOLS if k is None else k], max(len(named) - MOST_TOOLS, 0))
    positions, ranking = tool_list.rank(query, max(_RANKED, k or 0))
    fits = bool(named) or not ranking.no_tool_fits
    count = SEARCH_RESULTS if k is None else k
    if fits:
        count = min(count, max(sum(match.score >= _LIKELY for match in ranking), FEWEST_TOOLS))
    shown = list(dict.fromkeys([*named[:MOST_TOOLS], *positions[:count]]))
    if k is not None:
        return Found(shown[:k], fits=fits)
    if fits:
        shown += _look_ups(shown, positions, tool_list)
    plausible = {p for p, m in zip(positions, ranking, strict=True) if m.score >= _PLAUSIBLE}
    return Found(shown, len(plausible.difference(shown)) if fits else 0, fits)


def _named(query: str, tool_list: ToolList) -> tuple[list[int], bool]:
    """The tools that the query names, and whether it is nothing but a list of names.

    In a sentence, a plain word such as "fetch" is not taken for a name.
    """
    said = {word: tool_list.named(word) for word in identifiers(query)}
    others = [
        word for word, found in said.items() if not found and word.lower() not in _AROUND_NAMES
    ]
    items = {item.strip() for item in query.split(",")} if "," in query else set()
    plain = not others and sum(map(bool, said.values())) > 1
    asked = (w for w in said if plain or w in items or LOOKS_LIKE_CODE.search(w))
    named = list(dict.fromkeys(position for word in asked for position in said[word]))
    return named, bool(named) and not others


def _look_ups(shown: list[int], ranked: list[int], tool_list: ToolList) -> list[int]:
    """For each id that the best few tools require, the likeliest tool that looks it up."""
    positions = list(dict.fromkeys([*shown, *ranked]))
    tools = {position: tool_list.tools[position] for position in positions}
    signatures = dict(zip(positions, signatures_of(tools.values()).tolist(), strict=True))

    def suppliers(key: int, server: str | None) -> list[int]:
        named = [p for p in positions if key in signatures[p][NAME] and tools[p].server == server]
        traits = {p: traits_of(tools[p]) for p in named if key not in signatures[p][REQUIRED_IDS]}
        return sorted((p for p in traits if traits[p][READS]), key=lambda p: not traits[p][FINDS])

    added: list[int] = []
    for position in shown[:_SERVED]:
        for key in filter(None, signatures[position][REQUIRED_IDS]):
            best = suppliers(key, tools[position].server)[:1]
            added += [p for p in best if p not in shown and p not in added]
    return added[:_LOOK_UPS]
