"""Tell the user of names in hints that are no tool's."""

import difflib
from collections.abc import Sequence

from agent_tool_router.tools import SERVER_SEPARATOR, Tool

_EXPLAINED, _NEAREST = 10, 3


def unknown_name_warnings(unknown: Sequence[str], tools: Sequence[Tool]) -> list[str]:
    """A line for each of the first few names, with the nearest tools, and one for the rest."""
    spellings: dict[str, list[str]] = {}
    for tool in tools if unknown else ():
        for spelling in {tool.name.casefold(), tool.bare_name.casefold()}:
            spellings.setdefault(spelling, []).append(tool.name)
    lines = []
    for name in unknown[:_EXPLAINED]:
        folded = name.casefold()[:200]
        wanted = dict.fromkeys([folded, folded.rpartition(SERVER_SEPARATOR)[2]])
        close = (c for each in wanted for c in difflib.get_close_matches(each, spellings, _NEAREST))
        nearest = list(dict.fromkeys(n for spelling in close for n in spellings[spelling]))
        advice = f". The nearest names: {', '.join(nearest[:_NEAREST])}" if nearest else ""
        lines.append(f"hints: there is no single tool named {name!r:.200}{advice}")
    if len(unknown) > _EXPLAINED:
        lines.append(f"hints: {len(unknown) - _EXPLAINED:,} more names are no tool's")
    return lines
