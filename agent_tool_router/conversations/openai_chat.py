"""OpenAI Chat messages, which LiteLLM and Agno use too."""

from typing import Any

from agent_tool_router.conversations.builder import Builder
from agent_tool_router.conversations.content import Fields, fields, items
from agent_tool_router.conversations.flags import reports_failure


def read_calls(message: Fields, builder: Builder) -> None:
    listed = items(message("tool_calls"), "tool_calls")
    # A LangChain message may hold a call both here and among its content blocks.
    for entry in [call for call in map(fields, listed) if not builder.has_call(call("id"))]:
        call = fields(nested) if (nested := entry("function") or entry("custom")) else entry
        builder.call(call("name"), entry("id"), arguments_of(call))
    if not listed and (legacy := message("function_call")):
        call = fields(legacy)
        builder.call(call("name"), None, call("arguments"))


def arguments_of(call: Fields) -> Any:
    return call("arguments") or call("args") or call("input")


def read_result(message: Fields, builder: Builder) -> None:
    failed = reports_failure(message, strict=False)
    builder.result(message("tool_call_id"), message("content"), failed, message("name"))
