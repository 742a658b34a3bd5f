"""The tool and thinking blocks in the content of an Anthropic message."""

from agent_tool_router.conversations.builder import Builder
from agent_tool_router.conversations.content import Fields, fields
from agent_tool_router.conversations.flags import reports_failure


def read_block(kind: str, block: Fields, builder: Builder) -> None:
    if kind.endswith("tool_use"):
        builder.call(block("name"), block("id"), block("input"), built_in=kind == "server_tool_use")
    elif kind.endswith("thinking"):
        builder.has_thought = True
    elif kind.endswith("tool_result"):
        content = block("content")
        failed = reports_failure(block, strict=False)
        failed |= str(fields(content)("type")).endswith("_error")
        builder.result(block("tool_use_id") or block("tool_call_id"), content, failed)
