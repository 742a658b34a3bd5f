"""Calls and results between tags, as Hermes writes them."""

import json
import re
from typing import Any

from agent_tool_router.logs.values import decoded

# Requiring JSON after the tag skips prose that only mentions it.
_CALL = re.compile(r"<tool_call>(?:\s|\\n)*(?=[{\[])")
_RESULT = "<tool_response>"


def has_calls(text: str) -> bool:
    return "<tool_call>" in text and _CALL.search(text) is not None


def calls(text: str) -> list[Any]:
    found: list[Any] = []
    position = max(text.find("</think>"), 0) if text.lstrip().startswith("<think>") else 0
    while opening := _CALL.search(text, position):
        try:
            # Parsed in place, since an argument may hold the closing tag.
            call, position = json.JSONDecoder().raw_decode(text, opening.end())
        except ValueError:
            block = text[opening.end() :].partition("</tool_call>")[0]
            call = decoded(block.strip().removesuffix("\\n"), "a <tool_call> block")
            position = opening.end() + len(block)
        found += call if isinstance(call, list) else [call]
    return found


def has_results(text: Any) -> bool:
    return isinstance(text, str) and text.lstrip().startswith(_RESULT)


def results(text: str) -> list[str]:
    return [block.partition("</tool_response>")[0].strip() for block in text.split(_RESULT)[1:]]
