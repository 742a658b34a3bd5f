"""Find twins: tools of different providers that can replace each other on a task."""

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
    """Finds twins by comparing tools' texts. Scores are no guide, as twins split them unevenly."""

    def __init__(self, router: Router, preferred: list[str]) -> None:
        self._router, self._preferred = router, preferred
        self._numbers = {tool.name: number for number, tool in enumerate(router.tools)}
        self._servers = np.array([tool.server for tool in router.tools], object)
        # Omit the server name, which makes one provider's tools look alike and twins look apart.
        texts = [tool_text(Tool(_phrase(tool), tool.description)) for tool in router.tools]
        self._vectors = router.encoder.embed_tools(texts) if texts else np.zeros((0, 0))

    def find(self, task: str, absent: Sequence[str] = ()) -> list[Tool]:
        """The twins for a task, best first. Near ties keep the configured order of providers.

        `absent` lists providers whose tools are unknown. A task that names one gets no substitute.
        """
        ranking = self._router.rank(task, _DEPTH)
        if not ranking or ranking.no_tool_fits:
            return []
        first = ranking[0]
        leader = first.tool
        offers = {leader.server: first}
        for match in [*(m for m in ranking if _is_copy(leader, m.tool)), *ranking]:
            offers.setdefault(match.tool.server, match)
        # The choice will be called, so it must be likely. Twins split a score, hence the sum.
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
        """False if in doubt, since a wrong substitute is worse than none."""
        if _is_copy(leader, rival):
            return True
        cosines = self._vectors @ self._vectors[self._numbers[rival.name]]
        cosine = cosines[self._numbers[leader.name]]
        if cosine < max(_RELATED_COSINE, cosines[self._servers == leader.server].max()):
            return False  # Too far from the leader, or closer to another tool on its server.
        return Purpose.of(leader).may_be(Purpose.of(rival), alike=cosine >= _ALIKE_COSINE)


def _phrase(tool: Tool) -> str:
    return name_text(tool.bare_name) or tool.bare_name


def _is_copy(one: Tool, other: Tool) -> bool:
    same_text = bool(one.description.strip()) and one.description == other.description
    return same_text and Purpose.of(one).may_be(Purpose.of(other), alike=False)
