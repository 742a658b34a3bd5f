"""The `Conversation` type: what the user said, and the calls that followed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.conversations.traces import Trace

# Bounds on what a trace holds, so that a very long conversation takes linear time.
_MESSAGES_BEHIND, _CALLS_BEHIND = 64, 256


@dataclass(slots=True)
class Call:
    """One call of a tool, and its result if that has come."""

    name: str
    id: str | None = None
    raw_arguments: Any = None
    built_in: bool = False
    """Whether the LLM provider runs the tool itself, like its web search. These are not ranked."""
    failed: bool = False
    result: str | None = None
    """The result's text; None while the call is pending."""
    raw_result: Any = None
    """The result as the message holds it, with any parts that are not text."""
    said: str = ""
    """The latest text that the agent had written when it made the call."""
    after_thinking: bool = False
    """Whether a thinking block came before it, which Claude may have bound to the tool list."""

    @property
    def arguments(self) -> Mapping[str, Any]:
        """The arguments by name; empty if the model did not write a JSON object."""
        arguments = self.raw_arguments
        if isinstance(arguments, str):
            try:
                arguments = json.loads(arguments)
            except (ValueError, RecursionError):
                return {}
        return arguments if isinstance(arguments, Mapping) else {}


@dataclass(slots=True)
class Turn:
    """A user's message and the calls up to the next one. A group's calls were made together.

    Calls that come before any user's message are in a first turn whose query is empty.
    """

    query: str
    groups: list[list[Call]] = field(default_factory=list)
    replied: bool = False
    """Whether the assistant's last message in this turn made no call."""
    said_before: str = ""
    """The latest text that the agent had written when the user spoke."""
    system: str = ""
    """The system prompt when the agent began this turn."""

    @property
    def calls(self) -> list[Call]:
        return [call for group in self.groups for call in group]

    @property
    def answers(self) -> tuple[tuple[str, ...], ...]:
        """The names in each group, without failed and built-in calls."""
        return tuple(filter(None, map(_answer, self.groups)))

    def state_after(self, groups: int) -> AgentState:
        """What the agent had before it after this many groups of calls."""
        if not groups:
            return AgentState.of(self.said_before, (), self.system)
        calls = self.groups[groups - 1]
        return AgentState.of(calls[-1].said, (call.result or "" for call in calls), self.system)


def _answer(group: list[Call]) -> tuple[str, ...]:
    return tuple(call.name for call in group if not (call.failed or call.built_in))


@dataclass(frozen=True, slots=True)
class Conversation:
    """The turns of a conversation, oldest first."""

    turns: tuple[Turn, ...] = ()
    said: str = ""
    """The latest text that the agent wrote."""
    opened_without_text: bool = False
    """Whether the agent answered a first message with no text, such as a picture."""

    @property
    def query(self) -> str:
        """The user's last message; empty if there is none."""
        return self.turns[-1].query if self.turns else ""

    @property
    def context(self) -> list[str]:
        """The user's earlier messages."""
        return [turn.query for turn in self.turns[:-1] if turn.query]

    @property
    def calls(self) -> list[Call]:
        """Every call."""
        return [call for turn in self.turns for group in turn.groups for call in group]

    @property
    def history(self) -> list[str]:
        """The names of the calls that succeeded or are pending, without built-in ones."""
        return [call.name for call in self.calls if not (call.failed or call.built_in)]

    @property
    def called(self) -> list[str]:
        """The name of every tool called, failed or not, once each."""
        return list(dict.fromkeys(call.name for call in self.calls))

    def traces(self, task: str | None = None) -> list[Trace]:
        """One trace for each user message that led to at least one call that did not fail."""
        traces = []
        context: list[str] = []
        history: list[str] = []
        for turn in self.turns:
            answers = turn.answers
            if turn.query and answers:
                earlier = tuple(context[-_MESSAGES_BEHIND:]), tuple(history[-_CALLS_BEHIND:])
                states = (turn.state_after(at) for at, g in enumerate(turn.groups) if _answer(g))
                traces.append(Trace(turn.query, answers, *earlier, task, tuple(states)))
            if turn.query:
                context.append(turn.query)
            history.extend(name for group in answers for name in group)
        return traces
