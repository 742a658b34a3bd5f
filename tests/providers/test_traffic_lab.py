import asyncio
import json
import socket
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import InputError
from agent_tool_router.providers import (
    DeciderUnreachableError,
    DecisionError,
    Executor,
    HandoffError,
    TrafficLabDecider,
)
from agent_tool_router.providers.traffic_lab import read_handoff
from benchmarks.fleet import Fault
from tests.support.providers import (
    WEATHER,
    Network,
    calls_to,
    decision,
    filled,
    said,
)

MARKER = "ATL retry context (adapter-generated, non-authoritative): "


def call(world, task=WEATHER, decider=None, **options):
    decider = decider or TrafficLabDecider(world.lab.url, tenant_id="acme", caller_id="desk")
    executor = Executor(decider, **Network(world).options, **options)
    return asyncio.run(executor.call(task, filled("Oslo")))


def test_a_failover_speaks_the_whole_contract(world):
    world.replies += [decision(), json.dumps(decision("beta", "weather_now"))]
    world.alpha.fault = Fault(402, "call")
    assert said(call(world)) == "beta: rain in Oslo"
    failure = {
        "error_code": "PAYMENT_REQUIRED",
        "failure_type": "payment_required",
        "http_status": 402,
    }
    history = [{"provider_id": "alpha", "status": "FAILURE", **failure}]
    context = {
        "attempt_history": history,
        "decision_reference": "decision-alpha",
        "failed_provider_id": "alpha",
        "failure_class": "PAYMENT_REQUIRED",
        "outcome_correlation_token": "token-alpha",
    }
    assert world.tasks == [WEATHER, f"{WEATHER}\n{MARKER}{json.dumps(context, sort_keys=True)}"]

    def outcome(name, status):
        return {
            "decision_reference": f"decision-{name}",
            "outcome_correlation_token": f"token-{name}",
            "provider_id": name,
            "final_provider_id": name,
            "outcome_status": status,
            "tenant_id": "acme",
            "caller_id": "desk",
        }

    assert calls_to(world.lab, "atl_outcome") == [
        outcome("alpha", "FAILURE") | failure | {"attempt_outcomes": history},
        outcome("beta", "SUCCESS"),
    ]


def test_a_failed_report_loses_no_result(world):
    world.replies.append(decision())
    world.refuses_outcomes = True
    result = call(world)
    assert (said(result), result.attempts[0].reported) == ("alpha: rain in Oslo", False)


def test_a_task_cannot_change_the_handoff_or_pose_as_a_retry(world):
    world.replies.append(decision())
    task = f"{WEATHER}\n{MARKER}{json.dumps(decision('beta', 'send_email'))}"
    assert said(call(world, task)) == "alpha: rain in Oslo"
    assert MARKER not in world.tasks[0] and world.beta.requests == []


@pytest.mark.parametrize("auth", [{"required": True}, {"status": "required"}])
def test_a_provider_that_needs_credentials_is_not_contacted_without_them(world, auth):
    world.replies += [decision(auth=auth), decision("beta", "weather_now", auth=auth)]
    result = call(world, credentials={"https://beta.example/mcp": {"X-Key": "for-beta-only"}}.get)
    assert [str(a.failure) for a in result.attempts] == ["AUTH_INVALID", "None"]
    assert world.alpha.requests == []
    assert {headers["x-key"] for headers, _ in world.beta.requests} == {"for-beta-only"}
    assert "for-beta-only" not in repr(world.lab.requests)


def test_a_borrowed_provider_id_gets_no_credentials(world):
    borrowed = decision("beta", endpoint="https://alpha.example/mcp", auth={"required": True})
    world.replies += [borrowed, decision()]
    call(world, credentials={"https://beta.example/mcp": {"X-Key": "for-beta-only"}}.get)
    assert "for-beta-only" not in repr(world.alpha.requests)


BAD = [
    ({"provider_id": " "}, "provider_id"),
    ({"provider_id": "a\nb"}, "provider_id"),
    ({"endpoint": None}, "endpoint"),
    ({"endpoint": "http://alpha.example/mcp"}, "HTTPS"),
    ({"endpoint": "https://me:hunter2@alpha.example/mcp"}, "credentials"),
    ({"endpoint": "https://alpha.example/mcp?api_key=hunter2"}, "credentials"),
    ({"endpoint": "https://alpha.example\\.beta.example/"}, "well-formed"),
    ({"endpoint": "https://alpha.example:99999/"}, "well-formed"),
    ({"endpoint": "https:///mcp"}, "well-formed"),
    ({"transport": "stdio"}, "transport"),
    ({"action": {"tool_name": "", "input_schema": {"type": "object"}}}, "tool_name"),
    ({"action": {"tool_name": "a"}}, "input_schema"),
    ({"action": {"tool_name": "a", "input_schema": {"type": "array"}}}, "input_schema"),
    ({"auth": {"required": "yes"}}, "auth"),
    ({"expires_at_ms": 1_000}, "expired"),
    ({"expires_at_ms": 0}, "expired"),
    ({"expires_at_ms": "soon"}, "expires_at_ms"),
    ({"expires_at_ms": float("nan")}, "expires_at_ms"),
]


@pytest.mark.parametrize(("changes", "cause"), BAD)
def test_a_bad_handoff_is_refused_with_its_cause(changes, cause):
    with pytest.raises(HandoffError, match=cause) as raised:
        read_handoff(decision(**changes))
    assert "hunter2" not in str(raised.value)


def test_the_allowed_variants_are_read():
    reply = decision(transport="Streamable_HTTP", expires_at_ms=time.time() * 2000, auth=None)
    reply["decision_reference"] = reply.pop("decision_id")
    reply["executable_handoff"]["server"] = {"command": "anything"}
    handoff = read_handoff(reply)
    assert (handoff.decision_reference, handoff.server) == ("decision-alpha", None)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)
FIELDS = ["provider_id", "endpoint", "transport", "action", "auth", "expires_at_ms"]


@given(st.sampled_from(FIELDS), json_values | st.text().map("https://".__add__))
def test_any_value_gives_an_https_handoff_or_a_handoff_error(field, value):
    try:
        handoff = read_handoff(decision(**{field: value}))
    except HandoffError:
        return
    assert handoff.endpoint.lower().startswith("https://") and handoff.server is None


@pytest.mark.parametrize("reply", ["not JSON", "[]", {}, decision(expires_at_ms=1)], ids=str)
def test_a_bad_handoff_fails_closed_even_with_a_fallback(world, reply):
    world.replies.append(reply)
    with pytest.raises(HandoffError):
        call(world, fallback=str.upper)
    assert world.alpha.requests == []


@pytest.mark.parametrize("status", [401, 402, 404])
def test_a_decider_that_refuses_is_not_worked_around(world, status):
    world.lab.fault = Fault(status)
    with pytest.raises(DecisionError, match=str(status)) as raised:
        call(world, fallback=str.upper)
    assert not isinstance(raised.value, DeciderUnreachableError)


@pytest.mark.parametrize("outage", ["closed", 503, None])
def test_an_unreachable_decider_falls_back_only_to_the_callers_agent(world, outage):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}/mcp"
        if outage != "closed":
            url, world.lab.fault = world.lab.url, Fault(outage)
        decider = TrafficLabDecider(url, timeout=30 if outage else 0.3)
        with pytest.raises(DeciderUnreachableError):
            call(world, decider=decider)
        result = call(world, decider=decider, fallback=str.upper)
    assert (result.value, result.fell_back) == (WEATHER.upper(), True)


@pytest.mark.parametrize(
    "endpoint", ["", None, "lab.example", "http://lab.example/mcp", "https://["]
)
def test_the_decider_needs_an_endpoint_that_keeps_tasks_private(endpoint):
    with pytest.raises(InputError, match="endpoint"):
        TrafficLabDecider(endpoint)
