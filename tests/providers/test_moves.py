"""When a task may leave its server, and when it may not."""

import asyncio

import pytest
from mcp import MCPError

from agent_tool_router.providers import (
    Executor,
    FailoverError,
    LocalDecider,
    NoProviderError,
    OutcomeRecord,
    classify,
)
from agent_tool_router.providers.failures import of_call
from benchmarks.fleet import Fault
from tests.support.mcp_gateway import Child
from tests.support.providers import EMAIL, WEATHER, filled


def executor_of(config):
    return Executor(LocalDecider(config, record=OutcomeRecord()))


def tried(executor, task, value="Oslo"):
    return [a.provider_id for a in asyncio.run(executor.call(task, filled(value))).attempts]


def with_alpha(world, **fields):
    servers = world.config["mcpServers"]
    return executor_of({"mcpServers": servers | {"alpha": servers["alpha"] | fields}})


def test_an_error_that_the_request_caused_leaves_health_alone(world):
    executor = executor_of(world.config)
    assert tried(executor, WEATHER, "Atlantis") == ["alpha", "beta"]
    world.alpha.fault = Fault(422, "call")
    assert tried(executor, WEATHER) == ["alpha", "beta"]
    assert list(executor.decider.record.standings()) == ["beta"]


@pytest.mark.parametrize(
    ("error", "by_request"),
    [
        (MCPError(-32603, "syntax error near DORP"), True),
        (ValueError("no such table"), True),
        (FileNotFoundError("notes.txt"), True),
        (ConnectionResetError(), False),
        (TimeoutError(), False),
    ],
)
def test_whose_fault_an_exception_is(error, by_request):
    assert of_call(classify(error), error).by_request == by_request


def test_a_write_stays_on_its_failing_server(world):
    executor = executor_of(world.config)
    assert tried(executor, WEATHER) == ["alpha"]
    world.alpha.fault = Fault(402, "call")
    with pytest.raises(FailoverError, match="no provider is left after: alpha"):
        tried(executor, EMAIL)
    world.alpha.fault = None
    assert (tried(executor, WEATHER), tried(executor, EMAIL)) == (["beta"], ["alpha"])
    assert world.effects == [("alpha", "Oslo")]


def test_a_write_moves_between_interchangeable_servers(world):
    world.alpha.fault = Fault(402, "call")
    assert tried(executor_of(world.mirrors), EMAIL) == ["alpha", "beta"]


@pytest.mark.parametrize(
    "task", [f"{WEATHER} Ask alpha", "alpha__get_weather", "Use get_weather for Oslo"]
)
def test_a_named_server_or_tool_is_kept_whatever_its_health(world, task):
    executor = executor_of(world.mirrors)
    executor.decider.record.record("alpha", classify(TimeoutError()))
    assert tried(executor, task) == ["alpha"]


def test_a_write_does_not_go_elsewhere_because_its_server_was_never_listed(world):
    world.alpha.fault = Fault(503)
    for executor in (executor_of(world.config), with_alpha(world, url="${NEVER_SET_ANYWHERE}")):
        with pytest.raises(NoProviderError, match="Not listed: alpha"):
            tried(executor, EMAIL)
        assert tried(executor, WEATHER) == tried(executor, f"{EMAIL} from beta") == ["beta"]
    assert tried(executor_of(world.mirrors), EMAIL) == ["beta"]


def test_a_write_for_a_server_where_it_is_denied_goes_nowhere(world):
    with pytest.raises(NoProviderError):
        tried(with_alpha(world, includeTools=["get_weather"]), f"{EMAIL} from alpha")
    assert world.effects == []


def test_a_provider_with_malformed_tools_serves_its_others(tmp_path):
    decider = executor_of({"mcpServers": {"odd": Child(tmp_path, "odd", "flawed", "modern").config}}).decider
    assert asyncio.run(decider.decide("water the plants")).tool_name == "cut_short"
    assert "odd__app_only" not in {tool.name for tool in decider._indexed}
