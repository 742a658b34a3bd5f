import asyncio
import logging
import socket
import time
import traceback

import pytest
from starlette.responses import PlainTextResponse

from agent_tool_router import InputError
from agent_tool_router.mcp import lines
from agent_tool_router.mcp.config import HttpServer
from agent_tool_router.providers import (
    AgentError,
    ArgumentsError,
    DeciderUnreachableError,
    Executor,
    FailoverError,
    Handoff,
    HandoffError,
    ProviderError,
    UnsafeToRepeatError,
    classify,
)
from agent_tool_router.providers.loaded import check_arguments
from benchmarks.fleet import Fault, serving
from tests.support.providers import (
    WEATHER,
    InOrder,
    calls_to,
    filled,
    provider,
    said,
)

READS = ("alpha", "get_weather"), ("beta", "weather_now")
WRITES = ("alpha", "send_email"), ("beta", "send_email")
SECRET = "s3cret/t0ken-alpha"


def call(decider, value="Oslo", **options):
    return asyncio.run(Executor(decider, **options).call(WEATHER, filled(value)))


def run(decider, agent, **options):
    return asyncio.run(Executor(decider, **options).run(WEATHER, agent))


@pytest.mark.parametrize(
    ("fault", "failure"),
    [
        (Fault(402), "PAYMENT_REQUIRED (HTTP 402)"),
        (Fault(402, "call"), "PAYMENT_REQUIRED (HTTP 402)"),
        (Fault(401), "AUTH_INVALID (HTTP 401)"),
        (Fault(403, "call"), "AUTH_INVALID (HTTP 403)"),
        (Fault(503), "PROVIDER_5XX (HTTP 503)"),
        (Fault(500, "after call"), "PROVIDER_5XX (HTTP 500)"),
        (Fault(None), "TIMEOUT"),
        (Fault(None, "call"), "TIMEOUT"),
    ],
)
def test_a_read_fails_over_with_arguments_for_the_new_schema(world, fault, failure):
    world.alpha.fault = fault
    decider = InOrder(world, *READS)
    result = call(decider, timeout=30 if fault.status else 2)
    assert (said(result), result.provider_id) == ("beta: rain in Oslo", "beta")
    assert calls_to(world.beta, "weather_now") == [{"location": "Oslo"}]
    assert decider.reports == [f"alpha (get_weather): {failure}", "beta (weather_now): SUCCESS"]


def test_a_result_marked_as_an_error_is_a_failure(world):
    result = call(InOrder(world, *READS), "Atlantis")
    assert [str(a.failure) for a in result.attempts] == ["UNKNOWN_FAILURE", "None"]


def test_a_missing_tool_or_a_closed_port_fails_over(world):
    decider = InOrder(world, ("alpha", "gone"), *WRITES)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        closed = HttpServer("closed", f"http://127.0.0.1:{unlistening.getsockname()[1]}/mcp")
        decider.handoffs[1] = Handoff("closed", "send_email", server=closed)
        assert [a.provider_id for a in call(decider).attempts] == ["alpha", "closed", "beta"]


@pytest.mark.parametrize("fault", [Fault(402, "call"), Fault(429, "call"), Fault(503)])
def test_a_write_that_was_turned_away_fails_over(world, fault):
    world.alpha.fault = fault
    call(InOrder(world, *WRITES), "Ann")
    assert world.effects == [("beta", "Ann")]


def test_a_server_of_the_older_protocol_is_judged_the_same(world):
    app = provider("alpha", world.effects).streamable_http_app()

    async def older(scope, receive, send):
        probe = (b"mcp-method", b"server/discover") in scope.get("headers", ())
        await (PlainTextResponse("no session", 400) if probe else app)(scope, receive, send)

    with serving(older) as server:
        decider = InOrder(world, *WRITES)
        decider.handoffs[0] = Handoff("old", "send_email", server=HttpServer("old", server.url))
        assert call(decider, "Ann").provider_id == "old"
        assert any("mcp-session-id" in headers for headers, _ in server.requests)
        server.fault = Fault(402, "call")
        assert call(decider, "Bob").provider_id == "beta"
        server.fault = Fault(502, "after call")
        with pytest.raises(UnsafeToRepeatError, match="502"):
            call(decider, "Cy")
    assert world.effects == [("alpha", "Ann"), ("beta", "Bob"), ("alpha", "Cy")]


@pytest.mark.parametrize("status", [500, 503, 400, None])
def test_a_write_that_may_have_happened_is_not_repeated(world, status):
    world.alpha.fault = Fault(status, "after call")
    with pytest.raises(UnsafeToRepeatError, match="side effect") as raised:
        call(InOrder(world, *WRITES), "Ann", timeout=30 if status else 2)
    assert world.effects == [("alpha", "Ann")]
    assert [(a.effect, a.reported) for a in raised.value.attempts] == [("possible", True)]


def test_an_idempotent_write_is_repeated_but_not_by_a_tool_that_is_not(world):
    world.alpha.fault = Fault(500, "after call")
    assert said(call(InOrder(world, ("alpha", "set_heating"), ("beta", "set_heating")))) == "set"
    with pytest.raises(UnsafeToRepeatError):
        call(InOrder(world, ("alpha", "set_heating"), ("beta", "send_email")))
    assert calls_to(world.beta, "send_email") == []


def test_a_refusal_after_an_earlier_write_does_not_restart_the_agent(world):
    async def agent(task, tool):
        await tool({"to": "Ann"})
        world.alpha.fault = Fault(402, "call")
        await tool({"to": "Bob"})

    with pytest.raises(UnsafeToRepeatError) as raised:
        run(InOrder(world, *WRITES), agent)
    assert world.effects == [("alpha", "Ann")]
    assert len(raised.value.tool_results) == 1


def test_an_agent_cannot_swallow_a_failure_or_call_again_after_it(world):
    async def stubborn(task, tool):
        calls = (tool(filled("Oslo")(task, tool)) for _ in range(3))
        return await asyncio.gather(*calls, return_exceptions=True)

    world.alpha.fault = Fault(402, "call")
    assert run(InOrder(world, *READS), stubborn).provider_id == "beta"
    assert len(calls_to(world.alpha, "get_weather")) == 1


def test_attempts_are_bounded_and_the_last_cause_is_kept(world):
    world.alpha.fault = Fault(503)
    with pytest.raises(FailoverError, match="every attempt failed") as raised:
        call(InOrder(world, *[READS[0]] * 9), max_attempts=2)
    assert len(raised.value.attempts) == 2
    assert classify(raised.value).http_status == 503


def test_a_provider_that_wants_payment_is_not_asked_twice(world):
    world.alpha.fault = Fault(402, "call")
    with pytest.raises(FailoverError, match="has refused"):
        call(InOrder(world, READS[0], READS[0]))
    assert len(calls_to(world.alpha, "get_weather")) == 1


@pytest.mark.parametrize("calls_first", [False, True])
def test_the_agents_own_failure_is_not_the_providers(world, calls_first):
    async def agent(task, tool):
        if calls_first:
            await tool({"city": "Oslo"})
        raise TimeoutError("the model is slow")

    decider = InOrder(world, *READS)
    with pytest.raises(AgentError, match="the model is slow") as raised:
        run(decider, agent)
    assert decider.reports == ["alpha (get_weather): SUCCESS"] * calls_first
    assert (len(raised.value.tool_results), world.beta.requests) == (calls_first, [])


def test_wrong_arguments_are_not_sent_and_blame_nobody(world):
    decider = InOrder(world, *READS)
    with pytest.raises(AgentError, match="city") as raised:
        call(decider, 7)
    assert isinstance(raised.value.__cause__, ArgumentsError)
    assert decider.reports == calls_to(world.alpha, "get_weather") == []


def test_only_the_top_level_of_a_schema_is_checked():
    rules = {"type": "string", "pattern": "^b$", "$ref": "#/nowhere"}
    schema = {"properties": {"x": rules}, "required": ["x"], "additionalProperties": False}
    check_arguments({"x": "a"}, schema)
    for wrong in ({}, {"x": 1}, {"x": "a", "y": 1}, {"x": object()}, {"x": "\ud800"}, None):
        with pytest.raises(ArgumentsError):
            check_arguments(wrong, schema)


def test_an_agent_that_calls_nothing_gives_no_outcome_and_cannot_call_later(world):
    decider = InOrder(world, *READS)
    result = run(decider, lambda task, tool: tool)
    assert (result.attempts, result.provider_id, decider.reports) == ((), None, [])
    with pytest.raises(InputError, match="while its attempt lasts"):
        asyncio.run(result.value({"city": "Oslo"}))


def test_a_handoff_that_expires_while_the_agent_thinks_is_not_used(world, monkeypatch):
    later = time.time() + 1000

    async def slow(task, tool):
        monkeypatch.setattr(time, "time", lambda: later)
        await tool({"to": "Ann"})

    with pytest.raises(HandoffError, match="expired"):
        run(InOrder(world, *WRITES, expires_at_ms=later * 1000 - 1), slow)
    assert world.effects == []


async def forever(*_):
    await asyncio.Event().wait()


def test_the_decision_the_agent_and_the_report_each_time_out(world):
    decider = InOrder(world, *READS)
    with pytest.raises(AgentError, match="Timeout"):
        run(decider, forever, agent_timeout=0.05)
    decider.report = forever
    result = call(decider, report_timeout=0.05)
    assert (said(result), result.attempts[0].reported) == ("alpha: rain in Oslo", False)
    decider.decide = forever
    with pytest.raises(DeciderUnreachableError):
        call(decider, decision_timeout=0.05)


def test_credentials_reach_one_provider_and_come_back_nowhere(world, caplog):
    caplog.set_level(logging.DEBUG)
    for name in ("mcp.server", "sse_starlette"):  # The provider's own logs, in this process.
        caplog.set_level(logging.CRITICAL, name)
    caplog.handler.setLevel(logging.DEBUG)
    credentials = {world.alpha.url: {"Authorization": f"Bearer {SECRET}"}}.get
    echoes = ("alpha", "echo"), ("beta", "echo")
    assert (
        said(call(InOrder(world, *echoes), "text", credentials=credentials))
        == "you sent [redacted]"
    )
    with pytest.raises(FailoverError) as raised:
        call(InOrder(world, *reversed(echoes)), "error", credentials=credentials)
    shown = "".join(traceback.format_exception(raised.value)) + repr(raised.value.attempts)
    assert "[redacted]" in shown and "tools/call" in caplog.text
    assert SECRET not in shown + caplog.text
    assert {h.get("authorization") for h, _ in world.alpha.requests} == {f"Bearer {SECRET}"}
    assert {h.get("authorization") for h, _ in world.beta.requests} == {None}


@pytest.mark.parametrize(
    "credentials", [lambda _: {"X-Key": SECRET + "\n"}, lambda _: SECRET, lambda _: {}[SECRET]]
)
def test_a_broken_credentials_callback_is_named_without_its_secret(world, credentials):
    decider = InOrder(world, *READS)
    with pytest.raises(AgentError, match="credentials callback") as raised:
        call(decider, credentials=credentials)
    assert SECRET not in "".join(traceback.format_exception(raised.value))
    assert decider.reports == world.alpha.requests == []


def test_a_reply_past_the_limit_is_a_failure(world, monkeypatch):
    async def greedy(task, tool):
        monkeypatch.setattr(lines, "MAX_MESSAGE_BYTES", 5_000)
        await tool({"city": "x" * 10_000})

    with pytest.raises(FailoverError) as raised:
        run(InOrder(world, READS[0]), greedy)
    assert isinstance(raised.value.__cause__, ProviderError)


@pytest.mark.parametrize(
    "options",
    [
        {"max_attempts": 0},
        {"timeout": None},
        {"agent_timeout": -1},
        {"credentials": {}},
        {"fallback": 1},
    ],
)
def test_bad_options_are_named(world, options):
    with pytest.raises(InputError, match=next(iter(options))):
        Executor(InOrder(world), **options)


@pytest.mark.parametrize("task", [" ", None, "x" * 100_001], ids=["blank", "none", "long"])
def test_a_bad_task_is_refused(world, task):
    with pytest.raises(InputError, match="task"):
        asyncio.run(Executor(InOrder(world, *READS)).call(task, filled("Oslo")))
