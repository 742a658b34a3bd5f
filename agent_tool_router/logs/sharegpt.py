"""Turn messages whose calls are written as text into OpenAI Chat messages.

ShareGPT gives a call a turn of its own; Hermes and ToolACE write calls in the assistant's text.
"""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any

from agent_tool_router.conversations import flags
from agent_tool_router.errors import TraceError
from agent_tool_router.logs import hermes, toolace
from agent_tool_router.logs.declared import name_of, own_tools
from agent_tool_router.logs.values import as_object, decoded, first, looks_like_json

_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "observation": "tool",
    "function": "tool",
    "function_response": "tool",
    "tool_response": "tool",
    "tool_call": "function_call",
}
_LIST_OF_OBJECTS = re.compile(r'\[\s*\{\s*"')
_LISTS_TRIED = 20
_CONTENT = ("content", "results", "result", "output")
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id")
_ENVELOPE = flags.KEYS | {"id", "name", "role", *_CONTENT}


def translate(
    messages: list[Any], declared: Sequence[Any], system: Any
) -> tuple[list[Any], Sequence[Any]]:
    """The messages, and the tools: those declared, or else those that the system prompt lists."""
    if not any(map(_is_textual, messages)):
        return messages, declared
    turns = [_role_and_text(message) for message in messages]
    prompts = [system, *(text for role, text in turns if role == "system")]
    declared = declared or next(filter(None, map(_listed_tools, prompts)), [])
    names = [name for entry in own_tools(declared) if isinstance(name := name_of(entry), str)]
    translated: list[Any] = []
    waiting = 0
    for position, (message, (role, text)) in enumerate(zip(messages, turns, strict=True)):
        try:
            if role == "tool" or (role == "user" and hermes.has_results(text)):
                translated += _results(message, text, waiting)
            elif role in ("assistant", "function_call"):
                calls = _calls(role, text, names)
                waiting = len(calls)
                said = _prose(text, calls)
                translated.append({"role": "assistant", "content": said, "tool_calls": calls})
            else:
                translated.append(message if role is None else {"role": role, "content": text})
        except TraceError as error:
            raise TraceError(f"messages[{position}]: {error}") from None
    return translated, declared


def _is_textual(message: Any) -> bool:
    if not isinstance(message, dict) or message.get("tool_calls"):
        return False
    role, content = message.get("role"), message.get("content")
    return (
        (role is None and message.get("from") is not None)
        or role in ("function_call", "tool_call")
        or (role == "assistant" and isinstance(content, str) and hermes.has_calls(content))
    )


def _role_and_text(message: Any) -> tuple[str | None, Any]:
    """The role is None for a message that needs no translation."""
    if not isinstance(message, dict) or message.get("tool_calls"):
        return None, None
    role = message.get("role") or message.get("from")
    text = message.get("content") if message.get("value") is None else message["value"]
    if not isinstance(role, str):
        return None, None
    role = _ROLES.get(role.lower(), role.lower())
    return (None, None) if role == "assistant" and isinstance(text, list) else (role, text)


def _listed_tools(prompt: Any) -> list[Any]:
    if not isinstance(prompt, str):
        return []
    for _, opening in zip(range(_LISTS_TRIED), _LIST_OF_OBJECTS.finditer(prompt), strict=False):
        try:
            listed: list[Any] = json.JSONDecoder().raw_decode(prompt, opening.start())[0]
        except ValueError:
            continue
        if all(_is_definition(entry) for entry in listed):
            return listed
    return []


def _is_definition(entry: Any) -> bool:
    keys = {"function", "description", "parameters"}
    return isinstance(entry, dict) and bool(name_of(entry)) and not keys.isdisjoint(entry)


def _calls(role: str, text: Any, names: list[str]) -> list[Any]:
    if isinstance(text, str) and hermes.has_calls(text):
        calls = hermes.calls(text)
    elif role == "function_call":
        calls = decoded(text, "the function call")
    else:
        calls = toolace.calls(text, names) if isinstance(text, str) else []
    return [as_object(call, "a call") for call in (calls if isinstance(calls, list) else [calls])]


def _prose(text: Any, calls: list[Any]) -> str:
    """What the assistant wrote to the user, without its reasoning and its calls."""
    if not isinstance(text, str) or (calls and not hermes.has_calls(text)):
        return ""
    return text.rpartition("</think>")[2].partition("<tool_call>")[0]


def _results(message: dict[str, Any], text: Any, waiting: int) -> list[dict[str, Any]]:
    """One turn may answer several calls."""
    if hermes.has_results(text):
        results = [_parsed(block) for block in hermes.results(text)]
    elif _is_envelope(listed := _parsed(text)):
        results = [listed]
    else:
        one_each = isinstance(listed, list) and len(listed) == waiting
        several = one_each and (waiting > 1 or _is_envelope(listed and listed[0]))
        results = listed if several and not message.get("tool_call_id") else [text]
    # With several results, the message's own id and status cannot be assigned to one of them.
    outer = {key: message[key] for key in message.keys() & {"tool_call_id", *flags.KEYS}}
    return [{**(outer if len(results) == 1 else {}), **_as_message(item)} for item in results]


def _as_message(result: Any) -> dict[str, Any]:
    if not _is_envelope(result):
        return {"role": "tool", "content": result}
    return {**result, "role": "tool", "content": first(result, _CONTENT)}


def _is_envelope(result: Any) -> bool:
    """Whether a result is wrapped with its call's id or name, rather than being bare tool data."""
    if not isinstance(result, dict):
        return False
    named = "name" in result and not result.keys().isdisjoint({"error", *_CONTENT})
    return not result.keys().isdisjoint(_CALL_IDS) or (named and result.keys() <= _ENVELOPE)


def _parsed(text: Any) -> Any:
    """Parse a result if it is JSON. Any other text is returned unchanged."""
    with contextlib.suppress(TraceError):
        return decoded(text, "a result") if looks_like_json(text) else text
    return text
