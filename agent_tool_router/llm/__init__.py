"""A small protocol for language models, and clients that follow it."""

from agent_tool_router.llm.anthropic_client import AnthropicClient
from agent_tool_router.llm.openai_client import OpenAIClient, OpenRouterClient
from agent_tool_router.llm.protocol import LLM, Completion, LLMError, ToolCall

__all__ = [
    "LLM",
    "AnthropicClient",
    "Completion",
    "LLMError",
    "OpenAIClient",
    "OpenRouterClient",
    "ToolCall",
]
