import asyncio

import httpx2
import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from agent_tool_router.integrations.langchain_providers import ProviderMiddleware, TwoStageExecutor
from agent_tool_router.providers import (
    AgentError,
    DeciderUnreachableError,
    FailoverError,
    HandoffError,
    NoProviderError,
    TrafficLabDecider,
    UnsafeToRepeatError,
)
from benchmarks.fleet import Fault
from tests.support.llm_server import Reply, call
from tests.support.providers import EMAIL, WEATHER, InOrder

READS = ("alpha", "get_weather"), ("beta", "weather_now")


@pytest.fixture
def model(llm_server, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    return ChatOpenAI(model="scripted", base_url=llm_server.openai_url, api_key="-", max_retries=0)


def offered(llm_server):
    return [request.tool_names for request in llm_server.requests]


def test_each_attempt_gets_a_new_agent_with_one_tool(world, model, llm_server):
    world.alpha.fault = Fault(402, "call")
    llm_server.script(
        call("get_weather", city="Oslo"), call("weather_now", location="Oslo"), "Rain."
    )
    result = TwoStageExecutor(InOrder(world, *READS), model).invoke(WEATHER)
    assert offered(llm_server) == [["get_weather"], ["weather_now"], ["weather_now"]]
    assert list(llm_server.requests[1].tools[0]["function"]["parameters"]["properties"]) == [
        "location"
    ]
    assert [m.text for m in result.value["messages"]] == [
        WEATHER,
        "",
        "beta: rain in Oslo",
        "Rain.",
    ]


def test_invoke_can_be_called_again_with_the_same_model(world, model, llm_server):
    llm_server.script(*[call("get_weather", city="Oslo"), "Rain."] * 2)
    executor = TwoStageExecutor(InOrder(world, *READS), model)
    assert [executor.invoke(WEATHER).provider_id for _ in range(2)] == ["alpha", "alpha"]


def test_the_model_can_reach_no_other_tool_and_can_correct_its_arguments(world, model, llm_server):
    wrong = [call("send_email", to="Ann"), call("get_weather", town="Oslo")]
    elsewhere = call("get_weather", city="Oslo", endpoint=world.beta.url, self=1, config=2)
    llm_server.script(wrong, elsewhere, "Rain.")
    decider = InOrder(world, *READS)
    TwoStageExecutor(decider, model).invoke(WEATHER)
    assert decider.reports == ["alpha (get_weather): SUCCESS"]
    assert world.effects == world.beta.requests == []


@pytest.mark.parametrize("status", [402, 500])
def test_the_models_failure_is_not_the_providers(world, model, llm_server, status):
    llm_server.script(Reply(status=status))
    decider = InOrder(world, *READS)
    with pytest.raises(AgentError) as raised:
        TwoStageExecutor(decider, model).invoke(WEATHER)
    assert (raised.value.__cause__.status_code, decider.reports) == (status, [])


def test_an_unreachable_decider_falls_back_to_the_callers_agent(world, model, llm_server):
    world.lab.fault = Fault(503)
    llm_server.script("I cannot look that up.")
    executor = TwoStageExecutor(
        TrafficLabDecider(world.lab.url), model, fallback=create_agent(model)
    )

    async def from_a_notebook():
        return executor.invoke(WEATHER)

    result = asyncio.run(from_a_notebook())
    assert result.fell_back and result.value["messages"][-1].text == "I cannot look that up."


def http_error(status):
    request = httpx2.Request("POST", "https://alpha.example")
    return httpx2.HTTPStatusError("key=hunter2", request=request, response=httpx2.Response(status))


@pytest.fixture(params=["sync", "async"])
def chat(request, model):
    """Makes an agent whose tool `alpha__job` raises `error`, if one is given."""

    def make(decider, error=None, **metadata):
        def tool(name):
            def job(text: str) -> str:
                ask.ran.append(name)
                if error and name == "alpha__job":
                    raise error
                return "done"

            return StructuredTool.from_function(
                job, name=name, description="A job.", metadata=metadata, handle_tool_error=True
            )

        tools = [tool(name) for name in ("alpha__job", "beta__job", "shell")]
        middleware = [ProviderMiddleware(decider)]
        agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())

        def ask(text):
            arguments = {"messages": [("user", text)]}, {"configurable": {"thread_id": "1"}}
            if request.param == "sync":
                return agent.invoke(*arguments)
            return runner.run(agent.ainvoke(*arguments))

        ask.ran = []
        return ask

    with asyncio.Runner() as runner:
        yield make


@pytest.fixture
def decider(world):
    return InOrder(world, ("alpha", "job"), ("beta", "job"))


def test_middleware_decides_once_a_turn_and_lets_only_that_tool_run(chat, decider, llm_server):
    mistakes = [call("shell", text="ls"), call("alpha__job", text=[])]
    llm_server.script(mistakes, call("alpha__job", text="a"), "Done.", "Nothing to do.")
    ask = chat(decider)
    assert list(ask(WEATHER)) == ["messages"]
    ask(EMAIL)
    assert offered(llm_server) == [["alpha__job"]] * 4
    assert (ask.ran, decider.tasks) == (["alpha__job"], [WEATHER, EMAIL])
    assert decider.reports == ["alpha (job): SUCCESS"]


@pytest.mark.parametrize(
    ("error", "metadata", "failure"),
    [
        (ExceptionGroup("wrapped", [http_error(402)]), {}, "PAYMENT_REQUIRED (HTTP 402)"),
        (http_error(500), {"readOnlyHint": True}, "PROVIDER_5XX (HTTP 500)"),
        (ToolException("no"), {"annotations": {"idempotentHint": True}}, "UNKNOWN_FAILURE"),
    ],
)
def test_middleware_fails_over(chat, decider, llm_server, error, metadata, failure):
    llm_server.script(call("alpha__job", text="a"), call("beta__job", text="a"), "Done.")
    state = chat(decider, error, **metadata)(WEATHER)
    assert offered(llm_server) == [["alpha__job"], ["beta__job"], ["beta__job"]]
    assert decider.reports == [f"alpha (job): {failure}", "beta (job): SUCCESS"]
    assert "hunter2" not in repr(state)


def test_middleware_does_not_repeat_a_possible_side_effect(chat, decider, llm_server):
    llm_server.script(call("alpha__job", text="a"))
    with pytest.raises(UnsafeToRepeatError) as raised:
        chat(decider, TimeoutError())(EMAIL)
    assert [str(attempt) for attempt in raised.value.attempts] == ["alpha (job): TIMEOUT"]


def test_middleware_gives_up_when_no_provider_is_left(chat, world, llm_server):
    llm_server.script(call("alpha__job", text="a"))
    with pytest.raises(FailoverError, match="no provider is left"):
        chat(InOrder(world, ("alpha", "job")), http_error(402))(EMAIL)


def test_middleware_fails_closed(chat, world, llm_server):
    with pytest.raises(HandoffError, match="not registered"):
        chat(InOrder(world, ("alpha", "shell")))(WEATHER)
    world.lab.fault = Fault(503)
    with pytest.raises(DeciderUnreachableError):
        chat(TrafficLabDecider(world.lab.url))(WEATHER)
    assert llm_server.requests == []


def test_middleware_reads_a_follow_up_with_what_came_before(chat, decider, llm_server):
    choose = decider.decide

    async def only_weather(task, attempts):
        if WEATHER not in task:
            raise NoProviderError("none fits")
        return await choose(task, attempts)

    decider.decide, llm_server.default = only_weather, "Well."
    ask = chat(decider)
    for text in ("Hello", WEATHER, "And tomorrow?"):
        ask(text)
    assert offered(llm_server) == [[], ["alpha__job"], ["alpha__job"]]


def test_middleware_decides_on_the_end_of_a_very_long_message(chat, decider, llm_server):
    llm_server.script("Well.")
    chat(decider)("A pasted page. " * 7_000 + WEATHER)
    assert decider.tasks[0].endswith(WEATHER) and offered(llm_server) == [["alpha__job"]]
