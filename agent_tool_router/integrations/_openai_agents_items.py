"""Translate between the Agents SDK's items and those of a request that adds found tools.

The runner never learns that a tool was added, so approvals, sessions and handoffs work as usual.
"""

from collections.abc import Iterator
from typing import Any

from agents import FunctionTool, Model, OpenAIResponsesModel, Tool
from agents.handoffs import history as handoff_history
from agents.models.openai_responses import Converter
from openai import AsyncAzureOpenAI

from agent_tool_router.conversations.content import fields, result_text
from agent_tool_router.integrations._added_tools import with_added_tools
from agent_tool_router.selector import SEARCH_TOOL
from agent_tool_router.selector.models import gpt_defers
from agent_tool_router.selector.search_tool import found_names


def unnested(items: list[Any]) -> Iterator[Any]:
    """Expand the conversation that `nest_handoff_history` packs into one assistant message."""
    # The SDK has no public reader. If this one is removed, only nested steps lose selection.
    read = getattr(handoff_history, "_extract_nested_history_transcript", lambda _: None)
    for item in items:
        nested = read(item) if hasattr(item, "get") else None
        yield from nested or [item]


def namespace_of(tool: FunctionTool) -> str | None:
    return tool.qualified_name.removesuffix(tool.name).removesuffix(".") or None


def adds_tools(model: Model, name: str | None, tools: list[Tool]) -> bool:
    """Whether `additional_tools` items are known to work for this model and these tools."""
    if not (isinstance(model, OpenAIResponsesModel) and name and gpt_defers(name)):
        return False
    # Other hosts need not know the item. A name such as "openai/gpt-..." is a gateway's.
    if "/" in name or isinstance(getattr(model, "_client", None), AsyncAzureOpenAI):
        return False
    # The hosted multi-agent model has agents of its own, which do not read these items.
    if type(model).__module__.startswith("agents.extensions."):
        return False
    # OpenAI does not say that a namespace may be split between the list and an item.
    functions = (tool for tool in tools if isinstance(tool, FunctionTool))
    return not any(namespace_of(tool) and not tool.defer_loading for tool in functions)


def with_found_tools(sent: Any, whole: list[Any], deferred: list[Tool]) -> Any:
    """The input `sent`, with the tools that its searches found. Their calls are in `whole`."""
    if isinstance(sent, str) or not deferred:
        return sent
    tools = {tool.name: tool for tool in deferred}
    searches = {item("call_id") for item in map(fields, whole) if item("name") == SEARCH_TOOL.name}

    def found_by(item: Any) -> Iterator[str]:
        for part in map(fields, unnested([item])):
            if part("type") == "function_call_output" and part("call_id") in searches:
                yield from filter(tools.__contains__, found_names(result_text(part("output"))))

    def define(names: list[str]) -> list[Any]:
        return Converter.convert_tools([tools[name] for name in names], []).tools

    return with_added_tools(sent, found_by, define)


def runnable_item(item: Any, tools: list[Tool]) -> Any:
    """Take the namespace off a call of an added tool, or the runner would not find the tool."""
    field = fields(item)
    if field("type") != "function_call" or field("namespace") != field("name"):
        return item
    named = [t for t in tools if isinstance(t, FunctionTool) and t.qualified_name == item.name]
    if not named or any(tool.defer_loading for tool in named):  # The SDK's own search loads those.
        return item
    bare = item.model_copy(update={"namespace": None})
    bare.model_fields_set.discard("namespace")
    return bare


def runnable_event(event: Any, tools: list[Tool]) -> Any:
    """`runnable_item` for a stream. It copies, since the SDK compares an item with its repeat."""
    if item := getattr(event, "item", None):
        runnable = runnable_item(item, tools)
        return event if runnable is item else event.model_copy(update={"item": runnable})
    output = getattr(getattr(event, "response", None), "output", None) or []
    if (runnable := [runnable_item(item, tools) for item in output]) == output:
        return event
    response = event.response.model_copy(update={"output": runnable})
    return event.model_copy(update={"response": response})
