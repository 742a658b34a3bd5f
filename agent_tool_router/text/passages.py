"""The short texts that the encoder is given for a tool, a message and a conversation."""

from collections.abc import Sequence
from itertools import islice

from agent_tool_router.text.words import name_text
from agent_tool_router.tools import Tool
from agent_tool_router.tools.parameters import parameter_names

NO_TOOL_TEXT = "no tool: just talk, explain or give an opinion"
"""A dummy tool description. Requests that need no tool are trained to match it."""

_PASSAGE_CHARS = 600
QUERY_CHARS, STATE_TEXT_CHARS = 4000, 600
"""How much the encoder reads of a user's message, and of each part of the agent's state."""
_DESCRIPTION_WORDS, _PARAMETER_NAMES = 48, 6


def tool_text(tool: Tool) -> str:
    """The text embedded for a tool: its name, server, description and parameters, shortened."""
    text = name_text(tool.bare_name)
    if tool.server and (server := name_text(tool.server)) not in text:
        text += f" ({server})"
    if description := " ".join(tool.description.split()[:_DESCRIPTION_WORDS]):
        text += ": " + description[:_PASSAGE_CHARS]
    if parameters := list(islice(parameter_names(tool.parameters), _PARAMETER_NAMES)):
        text += "; " + ", ".join(map(name_text, parameters))
    return text


def passage(text: str, chars: int = _PASSAGE_CHARS) -> str:
    """Shorten a long text to its start and its end, where the request usually is."""
    text = " ".join(text.split())
    return text if len(text) <= chars else f"{text[: chars // 2]} ... {text[-chars // 2 :]}"


def situation_text(query: str, context: Sequence[str], reply: str, last_tool: Tool | None) -> str:
    """Join the query, the reply that it answers, the last call and the context, newest first."""
    parts = [passage(query, 240)]
    if reply:
        parts.append(assistant_text(passage(reply, 300)))
    if last_tool is not None:
        parts.append(f"after {name_text(last_tool.bare_name)}")
    parts += [passage(message, 140) for message in reversed(context[-4:])]
    return " | ".join(parts)


def assistant_text(text: str) -> str:
    return f"agent: {text}"


def result_text(text: str, tool: Tool | None) -> str:
    return f"result of {name_text(tool.bare_name) if tool else 'a call'}: {text}"


def system_text(text: str) -> str:
    return f"system: {text}"
