"""Rewrite a LangChain request so that the provider loads what the searches found.

The history keeps each result as plain text, which any model can read. The same history always gives
the same request, as the prompt cache and Claude's thinking blocks require.
"""

import json
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from agent_tool_router.selector import Declared
from agent_tool_router.selector.deferred import claude_content, deferred_copy
from agent_tool_router.selector.search_tool import found_names, name_of

Results = Mapping[int, str]
"""The text of each search's result, by its index in the messages."""


def claude_tools(declared: Declared[Any]) -> list[Any]:
    """Deferred tools go first: caching middleware marks the last tool, which they cannot be."""
    return [*map(_deferred, declared.deferred), *declared.loaded]


def _deferred(tool: Any) -> Any:
    if isinstance(tool, BaseTool):
        return tool.model_copy(update={"extras": deferred_copy(tool.extras or {})})
    # `ChatAnthropic` keeps the options of a dict only if it is complete, and in Anthropic's form.
    if "input_schema" not in tool:
        function = convert_to_openai_function(tool.get("function", tool))
        tool = {key: function[key] for key in ("name", "description") if key in function}
        tool["input_schema"] = function.get("parameters") or {"type": "object", "properties": {}}
    return deferred_copy({"description": "", **tool})


def with_references(
    messages: Sequence[BaseMessage], results: Results, tools: Sequence[Any]
) -> list[BaseMessage]:
    """Claude refuses a reference to a tool that is not sent, such as one that is withheld now."""
    sent = {name_of(tool) for tool in tools if not _dropped_for_claude(tool)}
    rewritten = list(messages)
    for index, result in results.items():
        content = claude_content(result, sent)
        rewritten[index] = messages[index].model_copy(update={"content": content})
    return rewritten


def _dropped_for_claude(tool: Any) -> bool:
    """`ChatAnthropic` leaves out a tool whose whole schema is a union."""
    schema = tool.get("input_schema") if isinstance(tool, dict) else getattr(tool, "args_schema", 0)
    return isinstance(schema, dict) and ("oneOf" in schema or "anyOf" in schema)


def with_additional_tools(
    messages: Sequence[BaseMessage],
    results: Results,
    deferred: Sequence[Any],
    define: Callable[[list[Any]], list[dict[str, Any]]],
) -> list[BaseMessage]:
    """Add each tool once, after the group of results in which it was first found."""
    waiting = {name_of(tool): tool for tool in deferred}
    rewritten: list[BaseMessage] = []
    found: list[Any] = []
    functions: set[str] = set()
    for index, message in enumerate(messages):
        is_reply = isinstance(message, AIMessage)
        rewritten.append(_with_namespaces(message, functions) if is_reply else message)
        found += [waiting.pop(name) for name in found_names(results.get(index)) if name in waiting]
        if found and not any(isinstance(m, ToolMessage) for m in messages[index + 1 : index + 2]):
            tools, found = list(map(_for_responses, define(found))), []
            functions.update(tool["name"] for tool in tools if tool["type"] == "function")
            item = {"type": "additional_tools", "role": "developer", "tools": tools}
            rewritten.append(SystemMessage([item]))
    return rewritten


def _for_responses(tool: dict[str, Any]) -> dict[str, Any]:
    """As `ChatOpenAI` sends a listed tool. Without `strict`, all parameters would be required."""
    flat = {key: value for key, value in tool.items() if key != "function"}
    flat |= tool.get("function", {})
    return flat | {"strict": bool(flat.get("strict"))} if flat["type"] == "function" else flat


def _with_namespaces(message: Any, added: Container[str]) -> Any:
    """OpenAI refuses a call to an added tool with no namespace, as another model would leave it."""
    calls = {call["id"]: call for call in message.tool_calls if call["name"] in added}
    if not calls:
        return message
    blocks = []
    for part in message.content if isinstance(message.content, list) else [message.content]:
        block: dict[str, Any] = {"type": "text", "text": part} if isinstance(part, str) else part
        if block.get("type") == "function_call" and calls.pop(block.get("call_id"), None):
            block = block | {"namespace": block.get("namespace") or block["name"]}
        elif block.get("type") == "tool_call" and calls.pop(block.get("id"), None):
            block = block | {"extras": {"namespace": block["name"]} | block.get("extras", {})}
        if part:
            blocks.append(block)
    for call_id, call in calls.items():
        named = {"name": call["name"], "namespace": call["name"], "call_id": call_id}
        blocks.append({"type": "function_call", **named, "arguments": json.dumps(call["args"])})
    # With Chat's or v0's extra fields, `ChatOpenAI` would rebuild the calls, without namespaces.
    foreign: dict[str, Any] = {"additional_kwargs": {}, "id": None} if calls else {}
    return message.model_copy(update={"content": blocks, **foreign})
