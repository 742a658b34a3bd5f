"""Strategies: the caller's own functions, sync or async, that choose from a shortlist."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from agent_tool_router.common.arguments import check_list, check_text
from agent_tool_router.ranking.matches import Match
from agent_tool_router.tools import Tool


@dataclass(frozen=True, slots=True)
class Shortlist:
    """The user's last message, what came before it, and the best tools for it, best first."""

    query: str
    context: tuple[str, ...]
    history: tuple[str, ...]
    matches: tuple[Match, ...]
    max_tools: int


Names = Iterable[str | Match | Tool] | None
Strategy = Callable[[Shortlist], Names | Awaitable[Names]]
"""Returns the names or matches to offer, best first, or None to leave it to the local ranking."""


def choose(strategy: Strategy, shortlist: Shortlist) -> list[str] | None:
    names = strategy(shortlist)
    if inspect.isawaitable(names):
        # Use a new thread, since this thread may already run an event loop, as in a notebook.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, _awaited(names)).result()
    return _checked(names)


async def achoose(strategy: Strategy, shortlist: Shortlist) -> list[str] | None:
    names = await asyncio.to_thread(strategy, shortlist)
    return await _awaited(names) if inspect.isawaitable(names) else _checked(names)


async def _awaited(names: Awaitable[Names]) -> list[str] | None:
    return _checked(await names)


def _checked(names: Any) -> list[str] | None:
    if names is None:
        return None
    items = check_list(names, "a strategy's answer")
    listed = [check_text(getattr(item, "name", item), "each name") for item in items]
    return sorted(listed) if isinstance(names, Set) else listed
