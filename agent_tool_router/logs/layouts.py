"""Rows that hold a conversation: a list of messages, or a request with its response."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agent_tool_router.conversations import Conversation, read_conversation
from agent_tool_router.conversations.content import fields
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.logs import sharegpt
from agent_tool_router.logs.values import decoded, decoded_list, first, looks_like_json, task_of

MESSAGES = ("messages", "conversations", "conversation", "traj", "trajectory")
_WRAPPERS = ("traces", "spans", "data", "rows", "records", "items")


@dataclass(frozen=True, slots=True)
class Run:
    """A conversation as read from one row. A later row may hold more of it."""

    conversation: Conversation
    declared: Sequence[Any] = ()
    task: str | None = None


def plain(row: Any) -> Any:
    if isinstance(row, Mapping) and not isinstance(row, dict):
        return dict(row)
    # A pair such as ("user", "hello") is one message, not a list of them.
    if isinstance(row, tuple) and not (len(row) == 2 and isinstance(row[0], str)):
        return list(row)
    return row


def is_row(value: Any) -> bool:
    """Whether an item of a list is a row of its own, rather than a message."""
    if isinstance(value, dict):
        keys = ("query", "resourceSpans", "attributes", *MESSAGES)
        return value.get("role") is None and first(value, keys) is not None
    if isinstance(value, list):
        return not value or not isinstance(value[0], str)
    return isinstance(value, Trace)


def wrapped_rows(row: dict[str, Any]) -> list[tuple[str, Any]] | None:
    """The rows inside an object such as `{"traces": [...]}`."""
    for key in _WRAPPERS:
        if isinstance(inner := row.get(key), list) and "query" not in row:
            return [(f"{key}[{number}]", item) for number, item in enumerate(inner)]
    return None


def run_of(
    messages: list[Any], declared: Sequence[Any] = (), task: str | None = None, system: Any = None
) -> Run:
    messages, declared = sharegpt.translate(messages, declared, system)
    return Run(read_conversation(messages), declared, task)


def read_run(row: dict[str, Any]) -> Run | None:
    """The row's conversation, or None if the row has another layout."""
    if first(row, ("calls", "gold", "answers", "tool", "tool_name")) is not None:
        return None
    request = _object(first(row, ("request", "body"))) or row
    request = _object(request.get("body")) or request
    reply = _reply(row)
    messages = _request_messages(request, bool(reply))
    if messages is None:
        return None
    declared = first(request, ("tools", "functions")) or row.get("tools")
    task = task_of(row) or task_of(request) or task_of(_object(row.get("metadata")))
    return run_of(messages + reply, decoded_list(declared, "tools"), task, row.get("system"))


def _object(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and value.lstrip().startswith('{"'):
        value = decoded(value, "a field")
    return value if isinstance(value, dict) else {}


def _request_messages(request: dict[str, Any], has_reply: bool) -> list[Any] | None:
    for key in MESSAGES:
        value = first(request, [key])
        # A column of this name may hold a conversation's id instead.
        if value is not None and (key == "messages" or _is_list(value)):
            return decoded_list(value, key)
    given = request.get("input")
    if _is_list(given):
        return decoded_list(given, "input")
    return [given] if isinstance(given, str) and has_reply else None


def _is_list(value: Any) -> bool:
    if isinstance(value, str):
        return "".join(value[:40].split()).startswith(("[{", "[[", "[]"))
    return isinstance(value, list | tuple)


def _reply(row: dict[str, Any]) -> list[Any]:
    """The messages in a Chat completion, a Responses response or an Anthropic message."""
    response = first(row, ("response", "completion", "output"))
    if _is_list(response):
        return decoded_list(response, "response")
    if looks_like_json(response):
        response = _object(response)
    field = fields(response or row)
    field = fields(field("body")) if field("body") and response else field
    if choices := decoded_list(field("choices"), "choices"):
        return [fields(choices[0])("message")]
    if _is_list(field("output")):
        return decoded_list(field("output"), "output")
    return [response] if response and (field("role") or field("type") == "ai") else []
