"""Tell the user of names in hints that are no tool's."""

from collections.abc import Sequence

from agent_tool_router.tools import Tool
from agent_tool_router.tools.spellings import Spellings

_EXPLAINED, _NEAREST = 10, 3


def unknown_name_warnings(unknown: Sequence[str], tools: Sequence[Tool]) -> list[str]:
    """A line for each of the first few names, with the nearest tools, and one for the rest."""
    if not unknown:
        return []
    spellings, lines = Spellings((tool.name, tool.bare_name) for tool in tools), []
    for name in unknown[:_EXPLAINED]:
        nearest = spellings.near(name[:200], _NEAREST, cutoff=0.6)
        advice = f". The nearest names: {', '.join(nearest)}" if nearest else ""
        lines.append(f"hints: there is no single tool named {name!r:.200}{advice}")
    if len(unknown) > _EXPLAINED:
        lines.append(f"hints: {len(unknown) - _EXPLAINED:,} more names are no tool's")
    return lines
