"""Hand each message to the reader of its dialect. One list may mix dialects."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from agent_tool_router.conversations import (
    anthropic,
    langchain,
    openai_chat,
    openai_responses,
    opentelemetry,
)
from agent_tool_router.conversations.builder import Builder
from agent_tool_router.conversations.content import TEXT_TYPES, Fields, fields, items, label
from agent_tool_router.conversations.conversation import Conversation
from agent_tool_router.errors import TraceError

# Agent harnesses put their own notes in the user's role, under these tags.
_TAG = "<(system-reminder|tool_response)>"
_OPENING_NOTES = re.compile(rf"(?:\s*{_TAG}.*?(?:</\1>\s*|\Z))+", re.DOTALL)
# Later in the text, an unclosed tag is just the user mentioning it. Stopping at the next such tag
# keeps the search linear.
_LATER_NOTE = re.compile(rf"{_TAG}(?:[^<]++|<(?!/?\1>))*+</\1>\s*")


def read_conversation(messages: Any) -> Conversation:
    """Read OpenAI Chat or Responses, Anthropic or LangChain messages, as dicts or objects.

    A plain string is read as one user message, as in Responses and LangChain.
    """
    if isinstance(messages, str):
        messages = [messages]
    if isinstance(messages, bytes | Mapping) or not isinstance(messages, Iterable):
        raise TraceError(f"messages must be a list, got {type(messages).__name__}")
    builder = Builder()
    for position, message in enumerate(messages):
        try:
            _read_message(message, builder)
        except TraceError as error:
            raise TraceError(f"messages[{position}]: {error}") from None
    return Conversation(tuple(builder.turns), builder.said, builder.opened_without_text)


def with_system_prompt(prompt: Any, messages: Any) -> Any:
    """Put a system prompt among the messages, for an API that takes the two apart."""
    if not (prompt and isinstance(messages, str | list | tuple)):
        return messages
    rest = [messages] if isinstance(messages, str) else messages
    return [{"role": "system", "content": prompt}, *rest]


def _read_message(value: Any, builder: Builder) -> None:
    if isinstance(value, str):
        value = {"role": "user", "content": value}
    elif isinstance(value, (tuple, list)) and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    message = fields(value)
    role = label(message("role"))
    if role is None:
        if (kind := label(message("type"))) is None:
            raise TraceError(
                f"expected a message with a role or a type, got {type(value).__name__}"
            )
        role, unwrapped = langchain.unwrap(kind, message)
        if role is None:
            openai_responses.read_item(kind, message, builder)
            return
        message = unwrapped
    if role in ("user", "human"):
        builder.user(_users_words(_read_content(message, builder)))
    elif role in ("assistant", "ai"):
        builder.assistant()
        builder.say("\n".join(_read_content(message, builder)))
        openai_chat.read_calls(message, builder)
        langchain.read_other_calls(message, builder)
    elif role in ("tool", "function"):
        if message("parts"):
            _read_content(message, builder)
        else:
            openai_chat.read_result(message, builder)
    elif role in ("system", "developer"):
        builder.system(_system_text(message("content") or message("parts")))
    else:
        raise TraceError(f"unknown role {role!r:.40}")


def _read_content(message: Fields, builder: Builder) -> list[str]:
    """Give the builder the calls and results among a message's blocks, and return its texts."""
    content = message("content") or message("parts")
    texts = []
    for value in [content] if isinstance(content, str) else items(content, "content"):
        text = value if isinstance(value, str) else _read_block(fields(value), builder)
        if text:
            texts.append(text)
    return texts


def _system_text(content: Any) -> str:
    """The text of a system message. Its other parts are ignored, since none can be a call."""
    parts = content if isinstance(content, list | tuple) else [content]
    texts = (p if isinstance(p, str) else fields(p)("text") or fields(p)("content") for p in parts)
    return "\n".join(text for text in texts if isinstance(text, str))


def _users_words(texts: list[str]) -> str:
    words = "\n".join(texts)
    return "\n".join(filter(None, map(_without_notes, texts))) if "<" in words else words


def _without_notes(text: str) -> str:
    if notes := _OPENING_NOTES.match(text):
        text = text[notes.end() :]
    text, count = _LATER_NOTE.subn("\n", text)
    return text.rstrip() if count else text


def _read_block(block: Fields, builder: Builder) -> str:
    kind = label(block("type"))
    if kind is None or kind in TEXT_TYPES:
        text = block("text") or block("content") or ""
        if not isinstance(text, str) or (kind is None and not text):
            raise TraceError("a part of the content has neither a known type nor text")
        return text
    if kind in opentelemetry.PART_TYPES:
        opentelemetry.read_part(kind, block, builder)
    else:
        anthropic.read_block(kind, block, builder)
    return ""
