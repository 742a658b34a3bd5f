"""Find the tools, one a provider, that can stand in for each other on a task."""

from collections.abc import Sequence

import numpy as np

from agent_tool_router.mcp.mentions import Mentions
from agent_tool_router.mcp.purposes import Purpose
from agent_tool_router.router import Router
from agent_tool_router.text.passages import tool_text
from agent_tool_router.text.words import name_text
from agent_tool_router.tools import Tool

_DEPTH = 200
_CLOSE_SCORE = 0.8
_LEAST_CHANCE = 0.25
_RELATED_COSINE, _ALIKE_COSINE = 0.55, 0.7


class Twins:
    """Twins are told by their own text. A score cannot tell: twins share one, often unevenly."""

    def __init__(self, router: Router, preferred: list[str]) -> None:
        self._router, self._preferred = router, preferred
        self._numbers = {tool.name: number for number, tool in enumerate(router.tools)}
        self._servers = np.array([tool.server for tool in router.tools], object)
        # Without the server, which makes one provider's tools look alike and twins look apart.
        texts = [tool_text(Tool(_phrase(tool), tool.description)) for tool in router.tools]
        self._vectors = router.encoder.embed_tools(texts) if texts else np.zeros((0, 0))

    def find(self, task: str, absent: Sequence[str] = ()) -> list[Tool]:
        """Best first. Among those that fit about equally well, the configured order holds.

        `absent` is the providers whose tools are not known. A task that names one gets no other.
        """
        ranking = self._router.rank(task, _DEPTH)
        if not ranking or ranking.no_tool_fits:
            return []
        first = ranking[0]
        leader = first.tool
        offers = {leader.server: first}
        for match in [*(m for m in ranking if _is_copy(leader, m.tool)), *ranking]:
            offers.setdefault(match.tool.server, match)
        # The choice is called, not just offered, so a long shot is no choice. Twins split a score.
        if sum(match.score for match in offers.values()) < _LEAST_CHANCE:
            return []
        equals, others = [], []
        for match in offers.values():
            tool = match.tool
            if tool is not leader and not self._same_job(leader, tool):
                continue
            if match.score >= _CLOSE_SCORE * first.score or _is_copy(leader, tool):
                equals.append(tool)
            else:
                others.append(tool)
        twins = sorted(equals, key=lambda tool: self._preferred.index(str(tool.server))) + others
        mentions = Mentions(task)
        providers = [*(str(tool.server) for tool in twins), *absent]
        return [
            tool
            for tool in twins
            if not any(mentions.prefers_server(name, tool) for name in providers)
            and not any(mentions.prefers_tool(other, tool) for other in twins)
        ]

    def _same_job(self, leader: Tool, rival: Tool) -> bool:
        """A wrong stand-in is worse than none, so any doubt says no."""
        if _is_copy(leader, rival):
            return True
        cosines = self._vectors @ self._vectors[self._numbers[rival.name]]
        cosine = cosines[self._numbers[leader.name]]
        if cosine < max(_RELATED_COSINE, cosines[self._servers == leader.server].max()):
            return False  # It is unlike the leader, or more like one of the leader's siblings.
        return Purpose.of(leader).may_be(Purpose.of(rival), alike=cosine >= _ALIKE_COSINE)


def _phrase(tool: Tool) -> str:
    return name_text(tool.bare_name) or tool.bare_name


def _is_copy(one: Tool, other: Tool) -> bool:
    same_text = bool(one.description.strip()) and one.description == other.description
    return same_text and Purpose.of(one).may_be(Purpose.of(other), alike=False)
