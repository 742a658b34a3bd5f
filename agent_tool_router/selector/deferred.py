"""The providers' forms for a tool that is loaded during a conversation, not by the tool list."""

import json
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from agent_tool_router.conversations import Call
from agent_tool_router.conversations.content import fields
from agent_tool_router.selector.search_tool import NO_FIT, found_names

Entry = TypeVar("Entry")


@dataclass(frozen=True, slots=True)
class Declared(Generic[Entry]):
    """The caller's tools in two parts that stay the same throughout a conversation."""

    loaded: list[Entry]
    deferred: list[Entry]
    """The tools that a search has to load. It is empty if all are loaded."""


def deferred_copy(definition: Mapping[str, Any]) -> dict[str, Any]:
    """The definition with `defer_loading`, beside which Anthropic refuses `cache_control`."""
    kept = {key: value for key, value in definition.items() if key != "cache_control"}
    return kept | {"defer_loading": True}


def tool_references(names: Iterable[str]) -> list[dict[str, str]]:
    return [{"type": "tool_reference", "tool_name": name} for name in dict.fromkeys(names)]


def claude_content(result: str, declared: Container[Any] | None = None) -> Any:
    """The search tool's result as Claude needs it, to load the tools that it names.

    References cannot stand beside text, so a result that says that no tool fits loads none.
    Claude also refuses a reference to a tool that is no longer among the `declared` names.
    """
    if not (names := found_names(result)):
        return result
    if NO_FIT in result:
        nearest = json.dumps(names, ensure_ascii=False)
        return f"Probably no tool fits. To load one of the nearest, search for its name: {nearest}"
    return tool_references(n for n in names if declared is None or n in declared) or result


def referenced_names(call: Call) -> list[str]:
    """The tools that a result loads through Anthropic's or OpenAI's deferred loading."""
    parts = fields(call.raw_result)("tool_references") or call.raw_result
    if not isinstance(parts, list | tuple):
        return []
    if call.built_in and call.name == "tool_search":
        names = _defined_names(parts)
    else:
        names = (p("tool_name") for p in map(fields, parts) if p("type") == "tool_reference")
    return [name for name in names if isinstance(name, str)]


def _defined_names(definitions: Iterable[Any]) -> Iterator[Any]:
    for definition in definitions:
        members = fields(definition)("tools") or [definition]
        yield from (fields(member)("name") for member in members)
