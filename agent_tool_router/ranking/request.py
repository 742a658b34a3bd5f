"""The input to ranking: a query, its context, its history and the agent's state."""

from dataclasses import dataclass

from agent_tool_router.conversations.state import AgentState


@dataclass(frozen=True, slots=True)
class Request:
    query: str
    context: tuple[str, ...]
    """The latest messages that are not blank, oldest first."""
    history: tuple[int, ...]
    """The tools called so far, oldest first, by their numbers in the tool index."""
    state: AgentState | None = None
