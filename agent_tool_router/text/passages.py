"""The short texts that the encoder is given for a tool, a message and a conversation."""

from collections.abc import Sequence
from itertools import islice

from agent_tool_router.text.words import name_text
from agent_tool_router.tools import Tool
from agent_tool_router.tools.parameters import parameter_names

NO_TOOL_TEXT = "no tool: just talk, explain or give an opinion"
"""Encoded like a tool; requests that need none are trained to lie near it."""

_PASSAGE_CHARS = 600
_DESCRIPTION_WORDS, _PARAMETER_NAMES = 48, 6


def tool_text(tool: Tool) -> str:
    """What the encoder reads of a tool. The lexical signal reads all of it."""
    text = name_text(tool.bare_name)
    if tool.server and (server := name_text(tool.server)) not in text:
        text += f" ({server})"
    if description := " ".join(tool.description.split()[:_DESCRIPTION_WORDS]):
        text += ": " + description[:_PASSAGE_CHARS]
    if parameters := list(islice(parameter_names(tool.parameters), _PARAMETER_NAMES)):
        text += "; " + ", ".join(map(name_text, parameters))
    return text


def passage(text: str, chars: int = _PASSAGE_CHARS) -> str:
    """A long message cut to its start and its end, which is where people put the ask."""
    text = " ".join(text.split())
    return text if len(text) <= chars else f"{text[: chars // 2]} ... {text[-chars // 2 :]}"


def situation_text(query: str, context: Sequence[str], last_tool: Tool | None) -> str:
    """The request with what led up to it, newest first, for the encoder to read as one."""
    parts = [passage(query, 240)]
    if last_tool is not None:
        parts.append(f"after {name_text(last_tool.bare_name)}")
    parts += [passage(message, 140) for message in reversed(context[-4:])]
    return " | ".join(parts)
