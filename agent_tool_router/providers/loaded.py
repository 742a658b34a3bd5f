"""The one tool that an agent is handed."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

import jsonschema
from mcp import types

from agent_tool_router.errors import InputError
from agent_tool_router.mcp.effects import Effect, effect_of
from agent_tool_router.providers.connector import ProviderSession
from agent_tool_router.providers.decisions import (
    ExecutionError,
    Handoff,
    HandoffError,
    ProviderError,
    check_unexpired,
)


class ArgumentsError(InputError):
    """The arguments do not fit the tool's schema. Nothing was sent, so they can be put right."""


class LoadedTool:
    """A provider's tool, connected for the length of one attempt. Await it with its arguments.

    Calls run one at a time, and after one has failed the rest are not sent.
    """

    def __init__(self, handoff: Handoff, session: ProviderSession, listed: types.Tool) -> None:
        self.provider_id = handoff.provider_id
        self.name = listed.name
        self.description = listed.description or listed.title or ""
        self.input_schema: Mapping[str, Any] = listed.input_schema
        hints = listed.annotations.model_dump(by_alias=True) if listed.annotations else {}
        self.call_effect = effect_of(hints)
        self.effect: Effect = "none"
        self.results: list[types.CallToolResult] = []
        self.error: ExecutionError | None = None
        self._handoff = handoff
        self._session: ProviderSession | None = session
        self._turn = asyncio.Lock()

    def __repr__(self) -> str:
        return f"<LoadedTool {self.name!r} of {self.provider_id!r}>"

    async def __call__(self, arguments: Mapping[str, Any]) -> types.CallToolResult:
        check_arguments(arguments, self.input_schema)
        async with self._turn:
            if self.error is not None:
                raise self.error
            if self._session is None:
                raise InputError(f"{self.name} can be called only while its attempt lasts")
            try:
                check_unexpired(self._handoff.expires_at_ms)
                return await self._send(self._session, arguments)
            except (HandoffError, ProviderError) as error:
                self.error = error
                raise

    async def finish(self) -> None:
        """Wait for a call that the agent left running, and allow no further one."""
        self._session = None
        async with self._turn:
            pass

    async def _send(
        self, session: ProviderSession, arguments: Mapping[str, Any]
    ) -> types.CallToolResult:
        # Assumed before sending, so that it holds however the call is cut short.
        earlier, self.effect = self.effect, self.call_effect
        try:
            result = await session.call_tool(self._handoff.tool_name, arguments)
        except ProviderError as error:
            if session.traffic.turned_away(error):
                self.effect = earlier
            raise
        self.results.append(result)
        return result


def check_arguments(arguments: Any, schema: Mapping[str, Any]) -> None:
    """Check the top level: names, types and allowed values.

    The rest of an untrusted schema is left to the provider: a `$ref` may point anywhere, and a
    `pattern` may never finish matching.
    """
    if not isinstance(arguments, Mapping):
        raise ArgumentsError(f"the arguments must be a mapping, got {type(arguments).__name__}")
    try:
        plain = json.loads(
            json.dumps(dict(arguments), allow_nan=False, ensure_ascii=False).encode()
        )
    except (TypeError, ValueError) as error:
        raise ArgumentsError(f"the arguments are not JSON: {error}") from None
    validator = jsonschema.Draft202012Validator(outline := _outline(schema))
    try:
        validator.check_schema(outline)
    except jsonschema.SchemaError:
        return
    if problem := next(validator.iter_errors(plain), None):
        location = f"argument {problem.path[0]!r}" if problem.path else "the arguments"
        raise ArgumentsError(f"{location}: {problem.message:.300}")


def _outline(schema: Mapping[str, Any]) -> dict[str, Any]:
    given = schema.get("properties")
    properties = {
        name: _plain_rules(rules)
        for name, rules in (given if isinstance(given, dict) else {}).items()
    }
    closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    required = schema.get("required", [])
    return {"properties": properties, "required": required, "additionalProperties": not closed}


def _plain_rules(rules: Any) -> dict[str, Any]:
    if not isinstance(rules, dict) or rules.get("nullable"):
        return {}
    return {key: rules[key] for key in ("type", "enum") if key in rules}
