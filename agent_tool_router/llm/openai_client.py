"""OpenAI, OpenRouter and any server that speaks Chat Completions."""

from collections.abc import Mapping
from typing import Any

from agent_tool_router.llm.protocol import Completion, LLMError, Messages, Schema, ToolCall
from agent_tool_router.llm.sdk_client import SDKClient, object_schema
from agent_tool_router.tools import Tool


class OpenAIClient(SDKClient):
    """Reads `OPENAI_API_KEY`. A custom `base_url` is sent only an explicit `api_key`."""

    package = "openai"
    classes = ("OpenAI", "AsyncOpenAI")
    variable_prefix = "OPENAI"
    default_url = "https://api.openai.com/v1"

    def _request(
        self, messages: Messages, tools: list[Tool], schema: Schema | None
    ) -> dict[str, Any]:
        request = {"model": self.model, "messages": list(messages), **self.options}
        if tools:
            request["tools"] = [_definition(tool) for tool in tools]
        if schema is not None:
            named = {"name": "answer", "schema": schema, "strict": _is_strict(schema)}
            request["response_format"] = {"type": "json_schema", "json_schema": named}
        return request

    def _send(self, client: Any, request: dict[str, Any]) -> Any:
        return client.chat.completions.create(**request)

    def _read(self, answer: Any) -> Completion:
        # OpenRouter reports a provider's failure in the body of an HTTP 200.
        if not getattr(answer, "choices", None):
            cause = getattr(answer, "error", None) or "its answer holds no message"
            raise LLMError(f"{self!r} failed: {cause}")
        message, usage = answer.choices[0].message, answer.usage
        calls = message.tool_calls or ()
        return Completion(
            message.content or "",
            tuple(ToolCall.of(c.id, c.function.name, c.function.arguments) for c in calls),
            getattr(usage, "prompt_tokens", None) or 0,
            getattr(usage, "completion_tokens", None) or 0,
        )


class OpenRouterClient(OpenAIClient):
    """Takes its key from `OPENROUTER_API_KEY`."""

    variable_prefix = "OPENROUTER"
    default_url = "https://openrouter.ai/api/v1"


def _definition(tool: Tool) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description}
    return {"type": "function", "function": function | {"parameters": object_schema(tool)}}


def _is_strict(schema: Any) -> bool:
    """Whether strict mode accepts it: every object is closed and requires all its properties."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, Mapping):
        return True
    if schema.get("type") == "object" and (
        schema.get("additionalProperties") is not False
        or set(schema.get("required", ())) != set(schema.get("properties", ()))
    ):
        return False
    return all(map(_is_strict, schema.values()))
