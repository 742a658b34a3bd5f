"""Tell from a record's fields, such as `status` and `is_error`, whether its call failed."""

import re
from typing import Any

from agent_tool_router.conversations.content import Fields
from agent_tool_router.errors import TraceError

EMPTY = frozenset({"", "\\n", "null", "none", "nil", "nan", "n/a", "#n/a", "<na>", "-"})
"""How exports write a missing value, in lower case."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A spreadsheet writes these in the language of its user.
_TRUE = _words("""true t yes y 1 1.0 wahr ja vrai oui verdadero sí si verdadeiro sim vero waar
    prawda pravda sant sand sann tosi igaz doğru истина да 是""")
_FALSE = _words("""false f no n 0 0.0 falsch nein faux non falso não onwaar nee fałsz nepravda
    falskt falsk usann epätosi hamis yanlış yanliş ложь нет 否""")
_SUCCEEDED = _words("""ok okay success successful succeeded succeed complete completed done
    finished pass passed executed unset noerror""")
# A call that has not finished does not count as a success either.
_FAILED = _words("""error errors errored err fail fails failed failure exception fatal crashed
    timeout timedout timed deadline expired cancelled canceled aborted interrupted killed rejected
    refused denied blocked forbidden unauthorized unauthorised invalid unavailable unsuccessful
    incomplete skipped not notfound ko nok pending running started queued progress""")
_HTTP_STATUS = re.compile(r"(?:http\W?)?([1-5])\d\d(?:\.0)?(?![\w.])")
_FAILURE_FLAGS = ("is_error", "isError", "tool_call_error", "has_error", "failed")
_SUCCESS_FLAGS = ("success", "succeeded", "successful", "is_success", "ok")
_CODES = ("status_code", "http_status")
_MESSAGES = ("error", "error_message", "exception")
_NO_MESSAGE = EMPTY | _FALSE | {"ok", "no error"}


def reports_failure(record: Fields, *, strict: bool) -> bool:
    """Whether any of the record's status fields says that the call failed.

    An unrecognised value raises if `strict`. Otherwise it is ignored, except in a failure flag
    such as `is_error`, where it is probably the error message.
    """
    failed = False
    for keys, read in _READERS:
        for key in keys:
            if (value := record(key)) is None:
                continue
            if key == "status" and isinstance(value, dict):
                failed |= reports_failure(
                    {"status_code": value.get("code"), **value}.get, strict=strict
                )
                continue
            if (text := str(value).strip().lower()) in EMPTY or text in ("[]", "{}"):
                continue
            verdict = read(text)
            if verdict is None and strict:
                raise TraceError(
                    f"'{key}' is {value!r:.40}, which does not say whether the call succeeded"
                )
            failed |= key in _FAILURE_FLAGS if verdict is None else verdict
    return failed


def _is_true(text: str) -> bool | None:
    return text in _TRUE if text in _TRUE or text in _FALSE else None


def _is_false(text: str) -> bool | None:
    return text in _FALSE if text in _TRUE or text in _FALSE else None


def _is_failed_status(text: str) -> bool | None:
    if http := _HTTP_STATUS.match(text):
        return http[1] not in "23"
    said = re.findall(r"[^\W\d_]+", re.sub(r"^(?:\w*status(?:_?code)?)[._]", "", text))
    if "".join(said) in _SUCCEEDED:
        return False
    if not _FAILED.isdisjoint(said) or "".join(said).endswith(("error", "exception")):
        return True
    if said and said[0] in _SUCCEEDED:
        return False
    # A bare number is ambiguous: 0 may be a successful exit status, or false.
    return _is_false(text) if said else None


_READERS: tuple[tuple[tuple[str, ...], Any], ...] = (
    (_FAILURE_FLAGS, _is_true),
    (_SUCCESS_FLAGS, _is_false),
    (("status",), _is_failed_status),
    (_CODES, lambda text: text not in ("0", "0.0") and _is_failed_status(text)),
    (_MESSAGES, lambda text: text not in _NO_MESSAGE),
)
KEYS = frozenset(key for keys, _ in _READERS for key in keys)
