"""The public `Selector` class. If selection fails, it logs a warning and offers every tool."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from agent_tool_router.common.arguments import check_count, check_list, check_text
from agent_tool_router.errors import InputError
from agent_tool_router.llm import LLM
from agent_tool_router.router import Router
from agent_tool_router.selector import rules
from agent_tool_router.selector.llm_filter import LLMFilter
from agent_tool_router.selector.search_tool import (
    SEARCH_RESULTS,
    SEARCH_TOOL,
    SearchCall,
    is_search_tool,
    name_of,
    result_text,
)
from agent_tool_router.selector.selection import Selection
from agent_tool_router.selector.strategy import Strategy, achoose, choose
from agent_tool_router.selector.timeline import clipped
from agent_tool_router.selector.tool_list import ToolList, ToolListCache
from agent_tool_router.tools import read_tool
from agent_tool_router.tools.listings import unwrap_listing

Entry = TypeVar("Entry")
Key = Callable[[Any], Any] | None
"""Converts a framework's tool to a form that a router reads. None means always offer it."""

FAILED_OPEN = "tool selection failed, so all tools are offered: %r"
_log = logging.getLogger(__name__)


class Selector:
    """Picks the tools to offer at each step of an agent. Threads and conversations can share one.

    `router` is a fitted router, whose learned rankings apply to the tools passed to `select`.
    `max_tools` and `token_budget` limit the picks. Tools in `always`, and tools that are forced,
    called, found by a search or built in, do not count against those limits. An `llm` or a
    `strategy` makes the final choice from a shortlist, once per user message.
    """

    def __init__(
        self,
        router: Router | None = None,
        *,
        max_tools: int = 10,
        token_budget: int | None = None,
        always: Iterable[Any] = (),
        llm: LLM | None = None,
        strategy: Strategy | None = None,
    ) -> None:
        if router is not None and not isinstance(router, Router):
            raise InputError(f"router must be a Router or None, got {type(router).__name__}")
        if strategy is not None and (llm is not None or not callable(strategy)):
            raise InputError("strategy must be a function, and cannot be given together with llm")
        self._limits = rules.Limits(
            check_count(max_tools, "max_tools", least=1),
            None if token_budget is None else check_count(token_budget, "token_budget", least=1),
        )
        names = (
            a if isinstance(a, str) else read_tool(a).name for a in check_list(always, "always")
        )
        self._tool_lists = ToolListCache(tuple(names), router)
        self._choose: Callable[..., Any] | None = None
        self._achoose: Callable[..., Any] | None = None
        if llm is not None:
            llm_filter = LLMFilter(llm)
            self._choose, self._achoose = llm_filter.choose, llm_filter.achoose
        elif strategy is not None:
            self._choose = functools.partial(choose, strategy)
            self._achoose = functools.partial(achoose, strategy)

    @property
    def max_tools(self) -> int:
        return self._limits.max_tools

    @property
    def token_budget(self) -> int | None:
        return self._limits.token_budget

    def __repr__(self) -> str:
        return f"Selector(max_tools={self.max_tools}, token_budget={self.token_budget})"

    def __deepcopy__(self, memo: Any) -> "Selector":
        """Frameworks copy their agents and models. A selector never changes, so it is shared."""
        return self

    def select(
        self,
        messages: Any,
        tools: Iterable[Entry] | None,
        tool_choice: Any = None,
        *,
        key: Key = None,
    ) -> list[Entry]:
        """The caller's own tool objects that this step needs; all of them if routing fails."""
        entries = _as_list(tools)
        with _failing_open():
            selection = self._selection(messages, entries, tool_choice, key)
            if self._choose and (shortlist := selection.shortlist()):
                with _falling_back(selection):
                    selection.record_choice(self._choose(shortlist))
            return [entries[position] for position in selection.positions()]
        return entries

    async def aselect(
        self,
        messages: Any,
        tools: Iterable[Entry] | None,
        tool_choice: Any = None,
        *,
        key: Key = None,
    ) -> list[Entry]:
        """`select`, with the routing in a worker thread."""
        entries = _as_list(tools)
        if self._achoose is None:
            return await asyncio.to_thread(self.select, messages, entries, tool_choice, key=key)
        with _failing_open():
            selection = await asyncio.to_thread(
                self._selection, messages, entries, tool_choice, key
            )
            if shortlist := await asyncio.to_thread(selection.shortlist):
                with _falling_back(selection):
                    selection.record_choice(await self._achoose(shortlist))
            return [entries[position] for position in await asyncio.to_thread(selection.positions)]
        return entries

    def search(
        self, query: str, tools: Iterable[Entry] | None, k: int = SEARCH_RESULTS, *, key: Key = None
    ) -> list[Entry]:
        """Up to `k` of the caller's tools for a query, best first; all of them if routing fails."""
        entries, k = _as_list(tools), check_count(k, "k")
        query = check_text(clipped(query) if isinstance(query, str) else query, "query")
        with _failing_open():
            positions, _ = _search(query, self._tool_list(entries, key), k)
            return [entries[position] for position in positions]
        return entries

    def answer_search(self, query: Any, tools: Iterable[Any] | None, *, key: Key = None) -> str:
        """The search tool's result. Once it is in the messages, `select` offers what it names."""
        entries = _as_list(tools)
        query = clipped(query) if isinstance(query, str) else ""
        try:
            tool_list = self._tool_list(entries, key)
            positions, fits = _search(query, tool_list, SEARCH_RESULTS)
        except Exception as error:  # `select` fails the same way, and offers every tool.
            _log.warning("the tool search failed: %r", error)
            return result_text([])
        return result_text([tool_list.tools[position].name for position in positions], fits)

    def answer(self, call: Any, tools: Iterable[Any] | None) -> dict[str, Any] | None:
        """The result for a call of the search tool, in its dialect; None for another call."""
        entries, search = _as_list(tools), SearchCall.of(call)
        same_named = (entry for entry in entries if name_of(entry) == SEARCH_TOOL.name)
        if search is None or not all(is_search_tool(read_tool(entry)) for entry in same_named):
            return None
        return search.answered(self.answer_search(search.query, entries))

    async def asearch(
        self, query: str, tools: Iterable[Entry] | None, k: int = SEARCH_RESULTS, *, key: Key = None
    ) -> list[Entry]:
        """`search`, in a worker thread."""
        return await asyncio.to_thread(self.search, query, _as_list(tools), k, key=key)

    async def aanswer_search(
        self, query: Any, tools: Iterable[Any] | None, *, key: Key = None
    ) -> str:
        """`answer_search`, in a worker thread."""
        return await asyncio.to_thread(self.answer_search, query, tools, key=key)

    async def aanswer(self, call: Any, tools: Iterable[Any] | None) -> dict[str, Any] | None:
        """`answer`, in a worker thread."""
        return await asyncio.to_thread(self.answer, call, tools)

    def _tool_list(self, entries: list[Any], key: Key) -> ToolList:
        return self._tool_lists.of(entries if key is None else list(map(key, entries)))

    def _selection(
        self, messages: Any, entries: list[Any], tool_choice: Any, key: Key
    ) -> Selection:
        return Selection(messages, self._tool_list(entries, key), self._limits, tool_choice)


def _search(query: str, tool_list: ToolList, k: int) -> tuple[list[int], bool]:
    """The positions of the tools to show, and whether any of them is likely to fit."""
    if not query or not tool_list.tools:
        return [], False
    positions, ranking = tool_list.rank(query, k)
    if ranking.no_tool_fits:
        return positions, False
    likely = sum(match.score >= rules.OFFER_SCORE for match in ranking)
    return positions[: max(likely, rules.FEWEST_TOOLS)], True


_default_selector = functools.cache(Selector)


def selector_or_default(selector: Selector | None) -> Selector:
    """`selector`, or a shared default, so that per-request agents do not index tools again."""
    if selector is None:
        return _default_selector()
    if not isinstance(selector, Selector):
        raise InputError(
            f"selector must be a Selector, got {type(selector).__name__}; "
            "a router goes in as Selector(router)"
        )
    return selector


def _as_list(tools: Iterable[Entry] | None) -> list[Entry]:
    """The tools as a list, unwrapped if they are in an MCP listing."""
    tools = unwrap_listing(tools)
    return [] if tools is None else list(check_list(tools, "tools"))


@contextlib.contextmanager
def _failing_open() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.warning(FAILED_OPEN, error)


@contextlib.contextmanager
def _falling_back(selection: Selection) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.warning("the tool filter failed, so the local ranking is used: %r", error)
        selection.record_choice(None)
