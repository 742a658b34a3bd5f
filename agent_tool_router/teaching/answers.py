"""Turn the LLM's answer into hints. Every name in it is checked against the catalog."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.hints import Hints, ToolHints
from agent_tool_router.llm.replies import TEXT, ReplyError, list_of, read_reply, record
from agent_tool_router.router import Router
from agent_tool_router.teaching.prompts import NEEDS_PER_TOOL

SCHEMA = record(
    tools=list_of(record(name=TEXT, examples=list_of(TEXT), needs=list_of(TEXT))),
    tasks=list_of(record(query=TEXT, calls=list_of(TEXT))),
)
# Not every writer is held to the schema, and one bad item must not cost a whole answer.
_OUTLINE = {**record(tools=list_of({}), tasks=list_of({})), "required": ["tools"]}


@dataclass(frozen=True)
class Answer:
    hints: Hints
    unknown: tuple[str, ...]
    """The names that are no tool's. A need or a task that has one is left out."""


def read_answer(text: str, asked: Collection[str], router: Router) -> Answer:
    """The hints for those of the `asked` tools that the answer gives examples for."""
    reply, unknown = read_reply(text, _OUTLINE), list[str]()

    def known(names: Iterable[str]) -> list[str]:
        tools = [(name, router.find(name.strip()[:MAX_TEXT_CHARS])) for name in names]
        unknown.extend(name for name, tool in tools if tool is None)
        return [tool.name for _, tool in tools if tool]

    entries = {}
    for entry in reply["tools"]:
        examples = tuple(dict.fromkeys(filter(None, map(_request, _texts(entry, "examples")))))
        for name in known(_texts(entry, "name")):
            needs = [need for need in dict.fromkeys(known(_texts(entry, "needs"))) if need != name]
            if name in asked and examples:
                entries[name] = ToolHints(examples, tuple(needs[:NEEDS_PER_TOOL]))
    if not entries:
        raise ReplyError("it has examples for none of the tools that were asked about")
    tasks = []
    for task in reply.get("tasks", ()):
        query, names = _request(" ".join(_texts(task, "query"))), _texts(task, "calls")
        if len(calls := known(names)) == len(names) and query and calls:
            tasks.append(Trace(query, tuple(zip(calls))))
    return Answer(Hints(entries, tuple(tasks)), tuple(dict.fromkeys(unknown)))


def _texts(item: Any, key: str) -> list[str]:
    """The texts under a key, alone, in a list or in inner lists. Anything else is left out."""
    values = _listed(item.get(key) if isinstance(item, dict) else None)
    return [text for value in values for text in _listed(value) if isinstance(text, str)]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _request(text: str) -> str:
    return text.strip()[:MAX_TEXT_CHARS]
