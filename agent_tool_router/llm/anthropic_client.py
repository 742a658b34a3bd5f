"""Anthropic's Messages API."""

from collections.abc import Mapping
from typing import Any

from agent_tool_router.llm.protocol import Completion, LLMError, Messages, Schema, ToolCall
from agent_tool_router.llm.sdk_client import SDKClient, object_schema
from agent_tool_router.tools import Tool

_MAX_TOKENS = 4096
_INSTRUCTION_ROLES = ("system", "developer")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
Block = dict[str, Any]


class AnthropicClient(SDKClient):
    """Reads `ANTHROPIC_API_KEY`. A custom `base_url` is sent only an explicit `api_key`."""

    package = "anthropic"
    classes = ("Anthropic", "AsyncAnthropic")
    variable_prefix = "ANTHROPIC"
    default_url = "https://api.anthropic.com"

    def _request(
        self, messages: Messages, tools: list[Tool], schema: Schema | None
    ) -> dict[str, Any]:
        request = {"model": self.model, "max_tokens": _MAX_TOKENS, **self.options}
        request["messages"] = _turns(messages)
        instructions = (m for m in messages if m["role"] in _INSTRUCTION_ROLES)
        if system := [block for message in instructions for block in _blocks(message)]:
            request["system"] = system
        if tools:
            request["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": object_schema(t)}
                for t in tools
            ]
        if schema is not None:
            form = {"format": {"type": "json_schema", "schema": schema}}
            request["output_config"] = self.options.get("output_config", {}) | form
        return request

    def _send(self, client: Any, request: dict[str, Any]) -> Any:
        return client.messages.create(**request)

    def _read(self, answer: Any) -> Completion:
        blocks = getattr(answer, "content", None)
        if not isinstance(blocks, list):
            raise LLMError(f"{self!r} failed: its answer holds no message")
        return Completion(
            "".join(block.text for block in blocks if block.type == "text"),
            tuple(ToolCall.of(b.id, b.name, b.input) for b in blocks if b.type == "tool_use"),
            sum(getattr(answer.usage, count, None) or 0 for count in _INPUT_COUNTS),
            getattr(answer.usage, "output_tokens", None) or 0,
        )


def _turns(messages: Messages) -> list[dict[str, Any]]:
    """Merge consecutive messages of one role, since parallel calls' results must share one."""
    turns: list[dict[str, Any]] = []
    for message in messages:
        if message["role"] in _INSTRUCTION_ROLES or not (blocks := _blocks(message)):
            continue
        role = "assistant" if message["role"] == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Mapping[str, Any]) -> list[Block]:
    content = message.get("content") or ""
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}]
    if isinstance(content, str):
        content = [{"type": "text", "text": content}] if content.strip() else []
    return [*map(_part, content), *map(_tool_use, message.get("tool_calls") or ())]


def _part(part: Block) -> Block:
    if part.get("type") != "image_url":
        return part
    url = part["image_url"]["url"]
    media_type, inline, data = url.removeprefix("data:").partition(";base64,")
    source = {"type": "base64", "media_type": media_type, "data": data}
    return {"type": "image", "source": source if inline else {"type": "url", "url": url}}


def _tool_use(written: Mapping[str, Any]) -> Block:
    call = ToolCall.of(written["id"], written["function"]["name"], written["function"]["arguments"])
    arguments = {} if isinstance(call.arguments, str) else call.arguments
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}
