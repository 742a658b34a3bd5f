"""Describe the JSON that an LLM is to reply with, and read such a reply."""

import json
from typing import Any

import jsonschema

from agent_tool_router.errors import RouterError
from agent_tool_router.llm.protocol import Schema

TEXT: Schema = {"type": "string"}


class ReplyError(RouterError):
    """A reply does not have the form that was asked for. The LLM may read the message."""


def record(**properties: Schema) -> Schema:
    """An object schema that is closed and has every field required, as strict modes demand."""
    required = list(properties)
    closed = {"required": required, "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def list_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def read_reply(text: str, schema: Schema) -> Any:
    try:
        # A server that ignores the schema lets its model put words or a fence around the JSON.
        value, _ = json.JSONDecoder().raw_decode(text, max(text.find("{"), 0))
        json.dumps(value, ensure_ascii=False).encode()  # Raises on a lone surrogate.
    except (ValueError, RecursionError) as error:
        raise ReplyError(f"the reply is not JSON ({error})") from None
    _check(value, schema)
    return value


def _check(value: Any, schema: Schema) -> None:
    """Validate against the schema, but tolerate extra fields."""
    for error in jsonschema.Draft202012Validator(schema).iter_errors(value):
        if error.validator == "type":
            raise ReplyError(f"{error.json_path} must be a JSON {error.validator_value}")
        if error.validator != "additionalProperties":
            raise ReplyError(f"{error.json_path}: {error.message}")
