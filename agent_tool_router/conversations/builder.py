"""Assemble turns from the messages, calls and results that each dialect's reader finds."""

from typing import Any

from agent_tool_router.conversations.content import result_text, within_limit
from agent_tool_router.conversations.conversation import Call, Turn
from agent_tool_router.conversations.failures import is_error_text
from agent_tool_router.conversations.state import STATE_CHARS
from agent_tool_router.errors import TraceError


class Builder:
    """Calls join one group until a result, a user's message or `end_group` ends it."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._group: list[Call] | None = None
        self._pending: dict[str, Call] = {}
        self._in_message: dict[str, Call] = {}
        self.said = self._system = ""
        self.has_thought = self.opened_without_text = self._asked = False

    def user(self, text: str) -> None:
        self._asked = True
        # A message without text, such as a picture alone, leaves the request as it was.
        if text and not text.isspace():
            self.turns.append(Turn(within_limit(text), said_before=self.said, system=self._system))
            self._group = None

    def assistant(self) -> None:
        """Begin an assistant message. It counts as a reply unless a call follows."""
        self.end_group()
        self.opened_without_text |= self._asked and not self.turns
        if self.turns:
            self.turns[-1].replied = True

    def say(self, text: str) -> None:
        """Record the text of an assistant message, whether it comes before or after its calls."""
        if text and not text.isspace():
            self.said = text
            for call in self._group or ():
                call.said = text

    def system(self, text: str) -> None:
        self._system = within_limit(f"{self._system}\n{text}".strip(), STATE_CHARS)
        if self.turns and not self.turns[-1].groups and not self.turns[-1].replied:
            self.turns[-1].system = self._system

    def end_group(self) -> None:
        self._group = None
        self._in_message.clear()

    def has_call(self, call_id: Any) -> bool:
        """Whether the current message has already listed this call in another format."""
        return call_id is not None and str(call_id) in self._in_message

    def call(self, name: Any, call_id: Any, arguments: Any, *, built_in: bool = False) -> Call:
        if not isinstance(name, str) or not name.strip():
            raise TraceError(f"a tool call must have a name, got {name!r:.40}")
        call = Call(name, str(call_id) if call_id not in (None, "") else None, arguments, built_in)
        call.said, call.after_thinking = self.said, self.has_thought
        if self._group is None:
            if not self.turns:
                self.turns.append(Turn(""))
            self._group = []
            self.turns[-1].groups.append(self._group)
            self.turns[-1].replied = False
        self._group.append(call)
        if call.id is not None:
            self._pending[call.id] = self._in_message[call.id] = call
        return call

    def result(self, call_id: Any, content: Any, failed: Any = False, name: Any = None) -> None:
        """Attach a result to its call. It is ignored if the call was trimmed from the messages."""
        self._group = None
        if call := self._answered(None if call_id in (None, "") else str(call_id), name):
            finish(call, content, failed)

    def _answered(self, call_id: str | None, name: Any) -> Call | None:
        # Some servers give a message's calls the same id, or none. Those are matched in order.
        latest = self._pending.get(call_id) if call_id else None
        if latest is not None and latest.result is None and not self._shares_id(latest):
            return latest
        for call in self._last_group():
            same_id = call_id is None or call.id in (None, call_id)
            if call.result is None and same_id and (not name or name == call.name):
                return call
        return None

    def _shares_id(self, call: Call) -> bool:
        group = self._last_group()
        return len(group) > 1 and group[0].id == group[1].id == call.id

    def _last_group(self) -> list[Call]:
        return self.turns[-1].groups[-1] if self.turns and self.turns[-1].groups else []


def finish(call: Call, content: Any, failed: Any = False) -> None:
    call.raw_result, call.result = content, result_text(content)
    call.failed = call.failed or bool(failed) or is_error_text(call.result)
