"""What the LLM filter and the solver ask of a language model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from agent_tool_router.errors import RouterError

Messages = Sequence[Mapping[str, Any]]
"""In OpenAI Chat format, whatever the provider."""

Schema = Mapping[str, Any]


class LLMError(RouterError):
    """A model gave no answer. `status` is the HTTP status, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: Mapping[str, Any] | str
    """The parsed arguments, or the model's raw text if that is not a JSON object."""

    @classmethod
    def of(cls, id: str, name: str, written: Any) -> "ToolCall":
        if isinstance(written, Mapping):
            return cls(id, name, written)
        try:
            arguments = json.loads(written or "{}")
        except (ValueError, RecursionError):
            arguments = None
        return cls(id, name, arguments if isinstance(arguments, dict) else written)

    def to_dict(self) -> dict[str, Any]:
        """The call in OpenAI Chat form."""
        written = self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)
        function = {"name": self.name, "arguments": written}
        return {"id": self.id, "type": "function", "function": function}


@dataclass(frozen=True, slots=True)
class Completion:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    input_tokens: int = 0
    """Includes tokens read from a prompt cache."""
    output_tokens: int = 0

    @property
    def message(self) -> dict[str, Any]:
        """The completion as an assistant message, to append to the conversation."""
        if not self.tool_calls:
            return {"role": "assistant", "content": self.text}
        calls = [call.to_dict() for call in self.tool_calls]
        return {"role": "assistant", "content": self.text or None, "tool_calls": calls}


class LLM(Protocol):
    """`tools` are in any form that a router reads. With `schema`, the text is JSON that fits it."""

    def complete(
        self, messages: Messages, *, tools: Sequence[Any] = (), schema: Schema | None = None
    ) -> Completion: ...

    async def acomplete(
        self, messages: Messages, *, tools: Sequence[Any] = (), schema: Schema | None = None
    ) -> Completion: ...
