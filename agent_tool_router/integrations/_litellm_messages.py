"""Read and rewrite the searches in a request's messages. The caller's own are never changed."""

from collections.abc import Callable, Mapping
from typing import Any

from litellm.llms.anthropic.chat.transformation import build_anthropic_tool_name_maps

from agent_tool_router.conversations import Call
from agent_tool_router.conversations.content import fields, result_text
from agent_tool_router.selector import SEARCH_TOOL, search_tool
from agent_tool_router.selector.deferred import claude_content, referenced_names, tool_references

# In Chat, Responses and Messages: a result's key for the id of its call, and for its content.
_RESULT_KEYS = {"tool_call_id": "content", "call_id": "output", "tool_use_id": "content"}


def with_references(messages: Any, tools: list[Any]) -> Any:
    """The messages with each search's result as the references that make Claude load its tools."""
    names = [name for name in map(search_tool.name_of, tools) if isinstance(name, str)]
    # LiteLLM renames a tool whose name Claude would refuse, but not a reference to it.
    renamed, _ = build_anthropic_tool_name_maps(names)

    def translated(content: Any) -> Any:
        text = result_text(content)
        loading = claude_content(text, names)
        if isinstance(loading, str):
            return content if loading == text else loading
        return tool_references(renamed.get(p["tool_name"], p["tool_name"]) for p in loading)

    return _with_results(messages, translated)


def without_references(messages: Any) -> Any:
    """The messages with each search's result as text, which any provider takes."""

    def translated(content: Any) -> Any:
        names = referenced_names(Call(SEARCH_TOOL.name, raw_result=content))
        return search_tool.result_text(names) if names else content

    return _with_results(messages, translated)


def count_searches(messages: Any) -> int:
    """How many of a chat's replies searched."""
    return sum(bool(_search_ids(message)) for message in messages)


def without_searches(messages: list[Any]) -> list[Any]:
    """A chat without the replies that only searched, and without their results."""
    kept: list[Any] = []
    unanswered: list[Any] = []
    for message in messages:
        field, ids = fields(message), _search_ids(message)
        if ids and len(ids) == len(field("tool_calls") or ()):
            unanswered = ids
        elif field("tool_call_id") in unanswered:
            unanswered.remove(field("tool_call_id"))
        else:
            kept.append(message)
    return kept


def _parts(message: Any, name: str) -> list[Any]:
    parts = fields(message)(name)
    return list(parts) if isinstance(parts, list | tuple) else []


def _search_ids(message: Any) -> list[Any]:
    parts = (message, *_parts(message, "tool_calls"), *_parts(message, "content"))
    calls = filter(None, map(search_tool.SearchCall.of, parts))
    return [call.id for call in calls if call.id and call.kind != "tool_search_call"]


def _with_results(messages: Any, translated: Callable[[Any], Any]) -> Any:
    if not isinstance(messages, list | tuple):
        return messages
    ids = [id_ for message in messages for id_ in _search_ids(message)]

    def rewritten(part: Any) -> Any:
        if not isinstance(part, Mapping):
            return part
        for id_key, key in _RESULT_KEYS.items():
            if key in part and part.get(id_key) in ids:
                return {**part, key: translated(part[key])}
        if part.get("role") == "user" and (blocks := _parts(part, "content")):
            return {**part, "content": list(map(rewritten, blocks))}
        return part

    return list(map(rewritten, messages)) if ids else messages


def unsigned(message: Any) -> Any:
    """A copy of a reply, or of a piece of one, whose thinking is left only as plain text."""
    extras = dict(getattr(message, "provider_specific_fields", None) or {})
    if not (extras.pop("thinking_blocks", None) or getattr(message, "thinking_blocks", None)):
        return message
    update = {"thinking_blocks": None, "provider_specific_fields": extras or None}
    return message.model_copy(update=update)
