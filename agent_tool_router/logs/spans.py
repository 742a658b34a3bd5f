"""Read one OpenTelemetry span, from an OTLP export or a flat row."""

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from agent_tool_router.conversations import read_conversation
from agent_tool_router.conversations.content import fields, result_text
from agent_tool_router.conversations.failures import is_error_text
from agent_tool_router.conversations.flags import reports_failure
from agent_tool_router.errors import TraceError
from agent_tool_router.logs.layouts import MESSAGES
from agent_tool_router.logs.tables import is_table_row
from agent_tool_router.logs.values import as_object, decoded, decoded_list, first, looks_like_json

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_TRACE_ID = ("traceId", "trace_id", "traceid", "TraceId", "context.trace_id")
_SPAN_ID = ("spanId", "span_id", "spanid", "SpanId", "context.span_id")
_PARENT_ID = ("parentSpanId", "parent_span_id", "parent_id", "parentspanid", "ParentSpanId")
_START = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "start_timestamp")
_END = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime", "end_timestamp")
_ATTRIBUTES = ("attributes", "span_attributes", "SpanAttributes")
_STATUS = ("status_code", "statusCode", "StatusCode", "status.code", "code", "otel_status_code")
_GEN_AI_COLUMNS = ("gen_ai.", "attributes.gen_ai.")
_AGENT_OPERATIONS = ("invoke_agent", "create_agent", "invoke_workflow")
AGENT, MCP_CLIENT, SERVER = range(3)
_KIND = ("kind", "span_kind", "spanKind", "SpanKind")
_INDEX = re.compile(r"(\d{1,9})\.(.+)")


@dataclass(frozen=True, slots=True)
class Span:
    location: str
    id: str
    parent: str
    start: float
    end: float
    task: str | None
    is_agent: bool
    messages: list[Any]
    """What the model was sent."""
    choices: list[list[Any]]
    """What it answered. Of several choices, an agent acts on one."""
    tool: str | None
    """The name of the tool, if the span is its execution."""
    call_id: str | None
    failed: bool | None
    """None if its status is not understood."""
    layer: int
    """Who recorded an execution: `AGENT`, `MCP_CLIENT` or `SERVER`."""


def is_export(row: dict[str, Any]) -> bool:
    return first(row, _RESOURCES) is not None


def spans_of_export(export: dict[str, Any]) -> list[tuple[str, Any]]:
    scopes = _inside([export], _RESOURCES)
    scopes = _inside(scopes, ("scopeSpans", "scope_spans", "instrumentationLibrarySpans"))
    return [(f"span {number}", span) for number, span in enumerate(_inside(scopes, ("spans",)), 1)]


def _inside(parents: list[Any], keys: tuple[str, ...]) -> list[Any]:
    lists = (first(as_object(parent, f"what holds '{keys[0]}'"), keys) for parent in parents)
    return [child for listed in lists for child in decoded_list(listed, keys[0])]


def is_span(row: dict[str, Any]) -> bool:
    # Applications stamp their own log rows with the ids of the current span.
    if first(row, ("query", "messages", "conversations", "request", "role")) is not None:
        return False
    if first(_with_context(row), _SPAN_ID) or first(row, _ATTRIBUTES) is not None:
        return not (isinstance(first(row, ("input", *MESSAGES)), list) or is_table_row(row))
    return any(str(key).startswith(_GEN_AI_COLUMNS) for key in row)


def _with_context(row: dict[str, Any]) -> dict[str, Any]:
    """The Python SDK nests the ids."""
    return row | row["context"] if isinstance(row.get("context"), dict) else row


def read_span(location: str, row: dict[str, Any]) -> tuple[str, Span, list[Any]] | None:
    """Its trace's id, the span, and the tools that it declares. None if it is not about GenAI."""
    row, attributes = _with_context(row), _attributes(row)
    if not any(key.startswith("gen_ai.") for key in attributes):
        return None
    operation = attributes.get("gen_ai.operation.name")
    tool = attributes.get("gen_ai.tool.name") if operation in (None, "execute_tool") else None
    if operation == "execute_tool" and tool is None:
        tool = str(row.get("name") or "").removeprefix("execute_tool").strip()
    if tool is not None and not (isinstance(tool, str) and tool.strip()):
        raise TraceError("a tool's span must have 'gen_ai.tool.name'")
    task, call_id = attributes.get("gen_ai.conversation.id"), attributes.get("gen_ai.tool.call.id")
    start = _time(first(row, (*_START, "timestamp", "Timestamp")))
    has_messages = not tool and operation != "embeddings"
    span = Span(
        location,
        str(first(row, _SPAN_ID) or location),
        str(first(row, _PARENT_ID)),
        start,
        max(start, _time(first(row, _END))),
        None if task is None else str(task),
        operation in _AGENT_OPERATIONS,
        _sent(attributes) if has_messages else [],
        _choices(attributes, operation in _AGENT_OPERATIONS) if has_messages else [],
        tool,
        None if call_id is None else str(call_id),
        bool(tool) and _failed(row, attributes),
        _layer(row, attributes),
    )
    return str(first(row, _TRACE_ID) or task or location), span, _declared(attributes, tool)


def _attributes(row: dict[str, Any]) -> dict[str, Any]:
    attributes = {str(key).removeprefix("attributes."): value for key, value in row.items()}
    holders = [*decoded_list(row.get("events"), "events"), row]
    for holder in holders:
        attributes |= _pairs(first(as_object(holder, "an event"), _ATTRIBUTES))
    return {key: value for key, value in attributes.items() if value is not None and value != ""}


def _pairs(value: Any) -> dict[str, Any]:
    """From an object, OTLP's list of keys and typed values, or Arrow's list of pairs."""
    value = decoded(value, "'attributes'")
    if isinstance(value, dict):
        return {str(key): item for key, item in value.items()}
    pairs = {}
    for entry in decoded_list(value, "attributes"):
        if isinstance(entry, list | tuple) and len(entry) == 2:
            pairs[str(entry[0])] = entry[1]
        else:
            pairs[str(as_object(entry, "an attribute").get("key"))] = _untyped(entry.get("value"))
    return pairs


def _untyped(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kind, inner = next(((k, v) for k, v in value.items() if v is not None), ("", None))
    if kind in ("arrayValue", "array_value"):
        return [_untyped(item) for item in _inside([inner], ("values",))]
    if kind in ("kvlistValue", "kvlist_value"):
        return _pairs(_inside([inner], ("values",)))
    return inner


def _time(value: Any) -> float:
    """Only the order of times matters, so a number keeps its unit."""
    if isinstance(value, datetime):
        return value.timestamp()
    try:
        return float(value or 0)
    except (TypeError, ValueError, OverflowError):
        try:
            return datetime.fromisoformat(str(value)).timestamp()
        except (ValueError, OverflowError):
            raise TraceError(f"a time must be a number or ISO 8601, got {value!r:.40}") from None


def _failed(row: dict[str, Any], attributes: dict[str, Any]) -> bool | None:
    status = row.get("status")
    status = decoded(status, "'status'") if looks_like_json(status) else status
    code = first(status, _STATUS) if isinstance(status, dict) else status or first(row, _STATUS)
    if "error.type" in attributes or str(code) in ("2", "2.0"):
        return True
    if is_error_text(result_text(attributes.get("gen_ai.tool.call.result"))):
        return True
    with contextlib.suppress(TraceError):
        is_otlp_code = str(code) in ("0", "1", "0.0", "1.0")
        return not is_otlp_code and reports_failure({"status": code}.get, strict=True)
    return None


def _layer(row: dict[str, Any], attributes: dict[str, Any]) -> int:
    kind = str(first(row, _KIND)).upper()
    if kind == "2" or kind.endswith("SERVER"):
        return SERVER
    return MCP_CLIENT if any(key.startswith("mcp.") for key in attributes) else AGENT


def _sent(attributes: dict[str, Any]) -> list[Any]:
    sent = decoded_list(attributes.get("gen_ai.input.messages"), "gen_ai.input.messages")
    return sent or _numbered_messages(attributes, "gen_ai.prompt.", "user")


def _choices(attributes: dict[str, Any], is_agent: bool) -> list[list[Any]]:
    answered = decoded_list(attributes.get("gen_ai.output.messages"), "gen_ai.output.messages")
    answered = answered or _numbered_messages(attributes, "gen_ai.completion.", "assistant")
    # In an agent's span, or one that includes results, the messages are steps, not choices.
    if (
        len(answered) < 2
        or is_agent
        or any(fields(message)("role") != "assistant" for message in answered)
    ):
        return [answered]
    # They may also be parts of one reply, such as a text and then a call. These suggest choices:
    ended = all(fields(message)("finish_reason") for message in answered)
    calling = sum(bool(read_conversation([message]).calls) for message in answered)
    asked_for = str(attributes.get("gen_ai.request.choice.count", 1)) != "1"
    return [[message] for message in answered] if ended or asked_for or calling > 1 else [answered]


def _numbered_messages(attributes: dict[str, Any], prefix: str, role: str) -> list[Any]:
    """The earlier convention: `gen_ai.prompt.0.role`, `gen_ai.prompt.0.content` and so on."""
    messages = []
    for message in _numbered(attributes, prefix):
        if str(content := message.get("content")).startswith('[{"type"'):
            message["content"] = decoded(content, f"'{prefix}N.content'")
        messages.append({"role": role, **message, "tool_calls": _numbered(message, "tool_calls.")})
    return messages


def _numbered(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    entries: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix) and (found := _INDEX.fullmatch(key, len(prefix))):
            entries.setdefault(int(found[1]), {})[found[2].removeprefix("function.")] = value
    return [entries[number] for number in sorted(entries)]


def _declared(attributes: dict[str, Any], tool: str | None) -> list[Any]:
    declared = decoded_list(attributes.get("gen_ai.tool.definitions"), "gen_ai.tool.definitions")
    if tool and (description := attributes.get("gen_ai.tool.description")):
        declared.append({"name": tool, "description": description})
    return declared + _numbered(attributes, "llm.request.functions.")
