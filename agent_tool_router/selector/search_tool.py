"""The search tool, `find_tools`, which lets a model ask for tools that were not offered."""

import copy
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agent_tool_router.common.arguments import check_list
from agent_tool_router.conversations import Call
from agent_tool_router.conversations.content import fields
from agent_tool_router.errors import InputError
from agent_tool_router.selector.entries import read_entry
from agent_tool_router.selector.groups import describe_groups
from agent_tool_router.selector.namespaces import Flattened
from agent_tool_router.tools import Tool

SEARCH_TOOL = Tool(
    "find_tools",
    "Only some of the tools are listed. If none of them fits, say what you need to do, "
    "and the tools for it become available.",
    {
        "type": "object",
        "properties": {"query": {"type": "string", "description": "What the tool should do."}},
        "required": ["query"],
        "additionalProperties": False,
    },
)
SEARCH_RESULTS = 5
NOTHING_FOUND = "No tool was found. Pass a query that says what you need to do."
NO_FIT = "Probably none of these fits. If so, try other words."
_FOUND = "These tools can now be called: "
_NAMES = re.compile(re.escape(_FOUND) + r"(\[.*\])")


def is_search_tool(tool: Tool) -> bool:
    """Checks the description too, because one of the caller's tools may have the same name."""
    return tool.name == SEARCH_TOOL.name and tool.description.startswith(SEARCH_TOOL.description)


def search_schema() -> dict[str, Any]:
    """A fresh copy of the search tool's schema, since frameworks edit schemas in place."""
    return copy.deepcopy(dict(SEARCH_TOOL.parameters))


def search_description(tools: Iterable[Any]) -> str:
    """The search tool's description, which goes on to say what kinds of tool there are."""
    entries = (
        (fields(entry)("server"), name_of(entry)) for entry in Flattened(list(tools)).entries
    )
    groups = describe_groups(
        tuple(
            (server if isinstance(server, str) else None, name)
            for server, name in entries
            if isinstance(name, str) and name != SEARCH_TOOL.name
        )
    )
    return (
        f"{SEARCH_TOOL.description} There are tools for: {groups}."
        if groups
        else SEARCH_TOOL.description
    )


def search_definition(dialect: str, tools: Iterable[Any]) -> dict[str, Any]:
    named = {"name": SEARCH_TOOL.name, "description": search_description(tools)}
    schema = search_schema()
    if dialect == "chat":
        return {"type": "function", "function": named | {"parameters": schema}}
    if dialect == "responses":
        return {"type": "function", **named, "parameters": schema}
    return named | {dialect: schema}


def with_search_tool(tools: Iterable[Any]) -> list[Any]:
    """Append the search tool in the dialect of these tool dicts, unless its name is taken."""
    entries = list(check_list(tools, "tools"))
    if not entries or any(name_of(entry) == SEARCH_TOOL.name for entry in entries):
        return entries
    dialect = next(filter(None, map(dialect_of, entries)), "chat")
    return [*entries, search_definition(dialect, entries)]


def name_of(entry: Any) -> Any:
    if type(entry) is dict and (name := fields(entry.get("function", entry))("name")):
        return name
    return getattr(entry, "name", None) or getattr(read_entry(entry), "name", None)


def dialect_of(entry: Any) -> str | None:
    """The entry's dialect: "chat", "responses", or else the key that holds its schema."""
    if not isinstance(entry, Mapping):
        return None
    if "function" in entry or "custom" in entry:
        return "chat"
    if entry.get("type") in ("function", "namespace"):
        return "responses"
    keys = ("input_schema", "inputSchema", *(() if "type" in entry else ("parameters",)))
    return next((key for key in keys if key in entry), None)


def result_text(names: Sequence[str], fits: bool = True, more: int = 0) -> str:
    """The search result. It lists only names, since the next step offers the definitions."""
    if not names:
        return NOTHING_FOUND
    found = _FOUND + json.dumps(list(names), ensure_ascii=False)
    if not fits:
        return f"{found}\n{NO_FIT}"
    return f"{found}\n{more} more may fit. To get them, be more specific." if more else found


def found_names(result: str | None) -> list[str]:
    """The names in a `result_text`."""
    listed = _NAMES.search(result or "")
    try:
        return [str(name) for name in json.loads(listed[1])] if listed else []
    except (ValueError, RecursionError):
        return []


def query_of(arguments: Any) -> str:
    """The query in a call's arguments; empty if the model wrote none."""
    query = Call(SEARCH_TOOL.name, raw_arguments=arguments).arguments.get("query")
    return query if isinstance(query, str) else ""


@dataclass(frozen=True, slots=True)
class SearchCall:
    """A call of the search tool, read from a dict or an SDK's object."""

    kind: str
    id: Any
    query: str

    @classmethod
    def of(cls, call: Any) -> "SearchCall | None":
        field = fields(call)
        named = fields(field("function")) if field("function") else field
        kind = field("type") or "function"
        if kind == "tool_search_call":
            if field("execution") == "server":
                return None
        elif named("name") != SEARCH_TOOL.name:
            return None
        query = query_of(named("arguments") or named("input") or named("args"))
        return cls(kind, field("call_id") or field("id"), query)

    def answered(self, content: Any) -> dict[str, Any]:
        """Wrap a result as a Chat message, Responses item or Anthropic block, to match the call."""
        if self.kind == "tool_use":
            return {"type": "tool_result", "tool_use_id": self.id, "content": content}
        if self.kind == "function_call":
            return {"type": "function_call_output", "call_id": self.id, "output": content}
        if self.kind == "tool_search_call":
            raise InputError("answer a tool_search_call with OpenAIToolSearch")
        return {"role": "tool", "tool_call_id": self.id, "content": content}
