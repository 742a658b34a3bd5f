"""Rank a healthy server's tool above an equivalent tool on a failing server."""

from collections.abc import Mapping, Sequence

from agent_tool_router.mcp.config import ServerConfig
from agent_tool_router.mcp.effects import only_reads
from agent_tool_router.mcp.mentions import Mentions
from agent_tool_router.mcp.purposes import Purpose
from agent_tool_router.mcp.substitution import may_move
from agent_tool_router.ranking.matches import Match

# A floor, so that a tool with no equivalent is still found when its server is down.
_LEAST_WEIGHT = 0.25


def by_health(
    query: str,
    matches: Sequence[Match],
    servers: Mapping[str, ServerConfig],
    health: Mapping[str, float],
) -> list[Match]:
    """Reorder the matches. `servers` maps tool names to servers; `health` maps servers to 0-1.

    A healthier tool overtakes another only if `may_move` allows it. An exact copy, as on a mirror,
    does so whatever its score, because the router favours the server that was last called.
    """
    # Rounded, so that a failure that has almost decayed no longer changes the order.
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
