"""Replay a conversation through a selector, and bill it as a provider with a prompt cache would.

The cache starts cold and lasts the conversation. Only input is billed. For each tool that is called
but was not on offer, the model first makes a search, which is one more request.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agent_tool_router.conversations import Call, Conversation
from agent_tool_router.selector import SEARCH_TOOL, Selector
from agent_tool_router.selector.costs import CHARS_PER_TOKEN, READ, WRITE
from agent_tool_router.selector.search_tool import SEARCH_RESULTS, result_text, search_description
from agent_tool_router.tools import Tool, estimate_tokens

Message = dict[str, Any]


@dataclass(slots=True)
class Bill:
    """The price of a conversation's requests, in uncached input tokens."""

    total: float = 0.0
    changes: int = 0
    """How many times the tool list changed."""
    _listed: Sequence[str] | None = None
    _cached: int = 0

    def add(self, listed: Sequence[str], tokens: int) -> None:
        """Bill a request with this tool list, whose whole prompt has so many tokens."""
        if self._listed is not None and listed != self._listed:
            self.changes, self._cached = self.changes + 1, 0
        self.total += READ * self._cached + WRITE * (tokens - self._cached)
        self._listed, self._cached = listed, tokens


@dataclass(slots=True)
class Replay:
    """What one conversation came to."""

    bill: Bill = dataclasses.field(default_factory=Bill)
    bill_for_all: Bill = dataclasses.field(default_factory=Bill)
    """The bill if every tool is sent, and so there is no search."""
    first_calls: list[bool] = dataclasses.field(default_factory=list)
    """For each tool of the catalog that was called, whether it was on offer the first time."""
    offers: list[tuple[int, float]] = dataclasses.field(default_factory=list)
    """At each step, the number of tools on offer, and the share of all tools' tokens saved."""


class Replayer:
    """With `deferred`, the model loads what it finds without a change of the list."""

    def __init__(self, selector: Selector, tools: Sequence[Tool], deferred: bool = False) -> None:
        self._selector, self._deferred = selector, deferred
        tools = without_search_tool(tools)
        self._names = [tool.name for tool in tools]
        search = dataclasses.replace(SEARCH_TOOL, description=search_description(tools))
        self._tools = [*tools, search]
        self._tokens = {tool.name: estimate_tokens(tool) for tool in self._tools}
        self._catalog_tokens = sum(self._tokens[name] for name in self._names)
        # A real search also finds other tools. They are paid for, but not counted as on offer.
        self._search_tokens = (SEARCH_RESULTS - 1) * self._catalog_tokens // len(tools)

    def replay(self, conversation: Conversation) -> Replay:
        replay, messages = Replay(), list[Message]()
        called, found = set[str](), list[str]()
        said = searched = 0

        def request() -> list[str]:
            listed = self._listed(messages)
            offered = [*listed, *(name for name in found if self._deferred)]
            replay.bill.add(listed, self._cost(offered) + said + searched)
            return offered

        for added, calls in _steps(conversation):
            messages += added
            said += _tokens_of(added)
            offered = request()
            replay.bill_for_all.add(self._names, self._catalog_tokens + said)
            count = sum(name != SEARCH_TOOL.name for name in offered)
            replay.offers.append((count, 1 - self._cost(offered) / self._catalog_tokens))
            # A tool outside the catalog is no miss, since sending every tool would not offer it.
            known = dict.fromkeys(call.name for call in calls if call.name in self._tokens)
            new = [name for name in known if name not in called]
            replay.first_calls += [name in offered for name in new]
            called.update(new)
            for name in (name for name in new if name not in offered):
                search = _answered([Call(SEARCH_TOOL.name, result=result_text([name]))])
                messages += search
                found.append(name)
                searched += _tokens_of(search) + self._search_tokens
                request()
        return replay

    def _listed(self, messages: list[Message]) -> list[str]:
        if self._deferred:
            return [tool.name for tool in self._selector.declare(messages, self._tools).loaded]
        return [tool.name for tool in self._selector.select(messages, self._tools)]

    def _cost(self, names: Sequence[str]) -> int:
        return sum(self._tokens[name] for name in names)


def without_search_tool(tools: Sequence[Tool]) -> list[Tool]:
    """A catalog taken from logs may hold the search tool, which sending every tool does without."""
    return [tool for tool in tools if tool.name != SEARCH_TOOL.name]


def _steps(conversation: Conversation) -> Iterator[tuple[list[Message], list[Call]]]:
    """For each request, the messages that are new in it, and the calls that the model then made."""
    added: list[Message] = []
    system = said = ""
    for number, turn in enumerate(conversation.turns):
        # Turns and calls hold the agent's latest text, which is new only if it differs.
        reply = turn.said_before if turn.said_before != said else ""
        if reply or number:
            added.append({"role": "assistant", "content": reply})
        if turn.system != system:
            added.append({"role": "system", "content": turn.system[len(system) :]})
            system = turn.system
        added.append({"role": "user", "content": turn.query})
        said = turn.said_before
        for group in turn.groups:
            # The log's own searches are left out, since the replay makes those that it needs.
            if calls := [c for c in group if not c.built_in and c.name != SEARCH_TOOL.name]:
                yield added, calls
                added = _answered(calls, calls[-1].said if calls[-1].said != said else "")
                said = calls[-1].said
        yield added, []
        added = []


def _answered(calls: Sequence[Call], text: str = "") -> list[Message]:
    made = [
        {"id": str(at), "function": {"name": call.name, "arguments": call.raw_arguments}}
        for at, call in enumerate(calls)
    ]
    results = (
        {
            "role": "tool",
            "tool_call_id": str(at),
            "content": call.result or "",
            "is_error": call.failed,
        }
        for at, call in enumerate(calls)
    )
    return [{"role": "assistant", "content": text, "tool_calls": made}, *results]


def _tokens_of(messages: Sequence[Message]) -> int:
    return (
        sum(len(m["content"]) + len(str(m.get("tool_calls", ""))) for m in messages)
        // CHARS_PER_TOKEN
    )
