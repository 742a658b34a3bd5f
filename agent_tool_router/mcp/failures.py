"""Tell what kind of failure an exception stands for."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from agent_tool_router.errors import RouterError

# By name, so that none of httpx, requests, urllib3 and the MCP SDK has to be imported.
_TIMEOUT_CLASSES = {"TimeoutError", "TimeoutException", "Timeout", "RequestTimeoutError"}
_MCP_TIMEOUT_CODE, _MCP_INVALID_PARAMS = -32001, -32602
_OUTAGE_CLASSES = {
    "ConnectionError",
    "gaierror",
    "SSLError",
    "URLError",
    "RequestError",
    "ClientConnectionError",
    "ConnectionClosedError",
    "SessionNotFoundError",
    "ClosedResourceError",
    "BrokenResourceError",
    "APIConnectionError",
    "ProviderError",
    "UnusableServerError",
}
_REQUEST_FAULTS = frozenset({400, 409, 413, 414, 422})

REFUSALS = frozenset({401, 402, 403, 404, 405, 407, 413, 429})
"""Statuses that say a request was not acted on. Any 5xx can come after the work was done."""


class UnusableServerError(RouterError):
    """Its message is worded to follow the server's name, as in "stopped answering"."""


@dataclass(frozen=True, slots=True)
class Failure:
    """The class of a provider's failure. It holds no message, so it is safe to store and send."""

    error_code: str = "UNKNOWN_FAILURE"
    failure_type: str = "unknown_failure"
    http_status: int | None = None
    by_request: bool = field(default=False, compare=False, repr=False)
    """Whether the request caused it, so that it says nothing of the provider's health."""

    @classmethod
    def from_status(cls, status: int) -> "Failure":
        if status == HTTPStatus.PAYMENT_REQUIRED:
            return cls("PAYMENT_REQUIRED", "payment_required", status)
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return cls("AUTH_INVALID", "auth_failure", status)
        if status == HTTPStatus.REQUEST_TIMEOUT:
            return cls(TIMEOUT.error_code, TIMEOUT.failure_type, status)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return cls("PROVIDER_5XX", "provider_5xx", status)
        return cls(http_status=status)

    def __str__(self) -> str:
        return self.error_code + (f" (HTTP {self.http_status})" if self.http_status else "")


UNKNOWN = Failure()
BAD_REQUEST = Failure(by_request=True)
TIMEOUT = Failure("TIMEOUT", "provider_timeout")
NO_CREDENTIALS = Failure("AUTH_INVALID", "auth_failure")


def classify(error: BaseException) -> Failure:
    """Classify by the HTTP status or time-out found in `error`, its causes or its group.

    Messages are never read: "order 402 not found" is no demand for payment.
    """
    chain = list(causes(error))
    for cause in chain:
        if isinstance(known := getattr(cause, "failure", None), Failure):
            return known
        if (status := _status(cause)) is not None:
            return Failure.from_status(status)
    return TIMEOUT if any(map(_is_timeout, chain)) else UNKNOWN


def of_call(failure: Failure, error: BaseException) -> Failure:
    """A call's failure, marked as the request's if the tool was reached and turned it down."""
    if any(getattr(cause, "code", None) == _MCP_INVALID_PARAMS for cause in causes(error)):
        return replace(failure, by_request=True)
    if failure.http_status:
        return replace(failure, by_request=failure.http_status in _REQUEST_FAULTS)
    outage = any(_is_named(cause, _OUTAGE_CLASSES) for cause in causes(error))
    return BAD_REQUEST if failure == UNKNOWN and not outage else failure


def causes(error: BaseException) -> Iterator[BaseException]:
    """`error` and all that it wraps, outermost first, each once."""
    queue, seen = [error], {id(error)}
    for current in queue:
        yield current
        members = current.exceptions if isinstance(current, BaseExceptionGroup) else current.args
        context = None if current.__suppress_context__ else current.__context__
        for inner in (*members, current.__cause__, context):
            if isinstance(inner, BaseException) and id(inner) not in seen:
                seen.add(id(inner))
                queue.append(inner)


def _status(error: BaseException) -> int | None:
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 300 <= status <= 599:
                return int(status)
    return None


def _is_timeout(error: BaseException) -> bool:
    return _is_named(error, _TIMEOUT_CLASSES) or getattr(error, "code", None) == _MCP_TIMEOUT_CODE


def _is_named(error: BaseException, classes: set[str]) -> bool:
    return any(kind.__name__ in classes for kind in type(error).__mro__)
