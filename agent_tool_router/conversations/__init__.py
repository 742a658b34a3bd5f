"""Read the messages of an agent, in any dialect and without importing an SDK."""

from agent_tool_router.conversations.conversation import Call, Conversation, Turn
from agent_tool_router.conversations.reader import read_conversation

__all__ = ["Call", "Conversation", "Turn", "read_conversation"]
