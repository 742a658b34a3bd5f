"""The items of OpenAI Responses that are not messages."""

from agent_tool_router.conversations.builder import Builder, finish
from agent_tool_router.conversations.content import Fields
from agent_tool_router.conversations.flags import reports_failure
from agent_tool_router.conversations.openai_chat import arguments_of

_OWN_CALLS = frozenset({"function_call", "custom_tool_call", "mcp_call"})


def read_item(kind: str, item: Fields, builder: Builder) -> None:
    """Read a call or a result. Other items, such as reasoning and approvals, are ignored."""
    if kind.endswith("_output"):
        failed = reports_failure(item, strict=False)
        builder.result(item("call_id"), item("output") or item("tools"), failed)
    elif kind.endswith("_call"):
        failed = item("status") == "failed" or bool(item("error"))
        built_in = kind not in _OWN_CALLS
        name = kind.removesuffix("_call") if built_in else item("name")
        call_id = item("call_id") or item("id")
        call = builder.call(name, call_id, arguments_of(item), built_in=built_in)
        if failed or item("output") is not None:
            # The provider ran it, so the model saw this result before it made the next call.
            finish(call, item("output") or item("error"), failed)
            builder.end_group()
