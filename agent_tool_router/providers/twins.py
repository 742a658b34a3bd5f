"""Find the tools, one a provider, that can stand in for each other on a task."""

import itertools

import numpy as np

from agent_tool_router.ranking.text import tool_text, words
from agent_tool_router.ranking.traits import READS, traits_of
from agent_tool_router.router import Router
from agent_tool_router.tools import Tool

_DEPTH = 200
_CLOSE_SCORE = 0.8
_LIKELY_COSINE, _SURE_COSINE = 0.5, 0.7
_FILLER = frozenset({"mcp", "server", "api"})
_ACTIONS = {
    "create": {"create", "add", "insert", "book", "send", "post", "write", "start", "enable"},
    "change": {"update", "edit", "modify", "patch", "rename", "move"},
    "destroy": {"delete", "remove", "drop", "cancel", "close", "stop", "disable", "archive"},
}


class Twins:
    """Twins are told by their own text. A score cannot tell: twins share one, often unevenly."""

    def __init__(self, router: Router, preferred: list[str]) -> None:
        self._router, self._preferred = router, preferred
        self._numbers = {tool.name: number for number, tool in enumerate(router.tools)}
        self._servers = np.array([tool.server for tool in router.tools], object)
        # Without the server, which makes one provider's tools look alike and twins look apart.
        texts = [tool_text(Tool(_phrase(tool), tool.description)) for tool in router.tools]
        self._vectors = router._model.encoder.embed_tools(texts) if texts else np.zeros((0, 0))

    def find(self, task: str) -> list[Tool]:
        """Best first. Among those that fit about equally well, the configured order holds."""
        ranking = self._router.rank(task, _DEPTH)
        if not ranking or ranking.no_tool_fits:
            return []
        best = ranking[0].tool
        copies = (m for m in ranking if _is_copy(best, m.tool) and _is_named(m.tool, task))
        first = next(copies, ranking[0])
        leader = first.tool
        offers = {leader.server: first}
        for match in [*(m for m in ranking if _is_copy(leader, m.tool)), *ranking]:
            offers.setdefault(match.tool.server, match)
        equals, others = [], []
        for match in offers.values():
            tool = match.tool
            if tool is not leader and (
                _rules_out(task, leader, tool) or not self._same_job(leader, tool)
            ):
                continue
            if match.score >= _CLOSE_SCORE * first.score or _is_copy(leader, tool):
                equals.append(tool)
            else:
                others.append(tool)
        return sorted(equals, key=lambda tool: self._preferred.index(str(tool.server))) + others

    def _same_job(self, leader: Tool, rival: Tool) -> bool:
        """A wrong stand-in is worse than none, so any doubt says no."""
        if _is_copy(leader, rival):
            return True
        cosines = self._vectors @ self._vectors[self._numbers[rival.name]]
        cosine = cosines[self._numbers[leader.name]]
        if cosine < max(_LIKELY_COSINE, cosines[self._servers == leader.server].max()):
            return False  # It is unlike the leader, or more like one of the leader's siblings.
        actions = {_action(leader), _action(rival)}
        if cosine >= _SURE_COSINE:
            return len(actions) == 1 or (None in actions and "destroy" not in actions)
        return len(actions) == 1 and (_mentions(leader, rival) or _mentions(rival, leader))


def _phrase(tool: Tool) -> str:
    return " ".join(words(tool.bare_name)) or tool.bare_name


def _is_copy(one: Tool, other: Tool) -> bool:
    same_text = bool(one.description.strip()) and one.description == other.description
    return same_text and _action(one) == _action(other)


def _mentions(one: Tool, other: Tool) -> bool:
    """Whether `one` speaks of the thing that `other` is named after."""
    subjects = {word for word in words(other.bare_name) if _action_of(word) is None}
    return not subjects.isdisjoint(words(f"{one.bare_name} {one.description}"))


def _rules_out(task: str, leader: Tool, rival: Tool) -> bool:
    # "On GitHub" rules GitLab out, but "the weather" does not rule out a second weather server.
    asked_for = _is_named(leader, task) and not _is_named(rival, task)
    return asked_for and not _is_named(leader, f"{rival.name} {rival.description}")


def _is_named(tool: Tool, text: str) -> bool:
    name = "".join(word for word in words(tool.server or "") if word not in _FILLER)
    said = words(text)
    # In pairs too, since "GitHub" is read as two words.
    return name in {*said, *map("".join, itertools.pairwise(said))}


def _action(tool: Tool) -> str | None:
    """What a tool does, if its annotations or the first verb in its name say so."""
    if tool.metadata.get("annotations", {}).get("readOnlyHint") is True:
        return "read"
    return next(filter(None, map(_action_of, words(tool.bare_name))), None)


def _action_of(word: str) -> str | None:
    if traits_of(Tool(word))[READS]:
        return "read"
    return next((action for action, verbs in _ACTIONS.items() if word in verbs), None)
