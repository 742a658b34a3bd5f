"""The work behind `/route` and `/select`. Its caches only save time, and change no answer."""

import functools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agent_tool_router.common.arguments import Location
from agent_tool_router.conversations import Conversation, read_conversation
from agent_tool_router.errors import InputError, ToolError
from agent_tool_router.router import Router
from agent_tool_router.selector import Selector
from agent_tool_router.selector.deferred import deferred_copy
from agent_tool_router.selector.namespaces import Flattened
from agent_tool_router.server.bodies import (
    MAX_LIST_ITEMS,
    RankedTool,
    RouteRequest,
    RouteResponse,
    Savings,
    SelectRequest,
    SelectResponse,
)
from agent_tool_router.server.memory_encoder import MemoryEncoder
from agent_tool_router.tools import Tool, estimate_tokens, read_tool, read_tools

MAX_TOOLS_CALLED_IN_A_TURN = 256
"""Bounds the work, since a selector ranks again for each new tool called."""

_REMEMBERED_CATALOGS = 16


class Costs:
    """Each tool's cost in prompt tokens, under whichever key the caller chooses."""

    def __init__(self, tools: dict[Any, Tool]) -> None:
        self.tokens = {key: estimate_tokens(tool) for key, tool in tools.items()}
        self._total = sum(self.tokens.values())
        self._names_only = sum(not (t.description or t.parameters) for t in tools.values())

    def savings(self, kept: Iterable[Any]) -> Savings:
        after = sum(self.tokens.get(key, 0) for key in kept)
        return Savings(
            tools=len(self.tokens),
            names_only=self._names_only,
            tokens_before=self._total,
            tokens_after=after,
            tokens_saved=self._total - after,
        )


def _keys(entries: Iterable[dict[str, Any]]) -> Iterator[tuple[str, int]]:
    """A key for each tool, which is the same for a copy that the selector returns in its place."""
    seen = Counter[str]()
    for entry in entries:
        text = json.dumps(deferred_copy(entry), sort_keys=True)
        seen[text] += 1
        yield text, seen[text]


class Service:
    def __init__(
        self,
        router: Router | None,
        hints: Mapping[str, Any] | Location | None,
        max_request_tools: int,
    ) -> None:
        # As in `Selector`, a user's router applies what it learned to a request's own tools. The
        # bundled router does not, since its tools may only share their names.
        base = Router.from_tools([]) if router is None else router
        if hints is not None:
            base = base.with_hints(hints)
        # The hints may be for tools that requests will bring, which the bundled catalog lacks.
        self.router = (
            base if router else Router.from_pretrained().with_hints(base.hints, warn=False)
        )
        self._base = base.with_encoder(MemoryEncoder(base.encoder))
        self._max_request_tools = max_request_tools
        self._served = _with_costs(self.router)
        self._router_of = functools.lru_cache(_REMEMBERED_CATALOGS)(self._make_router)
        self._selector_of = functools.lru_cache(_REMEMBERED_CATALOGS)(self._make_selector)
        self.router.rank("load the encoder before the first request")

    def route(self, request: RouteRequest) -> RouteResponse:
        own = request.tools is not None
        router, costs = self._router_of(json.dumps(request.tools)) if own else self._served
        ranking = router.rank(
            request.query,
            request.k,
            request.history,
            context=request.context,
            state=request.state.model_dump() if request.state else None,
            markov_alpha=request.markov_alpha,
            markov_rerank_n=request.markov_rerank_n,
        )
        ranked = [
            RankedTool(
                name=match.name,
                score=match.score,
                signals=dict(match.signals),
                description=match.tool.description,
                parameters=dict(match.tool.parameters),
                tokens=costs.tokens[match.name],
            )
            for match in ranking
        ]
        return RouteResponse(
            tools=ranked,
            confidence=ranking.confidence,
            no_tool_fits=ranking.no_tool_fits,
            unknown_history=[n for n in dict.fromkeys(request.history or ()) if not router.find(n)],
            savings=costs.savings(match.name for match in ranking),
        )

    def select(self, request: SelectRequest) -> SelectResponse:
        self._check_count(len(Flattened(request.tools).entries))
        # A selector would offer every tool for unreadable messages. Here they are an error.
        _check_length(read_conversation(request.messages))
        options = request.max_tools, request.token_budget, tuple(request.always or ())
        selector, costs = self._selector_of(json.dumps(request.tools), *options)
        messages, model = request.messages, request.model
        chosen = selector.select(messages, request.tools, request.tool_choice, model=model)
        kept = _keys(Flattened(chosen).entries)
        return SelectResponse(tools=chosen, savings=costs.savings(kept))

    def _make_router(self, tools_json: str) -> tuple[Router, Costs]:
        given = json.loads(tools_json)
        self._check_count(_listed_in(given))  # Reject a huge list before parsing its tools.
        tools = read_tools(given)
        self._check_count(len(tools))
        return _with_costs(self._base.for_tools(tools))

    def _make_selector(
        self,
        tools_json: str,
        max_tools: int | None,
        token_budget: int | None,
        always: tuple[str, ...],
    ) -> tuple[Selector, Costs]:
        """One selector per catalog, since a shared one would itself cache many catalogs."""
        tools = {}
        given = Flattened(json.loads(tools_json))
        for position, (key, entry) in enumerate(
            zip(_keys(given.entries), given.entries, strict=True)
        ):
            # Any other type is a provider's built-in tool, whose cost only the provider knows.
            if entry.get("type") in (None, "function", "custom"):
                try:
                    tools[key] = read_tool(entry)
                except ToolError as error:
                    raise ToolError(f"tools[{given.index_of(position)}]: {error}") from None
        selector = Selector(
            self._base, max_tools=max_tools, token_budget=token_budget, always=always
        )
        return selector, Costs(tools)

    def _check_count(self, count: int) -> None:
        if count > self._max_request_tools:
            raise InputError(
                f"tools: got {count:,}, and a request may bring {self._max_request_tools:,}; "
                "start the server with --tools, or with a higher --max-request-tools"
            )


def _listed_in(tools: Any) -> int:
    if isinstance(tools, dict):
        return sum(map(_listed_in, tools.values()))
    return len(tools) if isinstance(tools, list) else 0


def _with_costs(router: Router) -> tuple[Router, Costs]:
    return router, Costs({tool.name: tool for tool in router.tools})


def _check_length(conversation: Conversation) -> None:
    if len(conversation.turns) + len(conversation.calls) > MAX_LIST_ITEMS:
        raise InputError(f"messages: more than {MAX_LIST_ITEMS:,} user messages and calls")
    for turn in conversation.turns:
        if len({call.name for call in turn.calls}) > MAX_TOOLS_CALLED_IN_A_TURN:
            raise InputError(
                f"messages: more than {MAX_TOOLS_CALLED_IN_A_TURN} different tools are called "
                "for one user message"
            )
