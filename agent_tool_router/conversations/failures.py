"""Recognise an error from a result's text, for messages that do not flag failures."""

import json
import re

_ERROR_TEXT = re.compile(
    r"""\s*(?:
        (?:(?i:tool\ |mcp\ )?(?i:error|exception)|[\w.]{1,80}(?:Error|Exception))
            (?:\ -?\d+|\ code)?(?::|\s*$|\(['"]|\ -\ )
      | Error\ (?:executing|calling|invoking|running|while|occurred|in\ tool)\b
      | An\ error\ occurred\b
      | Tool\ (?:call|execution)\ failed\b
      | Traceback\ \(most\ recent\ call\ last\)
      | <tool_use_error>
      | (?:错误|エラー)[:：]
    )""",
    re.VERBOSE,
)
_FIRST_KEY = re.compile(r'\s*\{\s*"(\w+)"')
_ALARM = re.compile(r"rror|RROR|false|fail|FAIL|time|\b[45]\d\d\b")
_STATUSES = ("status", "status_code", "statusCode")
_FAILED_STATUS = re.compile(r"error(?:ed)?|failure|timed?[ _]?out|[45]\d\d", re.IGNORECASE)
_HEAD_CHARS = 200
# A result with other keys is data, such as the record of a job that failed.
_ENVELOPE = frozenset(
    [
        "error",
        "errors",
        "is_error",
        "isError",
        "ok",
        "success",
        "status",
        "status_code",
        "statusCode",
        "code",
        "error_code",
        "error_type",
        "error_message",
        "type",
        "message",
        "msg",
        "detail",
        "details",
        "reason",
        "hint",
        "content",
        "traceback",
        "request_id",
        "jsonrpc",
        "tool_call_id",
        "tool_use_id",
    ]
)


def is_error_text(text: str) -> bool:
    if opening := _FIRST_KEY.match(text):
        worth_parsing = opening[1] in _ENVELOPE and _ALARM.search(text, 0, _HEAD_CHARS)
        return bool(worth_parsing) and _is_error_object(text)
    return _ERROR_TEXT.match(text) is not None


def _is_error_object(text: str) -> bool:
    try:
        result = json.loads(text)
    except (ValueError, RecursionError):
        return False
    own = _ENVELOPE | ({"name"} if "tool_call_id" in result else set())
    if any(value and key not in own for key, value in result.items()):
        return False
    return (
        any(result.get(key) for key in ("error", "is_error", "isError"))
        or (isinstance(result.get("errors"), list) and bool(result["errors"]))
        or result.get("success") is False
        or result.get("ok") is False
        or any(_FAILED_STATUS.fullmatch(str(result.get(key))) for key in _STATUSES)
    )
