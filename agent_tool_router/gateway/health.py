"""Rank a healthy tool above its failing twin."""

from collections.abc import Mapping, Sequence

from agent_tool_router.mcp.config import ServerConfig
from agent_tool_router.mcp.effects import only_reads
from agent_tool_router.mcp.mentions import Mentions
from agent_tool_router.mcp.purposes import Purpose
from agent_tool_router.mcp.substitution import may_move
from agent_tool_router.ranking.matches import Match

# Even a server that is down keeps this much, so that a tool with no twin is still found.
_LEAST_WEIGHT = 0.25


def by_health(
    query: str,
    matches: Sequence[Match],
    servers: Mapping[str, ServerConfig],
    health: Mapping[str, float],
) -> list[Match]:
    """`servers` has each match's server by the match's name, and `health` each server's, 0 to 1.

    A tool is passed only by a healthier one to which the request may move. A copy, such as on a
    mirror, does so from any distance: the router favours the server that was last called.
    """
    # Rounded, so that a failure that has all but faded no longer decides.
    healths = {name: round(health[server.name], 1) for name, server in servers.items()}
    if len(set(healths.values())) < 2:
        return list(matches)
    mentions = Mentions(query)

    def weighed(match: Match) -> float:
        return match.score * max(healths[match.name], _LEAST_WEIGHT)

    def passes(rival: Match, match: Match) -> bool:
        old, new = match.tool, rival.tool
        is_copy = (old.bare_name, old.description) == (new.bare_name, new.description)
        return (
            healths[rival.name] > healths[match.name]
            and (is_copy or weighed(rival) > weighed(match))
            and may_move(mentions, old, servers[match.name], new, servers[rival.name].name)
            and (is_copy or only_reads(new) or Purpose.of(old).may_be(Purpose.of(new), alike=False))
        )

    ranked, left = [], list(matches)
    while left:
        rivals = [rival for rival in left if passes(rival, left[0])]
        ranked.append(max(rivals, key=lambda rival: healths[rival.name], default=left[0]))
        left.remove(ranked[-1])
    return ranked
