"""A client for the Agent Traffic Lab decision service."""

import dataclasses
import json
import ssl
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp import types

from agent_tool_router.common.arguments import check_text
from agent_tool_router.errors import InputError
from agent_tool_router.http_guard.sockets import is_loopback
from agent_tool_router.mcp.config import HttpServer
from agent_tool_router.mcp.failures import causes
from agent_tool_router.providers.connector import Connector, Credentials
from agent_tool_router.providers.decisions import (
    Attempt,
    DeciderUnreachableError,
    DecisionError,
    Handoff,
    HandoffError,
    ProviderError,
    check_unexpired,
)

RETRY_MARKER = "ATL retry context (adapter-generated, non-authoritative): "
_FAILURE_CLASSES = {"AUTH_INVALID": "AUTH_FAILURE", "PROVIDER_5XX": "PROVIDER_FAILURE"}


class TrafficLabDecider:
    """Asks the service at `endpoint`, which is sent each task's text and each outcome.

    `credentials` gives the headers for the service itself; those for providers are the executor's.
    """

    def __init__(
        self,
        endpoint: str,
        *,
        credentials: Credentials | None = None,
        tenant_id: str = "default",
        caller_id: str = "agent-tool-router",
        timeout: float = 20.0,
    ) -> None:
        if not _is_private_channel(check_text(endpoint, "endpoint")):
            raise InputError("endpoint must be an https:// URL, or an http:// one on loopback")
        self._server = HttpServer("the decider", endpoint)
        self._connector = Connector(credentials, timeout)
        self._identity = {
            "tenant_id": check_text(tenant_id, "tenant_id"),
            "caller_id": check_text(caller_id, "caller_id"),
        }

    async def decide(self, task: str, attempts: Sequence[Attempt] = ()) -> Handoff:
        # Break up the marker, so that a task's text cannot forge a history of attempts.
        task = task.replace("ATL retry context", "ATL-retry-context")
        if attempts:
            task += f"\n{RETRY_MARKER}{json.dumps(_retry_context(attempts), sort_keys=True)}"
        return read_handoff(_reply(await self._call("atl_decide", {"task": task})))

    async def report(self, attempts: Sequence[Attempt]) -> None:
        last = attempts[-1]
        outcome: dict[str, Any] = {
            **_references(last),
            **self._identity,
            "provider_id": last.provider_id,
            "final_provider_id": last.provider_id,
            "outcome_status": _status(last),
        }
        if last.failure:
            outcome |= _failure_fields(last) | {"attempt_outcomes": _history(attempts)}
        await self._call("atl_outcome", outcome)

    async def _call(self, tool: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        try:
            async with self._connector.to_server(self._server) as session:
                return await session.call_tool(tool, arguments)
        except ProviderError as error:
            kind = DeciderUnreachableError if _is_outage(error) else DecisionError
            raise kind(str(error)) from error


def read_handoff(reply: Any) -> Handoff:
    """The handoff in a reply of `atl_decide`. Anything amiss raises `HandoffError`."""
    given = _object(_object(reply, "reply").get("executable_handoff"), "executable_handoff")
    action = _object(given.get("action"), "action")
    schema = _object(action.get("input_schema"), "action.input_schema")
    if schema.get("type") != "object":
        raise HandoffError("the decision's action.input_schema must be an object schema")
    transport = _text(given.get("transport"), "transport").lower().replace("_", "-")
    if transport not in ("http", "streamable-http"):
        raise HandoffError("the decision's transport must be http or streamable-http")
    auth = {} if given.get("auth") is None else _object(given["auth"], "auth")
    if not isinstance(auth.get("required"), bool | None):
        raise HandoffError("the decision's auth.required must be true or false")
    token = _object(reply.get("outcome"), "outcome").get("outcome_correlation_token")
    handoff = Handoff(
        _text(given.get("provider_id"), "provider_id"),
        _text(action.get("tool_name"), "action.tool_name"),
        _text(given.get("endpoint"), "endpoint"),
        schema,
        auth.get("required") is True or str(auth.get("status")).lower() == "required",
        given.get("expires_at_ms"),
        _text(reply.get("decision_id") or reply.get("decision_reference"), "decision_id"),
        _text(token, "outcome_correlation_token"),
    )
    check_unexpired(handoff.expires_at_ms)
    return handoff


def _reply(result: types.CallToolResult) -> Any:
    structured = result.structured_content
    if isinstance(structured, dict) and "executable_handoff" in structured:
        return structured
    texts = (part.text for part in result.content if isinstance(part, types.TextContent))
    try:
        return json.loads(next(texts, json.dumps(structured)))
    except (ValueError, RecursionError):
        raise HandoffError("the decider's reply is not JSON") from None


def _object(value: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise HandoffError(f"the decision's {name} is missing or is not an object")
    return value


def _text(value: Any, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise HandoffError(f"the decision's {name} is missing, blank or not text")
    return value


def _status(attempt: Attempt) -> str:
    return "FAILURE" if attempt.failure else "SUCCESS"


def _references(attempt: Attempt) -> dict[str, str | None]:
    return {
        "decision_reference": attempt.decision_reference,
        "outcome_correlation_token": attempt.correlation_token,
    }


def _failure_fields(attempt: Attempt) -> dict[str, Any]:
    fields = dataclasses.asdict(attempt.failure) if attempt.failure else {}
    fields.pop("by_request", None)  # The service's contract has no such field.
    return {name: value for name, value in fields.items() if value is not None}


def _history(attempts: Sequence[Attempt]) -> list[dict[str, Any]]:
    return [
        {"provider_id": attempt.provider_id, "status": _status(attempt), **_failure_fields(attempt)}
        for attempt in attempts
    ]


def _retry_context(attempts: Sequence[Attempt]) -> dict[str, Any]:
    last = attempts[-1]
    code = last.failure.error_code if last.failure else ""
    return {
        **_references(last),
        "attempt_history": _history(attempts),
        "failed_provider_id": last.provider_id,
        "failure_class": _FAILURE_CLASSES.get(code, code),
    }


def _is_outage(error: ProviderError) -> bool:
    """Whether the service is down. A refusal or a bad certificate is no reason to fall back."""
    chain = list(causes(error))
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in chain):
        return False
    network = httpx2.NetworkError | httpx2.RemoteProtocolError | httpx2.ProxyError
    down = any(isinstance(cause, network) for cause in chain)
    return down or error.failure.error_code in ("TIMEOUT", "PROVIDER_5XX")


def _is_private_channel(endpoint: str) -> bool:
    try:
        url = urlsplit(endpoint)
        if not url.hostname or url.port == 0 or url.scheme not in ("http", "https"):
            return False
        return url.scheme == "https" or is_loopback(url.hostname)
    except ValueError:
        return False
