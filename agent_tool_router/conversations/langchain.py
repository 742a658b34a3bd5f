"""LangChain messages: objects, `model_dump`, `messages_to_dict` and `dumpd`."""

from agent_tool_router.conversations.builder import Builder
from agent_tool_router.conversations.content import Fields, fields, items, label
from agent_tool_router.conversations.openai_chat import read_calls

_ROLES = frozenset({"human", "ai", "system", "tool", "function"})


def unwrap(kind: str, message: Fields) -> tuple[str | None, Fields]:
    """The message's role and its own fields. The role is None if it is not LangChain's."""
    if kind == "constructor":
        kind = str((items(message("id"), "id") or [""])[-1])
        message = fields(message("kwargs"))
    elif isinstance(data := message("data"), dict):
        message = data.get
    role = kind.removesuffix("Chunk").removesuffix("Message").lower()
    if role == "chat":
        return label(message("role")), message
    return (role if role in _ROLES else None), message


def read_other_calls(message: Fields, builder: Builder) -> None:
    """Read calls with unparsable arguments, and those that old versions keep in OpenAI's format."""
    invalid = items(message("invalid_tool_calls"), "invalid_tool_calls")
    for call in map(fields, invalid):
        if call("name") and not builder.has_call(call("id")):
            builder.call(call("name"), call("id"), call("args")).failed = True
    if not invalid and not message("tool_calls") and (extra := message("additional_kwargs")):
        read_calls(fields(extra), builder)
