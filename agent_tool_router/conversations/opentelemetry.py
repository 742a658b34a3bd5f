"""The tool parts of a message in the OpenTelemetry GenAI conventions."""

from agent_tool_router.conversations.builder import Builder
from agent_tool_router.conversations.content import Fields
from agent_tool_router.conversations.openai_chat import arguments_of

PART_TYPES = frozenset({"tool_call", "tool_call_response"})


def read_part(kind: str, part: Fields, builder: Builder) -> None:
    if kind == "tool_call":
        builder.call(part("name"), part("id"), arguments_of(part), built_in=bool(part("builtin")))
    else:
        builder.result(part("id"), part("response") or part("result"), name=part("name"))
