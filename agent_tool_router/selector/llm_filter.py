"""The strategy that asks a language model."""

import asyncio
import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any

from agent_tool_router.common.arguments import well_formed
from agent_tool_router.errors import InputError
from agent_tool_router.llm import LLM, LLMError
from agent_tool_router.selector.strategy import Shortlist
from agent_tool_router.text.passages import passage
from agent_tool_router.text.words import identifiers
from agent_tool_router.tools import Tool
from agent_tool_router.tools.names import LOOKS_LIKE_CODE

_INSTRUCTIONS = (
    "You pick the tools that an assistant needs for the user's request. Include those that it has "
    "to call first, for example to look up an id. Pick at most {count} of the listed tools, the "
    'most needed first. Answer with JSON alone: {{"tools": ["name", ...]}}'
)
# The schema has no enum of tool names, because providers are slow to compile each new schema.
_SCHEMA = {
    "type": "object",
    "properties": {"tools": {"type": "array", "items": {"type": "string"}}},
    "required": ["tools"],
    "additionalProperties": False,
}
_QUERY_CHARS, _MESSAGE_CHARS, _DESCRIPTION_CHARS = 2000, 400, 300
_MESSAGES, _CALLS = 4, 10
_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
_JSON_LIST = re.compile(r'\[\s*(?:"[^"\n]*"\s*,?\s*)+\]')
_ITEM_BREAK = re.compile(r"[\n,;]")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+")
_QUOTED = re.compile(r"""(`|\*\*|"|')([^`*"'\n]+)\1""")
_GLOSS = re.compile(r"[:(]|\s[-–—]\s")


class LLMFilter:
    def __init__(self, llm: LLM) -> None:
        if not callable(getattr(llm, "complete", None)):
            raise InputError(
                "llm must be a client, such as OpenAIClient(model), or have a complete method; "
                f"got {type(llm).__name__}"
            )
        self._llm = llm

    def choose(self, shortlist: Shortlist) -> list[str]:
        completion = self._llm.complete(_prompt(shortlist), schema=_SCHEMA)
        return _read(completion, shortlist)

    async def achoose(self, shortlist: Shortlist) -> list[str]:
        if not hasattr(self._llm, "acomplete"):
            return await asyncio.to_thread(self.choose, shortlist)
        completion = await self._llm.acomplete(_prompt(shortlist), schema=_SCHEMA)
        return _read(completion, shortlist)


def _prompt(shortlist: Shortlist) -> list[dict[str, str]]:
    """Build the prompt. User text is JSON-encoded, so it cannot pose as another part of it."""
    facts = {
        "tools": {
            m.name: passage(m.tool.description, _DESCRIPTION_CHARS) for m in shortlist.matches
        },
        "earlier_messages": [passage(m, _MESSAGE_CHARS) for m in shortlist.context[-_MESSAGES:]],
        "already_called": shortlist.history[-_CALLS:],
        "request": passage(shortlist.query, _QUERY_CHARS),
    }
    text = json.dumps({key: value for key, value in facts.items() if value}, ensure_ascii=False)
    return [
        {"role": "system", "content": _INSTRUCTIONS.format(count=shortlist.max_tools)},
        {"role": "user", "content": well_formed(text)},
    ]


def _read(completion: Any, shortlist: Shortlist) -> list[str]:
    text = completion if isinstance(completion, str) else completion.text
    if names := read_names(text or "", [match.tool for match in shortlist.matches]):
        return names
    raise LLMError("the answer names no tool of the shortlist")


def read_names(text: str, tools: Sequence[Tool]) -> list[str]:
    """The tools that an answer names, in JSON, in a list of any style, or in a sentence."""
    spellings: dict[str, set[str]] = {}
    for tool in tools:
        for spelling in (tool.name, tool.bare_name):
            spellings.setdefault(spelling.casefold(), set()).add(tool.name)
    exact = {tool.name for tool in tools}

    def known(word: str) -> str | None:
        word = word.strip(" \t\r\n`*\"'[]{}.").removeprefix("functions.")
        named = spellings.get(word.casefold(), set())
        return word if word in exact else min(named) if len(named) == 1 else None

    text = _THINKING.sub("", text)
    # Prefer the JSON "tools" field: the rest of the answer may name tools that were rejected.
    with contextlib.suppress(ValueError, KeyError, RecursionError):
        answer, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        text = json.dumps(answer["tools"], ensure_ascii=False)
    for listed in _JSON_LIST.findall(text):
        if names := list(filter(None, map(known, listed[1:-1].split(",")))):
            return list(dict.fromkeys(names))
    names = []
    for item in _ITEM_BREAK.split(text):
        head = known(_GLOSS.split(_BULLET.sub("", item, count=1), maxsplit=1)[0])
        # In a sentence, "search" or "fetch" is a name only if it is quoted.
        quoted = (word for _, word in _QUOTED.findall(item))
        code = filter(LOOKS_LIKE_CODE.search, identifiers(item))
        names += [head] if head else filter(None, map(known, (*quoted, *code)))
    return list(dict.fromkeys(names))
