"""When a task may leave its server, and when it may not."""

import asyncio

import pytest
from mcp import MCPError

from agent_tool_router.mcp.failures import of_call
from agent_tool_router.providers import (
    Executor,
    FailoverError,
    LocalDecider,
    NoProviderError,
    OutcomeRecord,
    classify,
)
from benchmarks.fleet import Fault
from tests.support.mcp_gateway import Child
from tests.support.providers import EMAIL, WEATHER, filled


def executor_of(config):
    return Executor(LocalDecider(config, record=OutcomeRecord()))


def tried(executor, task, value="Oslo"):
    return [a.provider_id for a in asyncio.run(executor.call(task, filled(value))).attempts]


def renamed(world, first, second, **fields):
    """An executor over alpha and beta under these names. `fields` go to the first."""
    alpha, beta = world.config["mcpServers"].values()
    return executor_of({"mcpServers": {first: alpha | fields, second: beta}})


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


@pytest.mark.parametrize("fields", [{}, {"url": "${NEVER_SET_ANYWHERE}"}])
def test_a_write_does_not_go_to_another_instance_because_its_own_was_never_listed(world, fields):
    world.alpha.fault = Fault(503)
    executor = renamed(world, "staging", "prod", **fields)
    with pytest.raises(NoProviderError, match=r"may be meant for staging.*Not listed: staging"):
        tried(executor, EMAIL)
    assert tried(executor, WEATHER) == tried(executor, f"{EMAIL} from prod") == ["prod"]
    assert tried(renamed(world, "wiki", "mail", **fields), EMAIL) == ["mail"]


@pytest.mark.parametrize("fields", [{"includeTools": ["get_weather"]}, {"isActive": False}])
@pytest.mark.parametrize("task", [f"{EMAIL} from alpha", "alpha__send_email"])
def test_a_write_for_a_server_where_it_is_ruled_out_goes_nowhere(world, fields, task):
    with pytest.raises(NoProviderError):
        tried(renamed(world, "alpha", "beta", **fields), task)
    assert tried(renamed(world, "alpha", "beta", **fields), EMAIL) == ["beta"]


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("prod", "staging", "about prod_backup on staging"),
        ("prod", "staging", "on staging, not on prod"),
        ("prod", "staging", "but not from prod"),
        ("pg-prod", "pg-staging-eu", "on staging"),
        ("production", "development", "on dev"),
        ("db", "db-staging", "on the staging db"),
    ],
)
def test_a_named_server_goes_before_the_first_in_the_config(world, first, second, words):
    assert tried(renamed(world, first, second), f"{EMAIL} {words}") == [second]


def test_a_write_that_names_both_instances_is_refused(world):
    with pytest.raises(NoProviderError, match="name its server in the task"):
        tried(renamed(world, "prod", "staging"), f"{EMAIL} from prod to staging")


def test_a_provider_with_malformed_tools_serves_its_others(tmp_path):
    decider = executor_of(
        {"mcpServers": {"odd": Child(tmp_path, "odd", "flawed", "modern").config}}
    ).decider
    assert asyncio.run(decider.decide("water the plants")).tool_name == "cut_short"
    assert "odd__app_only" not in {tool.name for tool in decider._indexed}


def test_the_name_of_a_server_that_is_off_is_still_a_plain_word(world):
    assert tried(renamed(world, "time", "mail", disabled=True), f"{EMAIL} about the time") == [
        "mail"
    ]
