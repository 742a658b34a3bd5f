"""Rank a healthy tool above its failing twin."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from agent_tool_router.matches import Match

# Even a server that is down keeps this much, so that a tool with no twin is still found.
_LEAST_WEIGHT = 0.25


def by_health(matches: Sequence[Match], health: Mapping[str, float]) -> list[Match]:
    """Weigh each match by its tool's health, from 0 to 1.

    Copies of one tool, such as on two mirrors, go strictly by health: the router may score them
    far apart, since it favours the server that was last called.
    """
    ranked = sorted(matches, key=lambda m: -m.score * max(health[m.name], _LEAST_WEIGHT))
    copies: dict[tuple[str, str], list[Match]] = defaultdict(list)
    # Rounded, so that a failure that has all but faded no longer decides.
    for match in sorted(ranked, key=lambda m: -round(health[m.name], 1)):
        copies[match.tool.bare_name, match.tool.description].append(match)
    return [copies[match.tool.bare_name, match.tool.description].pop(0) for match in ranked]
