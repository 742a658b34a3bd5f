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
from agent_tool_router.selector.deferred import Declared, claude_content, deferred_copy
from agent_tool_router.selector.explanation import Explanation
from agent_tool_router.selector.llm_filter import LLMFilter
from agent_tool_router.selector.models import claude_defers, may_take_references
from agent_tool_router.selector.namespaces import Flattened
from agent_tool_router.selector.offer_points import clipped
from agent_tool_router.selector.search import find
from agent_tool_router.selector.search_tool import (
    SEARCH_TOOL,
    SearchCall,
    is_search_tool,
    name_of,
    result_text,
)
from agent_tool_router.selector.selection import Selection, Step
from agent_tool_router.selector.sizing import Limits
from agent_tool_router.selector.strategy import Shortlist, Strategy, achoose, choose
from agent_tool_router.selector.tool_list import ToolList, ToolListCache
from agent_tool_router.tools import read_tool
from agent_tool_router.tools.listings import unwrap_listing

Entry = TypeVar("Entry")
Key = Callable[[Any], Any] | None
"""Converts a framework's tool to a form that a router reads. None means always offer it."""

_CLAUDE_CALL = "toolu_"  # Other models behind the Messages API give their calls other ids.
_log = logging.getLogger(__name__)


class Selector:
    """Picks the tools to offer at each step of an agent. Threads and conversations can share one.

    `router` is a fitted router, whose learned rankings apply to the tools passed to `select`.
    The number of picks follows the task, within `max_tools` and `token_budget`. Tools in `always`,
    and tools that are forced, called, found by a search or built in, do not count against those
    limits. An `llm` or a `strategy` makes the final choice from a shortlist, once a user message.
    """

    def __init__(
        self,
        router: Router | None = None,
        *,
        max_tools: int | None = None,
        token_budget: int | None = None,
        always: Iterable[Any] = (),
        llm: LLM | None = None,
        strategy: Strategy | None = None,
    ) -> None:
        if router is not None and not isinstance(router, Router):
            raise InputError(f"router must be a Router or None, got {type(router).__name__}")
        if strategy is not None and (llm is not None or not callable(strategy)):
            raise InputError("strategy must be a function, and cannot be given together with llm")
        self._limits = Limits(
            None if max_tools is None else check_count(max_tools, "max_tools", least=1),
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
    def max_tools(self) -> int | None:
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
        model: str | None = None,
    ) -> list[Entry]:
        """The caller's own tool objects that this step needs; all of them if routing fails.

        `model` is the model's name, which tells whether it accepts a list that changes.
        """
        given, step = _prepared(messages, tools, tool_choice, model)
        with _failing_open():
            return _selected(self._selection(step, given, key), given)
        return given.whole

    async def aselect(
        self,
        messages: Any,
        tools: Iterable[Entry] | None,
        tool_choice: Any = None,
        *,
        key: Key = None,
        model: str | None = None,
    ) -> list[Entry]:
        """`select`, with the routing in a worker thread."""
        given, step = _prepared(messages, tools, tool_choice, model)
        if self._achoose is None:
            return await asyncio.to_thread(
                self.select, messages, given.whole, tool_choice, key=key, model=model
            )
        with _failing_open():
            selection = await self._aselection(step, given, key)
            return await asyncio.to_thread(_selected, selection, given)
        return given.whole

    def declare(
        self,
        messages: Any,
        tools: Iterable[Entry] | None,
        tool_choice: Any = None,
        *,
        key: Key = None,
        model: str | None = None,
    ) -> Declared[Entry]:
        """For a model with deferred loading: the tools for the first message, and all the others.

        The caller has the provider load what the search tool finds. Without that tool among
        `tools`, or if routing fails, none is deferred.
        """
        given, step = _prepared(messages, tools, tool_choice, model, declares=True)
        with _failing_open():
            return _declared(self._selection(step, given, key), given)
        return Declared(given.whole, [])

    async def adeclare(
        self,
        messages: Any,
        tools: Iterable[Entry] | None,
        tool_choice: Any = None,
        *,
        key: Key = None,
        model: str | None = None,
    ) -> Declared[Entry]:
        """`declare`, with the routing in a worker thread."""
        given, step = _prepared(messages, tools, tool_choice, model, declares=True)
        if self._achoose is None:
            return await asyncio.to_thread(
                self.declare, messages, given.whole, tool_choice, key=key, model=model
            )
        with _failing_open():
            selection = await self._aselection(step, given, key)
            return await asyncio.to_thread(_declared, selection, given)
        return Declared(given.whole, [])

    def explain(
        self,
        messages: Any,
        tools: Iterable[Any] | None,
        tool_choice: Any = None,
        *,
        key: Key = None,
        model: str | None = None,
        deferred: bool = False,
    ) -> Explanation:
        """What `select` offers and why, or `declare` if `deferred`. It raises if routing fails."""
        given, step = _prepared(messages, tools, tool_choice, model, deferred)
        return self._selection(step, given, key).explanation(given.entries)

    def search(
        self, query: str, tools: Iterable[Entry] | None, k: int | None = None, *, key: Key = None
    ) -> list[Entry]:
        """The tools that the search tool would find, or up to `k`; all if routing fails."""
        given, k = Flattened(_as_list(tools)), None if k is None else check_count(k, "k")
        query = check_text(clipped(query) if isinstance(query, str) else query, "query")
        with _failing_open():
            return given.at(find(query, self._tool_list(given, key), k).positions)
        return given.whole

    def answer_search(self, query: Any, tools: Iterable[Any] | None, *, key: Key = None) -> str:
        """The search tool's result. Once it is in the messages, `select` offers what it names."""
        given = Flattened(_as_list(tools))
        try:
            tool_list = self._tool_list(given, key)
            return find(clipped(query) if isinstance(query, str) else "", tool_list).text(tool_list)
        except Exception as error:  # `select` fails the same way, and offers every tool.
            _log.warning("the tool search failed: %r", error)
            return result_text([])

    def answer(
        self, call: Any, tools: Iterable[Any] | None, *, model: str | None = None
    ) -> dict[str, Any] | None:
        """The result for a call of the search tool, in its dialect; None for another call."""
        entries, search = _as_list(tools), SearchCall.of(call)
        same_named = (entry for entry in entries if name_of(entry) == SEARCH_TOOL.name)
        if search is None or not all(is_search_tool(read_tool(entry)) for entry in same_named):
            return None
        text = self.answer_search(search.query, entries)
        by_claude = claude_defers(model) or (
            may_take_references(model) and str(search.id).startswith(_CLAUDE_CALL)
        )
        return search.answered(
            claude_content(text) if by_claude and search.kind == "tool_use" else text
        )

    async def asearch(
        self, query: str, tools: Iterable[Entry] | None, k: int | None = None, *, key: Key = None
    ) -> list[Entry]:
        """`search`, in a worker thread."""
        return await asyncio.to_thread(self.search, query, _as_list(tools), k, key=key)

    async def aanswer_search(
        self, query: Any, tools: Iterable[Any] | None, *, key: Key = None
    ) -> str:
        """`answer_search`, in a worker thread."""
        return await asyncio.to_thread(self.answer_search, query, tools, key=key)

    async def aanswer(
        self, call: Any, tools: Iterable[Any] | None, *, model: str | None = None
    ) -> dict[str, Any] | None:
        """`answer`, in a worker thread."""
        return await asyncio.to_thread(self.answer, call, tools, model=model)

    def _tool_list(self, given: Flattened, key: Key) -> ToolList:
        return self._tool_lists.of(given.entries if key is None else list(map(key, given.entries)))

    def _begin(self, step: Step, given: Flattened, key: Key) -> tuple[Selection, Shortlist | None]:
        selection = Selection(step, self._tool_list(given, key), self._limits, bool(self._choose))
        return selection, selection.shortlist() if self._choose else None

    def _selection(self, step: Step, given: Flattened, key: Key) -> Selection:
        selection, shortlist = self._begin(step, given, key)
        if self._choose and shortlist:
            with _falling_back(selection):
                selection.record_choice(self._choose(shortlist))
        return selection

    async def _aselection(self, step: Step, given: Flattened, key: Key) -> Selection:
        selection, shortlist = await asyncio.to_thread(self._begin, step, given, key)
        if self._achoose and shortlist:
            with _falling_back(selection):
                selection.record_choice(await self._achoose(shortlist))
        return selection


def _prepared(
    messages: Any, tools: Any, tool_choice: Any, model: str | None, declares: bool = False
) -> tuple[Flattened, Step]:
    """Check the arguments. In Anthropic's dialect, `select` too keeps the list as it began."""
    given, model = Flattened(_as_list(tools)), None if model is None else check_text(model, "model")
    searches = (
        e for e in given.entries if isinstance(e, dict) and e.get("name") == SEARCH_TOOL.name
    )
    for_claude = "input_schema" in next(searches, ()) and may_take_references(model)
    return given, Step(messages, tool_choice, model, declares or for_claude, not declares)


def _selected(selection: Selection, given: Flattened) -> list[Any]:
    loaded = _logged(selection, given).loaded()
    referenced = given.at(p for p in selection.referenced() if p not in loaded)
    return [
        *given.at(loaded),
        *(deferred_copy(e) if isinstance(e, dict) else e for e in referenced),
    ]


def _declared(selection: Selection, given: Flattened) -> Declared[Any]:
    if not selection.defers:
        return Declared(given.whole, [])
    loaded = _logged(selection, given).loaded()
    return Declared(given.at(loaded), given.at(selection.others(loaded)))


def _logged(selection: Selection, given: Flattened) -> Selection:
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("offering %s", selection.explanation(given.entries))
    return selection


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
        _log.warning("tool selection failed, so all tools are offered: %r", error)


@contextlib.contextmanager
def _falling_back(selection: Selection) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.warning("the tool filter failed, so the local ranking is used: %r", error)
        selection.record_choice(None)
