import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.shared.exceptions import MCPError

from agent_tool_router.providers import Failure, classify


def status_error(status):
    request = httpx2.Request("POST", "https://provider.example")
    return httpx2.HTTPStatusError("no", request=request, response=httpx2.Response(status))


def wrapped(error, how):
    if how == "group":
        return ExceptionGroup("several", [ValueError("beside it"), error])
    outer = RuntimeError("wrapper")
    setattr(outer, how, error)
    return outer


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (status_error(402), Failure("PAYMENT_REQUIRED", "payment_required", 402)),
        (status_error(401), Failure("AUTH_INVALID", "auth_failure", 401)),
        (status_error(403), Failure("AUTH_INVALID", "auth_failure", 403)),
        (status_error(503), Failure("PROVIDER_5XX", "provider_5xx", 503)),
        (status_error(429), Failure("UNKNOWN_FAILURE", "unknown_failure", 429)),
        (TimeoutError(), Failure("TIMEOUT", "provider_timeout")),
        (httpx2.ReadTimeout("slow"), Failure("TIMEOUT", "provider_timeout")),
        (MCPError(-32001, "slow"), Failure("TIMEOUT", "provider_timeout")),
        (ValueError("order 402 timed out"), Failure("UNKNOWN_FAILURE", "unknown_failure")),
    ],
)
@given(wrappers=st.lists(st.sampled_from(["group", "__cause__", "__context__"]), max_size=6))
def test_the_cause_is_found_under_any_wrappers(error, expected, wrappers):
    for how in wrappers:
        error = wrapped(error, how)
    assert classify(error) == expected


def test_a_cycle_of_causes_ends():
    one, other = ValueError(), ValueError()
    one.__cause__, other.__cause__ = other, one
    assert classify(one) == Failure()
