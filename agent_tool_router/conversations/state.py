"""The `AgentState` type: what an agent has before it at a step, beside the user's messages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from agent_tool_router.common.arguments import check_text, check_texts
from agent_tool_router.conversations.content import within_limit
from agent_tool_router.errors import InputError

STATE_CHARS = 8000
"""How much of each part is read: its start and its end. The results share this among them."""

_MOST_RESULTS = 16


def result_as_read(text: str, results: int) -> str:
    """One of so many results of a step, cut to its share."""
    return within_limit(text.strip(), STATE_CHARS // min(results, _MOST_RESULTS))


@dataclass(frozen=True, slots=True)
class AgentState:
    assistant: str = ""
    """The latest text that the agent wrote."""
    results: tuple[str, ...] = ()
    """The results of the latest calls. Empty if the user has spoken since."""
    system: str = ""

    @classmethod
    def of(cls, assistant: str = "", results: Iterable[str] = (), system: str = "") -> "AgentState":
        """A state whose texts are cut to the length that is read."""
        latest = list(results)[-_MOST_RESULTS:]
        return cls(
            within_limit(assistant.strip(), STATE_CHARS),
            tuple(result_as_read(text, len(latest)) for text in latest),
            within_limit(system.strip(), STATE_CHARS),
        )


_KEYS = tuple(field.name for field in fields(AgentState))


def read_state(value: Any) -> AgentState | None:
    """Check the `state` argument of `Router.route`."""
    if value is None or isinstance(value, AgentState):
        return value
    if not isinstance(value, Mapping):
        raise InputError(f"state must be a mapping, got {type(value).__name__}")
    if unknown := [key for key in value if key not in _KEYS]:
        raise InputError(f"state has the key {unknown[0]!r:.40}; it takes {', '.join(_KEYS)}")
    assistant, system = (
        "" if value.get(key) is None else _text(value[key], f"state[{key!r}]")
        for key in ("assistant", "system")
    )
    results = check_texts(value.get("results"), "state['results']", _text)
    return AgentState.of(assistant, results, system)


def _text(value: Any, name: str) -> str:
    """A long text is cut and not refused, since the caller does not control a result's length."""
    return check_text(within_limit(value) if isinstance(value, str) else value, name)
