"""Estimate what a tool's definition costs in a prompt."""

import json
import re

from agent_tool_router.tools.tool import Tool

# Approximates a byte-pair tokenizer, so that no provider's own tokenizer is needed.
_PIECE = re.compile(r"[A-Z]?[a-z]{1,8}|[A-Z]{1,3}|[0-9]{1,3}|[!-/:-@\[-`{-~]{1,3}|\S")


def estimate_tokens(tool: Tool) -> int:
    definition = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    text = json.dumps(definition, ensure_ascii=False, separators=(",", ":"), default=str)
    return text_tokens(text)


def text_tokens(text: str) -> int:
    return len(_PIECE.findall(text))
