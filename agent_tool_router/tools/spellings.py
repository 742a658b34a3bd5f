"""Find the tools whose names are spelled like a wrong one."""

import difflib
from collections.abc import Iterable

from agent_tool_router.tools.tool import SERVER_SEPARATOR


class Spellings:
    def __init__(self, names: Iterable[tuple[str, str]]) -> None:
        """`names` has each tool's full name, and its name without the server."""
        self._tools: dict[str, list[str]] = {}
        for name, bare_name in names:
            for spelling in {name.casefold(), bare_name.casefold()}:
                self._tools.setdefault(spelling, []).append(name)

    def near(self, wrong: str, count: int, cutoff: float) -> list[str]:
        """Up to `count` full names. `cutoff` is the least similarity, from 0 to 1."""
        wanted = dict.fromkeys([wrong.casefold(), wrong.casefold().rpartition(SERVER_SEPARATOR)[2]])
        close = (difflib.get_close_matches(each, self._tools, count, cutoff) for each in wanted)
        names = (name for found in close for spelling in found for name in self._tools[spelling])
        return list(dict.fromkeys(names))[:count]
