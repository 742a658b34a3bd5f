import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    TodoListMiddleware,
    wrap_model_call,
)
from langchain.agents.middleware.tool_search import ToolSearchMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from agent_tool_router import InputError, Router
from agent_tool_router.integrations.langchain import ToolRouterMiddleware, ToolRouterRetriever
from agent_tool_router.selector import Selector
from tests.support.agent_runs import (
    ANSWER,
    COMMIT,
    MAX_TOOLS,
    MISS_AND_RECOVERY,
    NAMES,
    SEARCH,
    SELECTOR,
    SYSTEM,
    TALKATIVE,
    TOOLS,
    WEATHER,
    Watched,
    assert_recovered,
    assert_routed,
    function,
    functions,
)
from tests.support.llm_server import call

ASK = {"messages": [{"role": "user", "content": WEATHER}]}
THREAD = {"configurable": {"thread_id": "1"}}


def agent_of(tools, *before, responses=False, selector=SELECTOR, **options):
    llm = ChatOpenAI(model="scripted", use_responses_api=responses)
    return create_agent(llm, tools, middleware=[*before, ToolRouterMiddleware(selector)], **options)


def invoke(agent):
    return agent.invoke(ASK)["messages"][-1].text


def ainvoke(agent):
    return asyncio.run(agent.ainvoke(ASK))["messages"][-1].text


def text_of(chunks):
    return "".join(chunk.text for chunk, _ in chunks if chunk.type == "AIMessageChunk")


def stream(agent):
    return text_of(agent.stream(ASK, stream_mode="messages"))


def astream(agent):
    async def chunks():
        return [chunk async for chunk in agent.astream(ASK, stream_mode="messages")]

    return text_of(asyncio.run(chunks()))


@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
@pytest.mark.parametrize("run", [invoke, ainvoke, stream, astream])
def test_a_run_recovers_from_a_miss(model, ran, run, responses):
    model.script(*MISS_AND_RECOVERY)
    assert run(agent_of(functions(ran), responses=responses)) == ANSWER
    assert_recovered(model.requests, ran)


def test_provider_dicts_and_marked_tools_pass_beside_tool_objects(model, ran):
    cached = tool(function("cached", "Water the plants", ran), extras={"cache_control": {"a": 1}})
    model.script(ANSWER)
    invoke(agent_of([*functions(ran), cached, {"type": "web_search"}], responses=True))
    assert_routed(model.requests[0], "get_weather")
    assert {"web_search", "cached"} <= set(model.requests[0].tool_names)


def test_a_forced_tool_is_kept(model, ran):
    @wrap_model_call
    def force(request, handler):
        return handler(request.override(tool_choice="git_commit"))

    model.script(ANSWER)
    invoke(agent_of(functions(ran), force))
    assert_routed(model.requests[0], "git_commit")


def test_the_search_does_not_tell_of_a_tool_that_other_middleware_withholds(model, ran):
    @wrap_model_call
    def withhold(request, handler):
        return handler(request.override(tools=[t for t in request.tools if t.name != "git_commit"]))

    model.script(call(SEARCH, query=COMMIT), ANSWER)
    invoke(agent_of(functions(ran), withhold))
    assert "can now be called" in model.requests[1].messages[-1]["content"]
    assert "git_commit" not in str(model.requests[1].body)


def test_a_search_is_answered_after_a_pause_in_another_agent_object(model, ran):
    saver = InMemorySaver()

    def agent():
        approval = HumanInTheLoopMiddleware({"get_weather": True})
        return agent_of(functions(ran), approval, checkpointer=saver)

    model.script([call("get_weather"), call(SEARCH, query=COMMIT)], ANSWER)
    assert agent().invoke(ASK, THREAD)["__interrupt__"]
    agent().invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert "git_commit" in model.requests[1].tool_names


@pytest.mark.parametrize("run", [invoke, ainvoke])
def test_a_found_tool_stays_when_the_searchs_result_is_cleared(model, ran, run):
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])
    model.script(call(SEARCH, query=COMMIT), call("get_weather"), ANSWER)
    run(agent_of(functions(ran), editing))
    assert model.requests[2].messages[2]["content"] == "[cleared]"
    assert_routed(model.requests[0], "get_weather")
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True, True]


def test_the_tools_of_langchains_own_middleware_are_kept(model, ran):
    model.script(ANSWER)
    invoke(agent_of(functions(ran), TodoListMiddleware()))
    assert_routed(model.requests[0], "write_todos")


def test_a_tool_that_was_left_out_still_runs(model, ran):
    model.script(call("git_commit"), ANSWER)
    invoke(agent_of(functions(ran)))
    assert ran == ["git_commit"]
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True]


@pytest.mark.parametrize("arguments", [{}, {"query": 7}, {"q": "git"}])
def test_a_search_without_a_query_is_told_so(model, ran, arguments):
    model.script(call(SEARCH, **arguments), ANSWER)
    assert invoke(agent_of(functions(ran))) == ANSWER
    assert "Pass a query" in model.requests[1].messages[-1]["content"]


def test_structured_output_is_still_offered(model, ran):
    class Forecast(BaseModel):
        rain: bool

    model.script(call("Forecast", rain=True))
    result = agent_of(functions(ran), response_format=ToolStrategy(Forecast)).invoke(ASK)
    assert result["structured_response"] == Forecast(rain=True)
    assert_routed(model.requests[0], "Forecast")


@pytest.mark.parametrize("count", [0, 3])
def test_a_small_catalog_is_sent_as_it_is(model, ran, count):
    model.script(ANSWER)
    invoke(agent_of(functions(ran)[:count]))
    assert model.requests[0].tool_names == NAMES[:count]


def test_the_users_own_tool_keeps_the_search_tools_name(model, ran):
    own = function(SEARCH, "Find hammers and saws in the shop", ran)
    model.script(call(SEARCH), ANSWER)
    invoke(agent_of([*functions(ran), own]))
    assert ran == [SEARCH]


def test_all_tools_go_through_when_routing_breaks(model, ran, monkeypatch, caplog):
    monkeypatch.setattr(Router, "rank", None)
    model.script(ANSWER)
    assert invoke(agent_of(functions(ran), selector=Selector(max_tools=MAX_TOOLS))) == ANSWER
    assert set(NAMES) <= set(model.requests[0].tool_names)
    assert "all tools are offered" in caplog.text


def test_a_router_in_place_of_a_selector_is_refused():
    with pytest.raises(InputError, match=r"Selector\(router\)"):
        ToolRouterMiddleware(Router.from_tools(TOOLS))


@pytest.mark.filterwarnings("ignore:.*is in beta")
@pytest.mark.parametrize("run", [invoke, ainvoke])
def test_the_retriever_serves_langchains_own_search(model, ran, run):
    search = ToolSearchMiddleware(retriever=ToolRouterRetriever(k=2), searchable_tools=NAMES)
    agent = create_agent(ChatOpenAI(model="scripted"), functions(ran), middleware=[search])
    model.script(call("tool_search", query=WEATHER), call("get_weather"), ANSWER)
    assert run(agent) == ANSWER
    assert model.requests[0].tool_names == ["tool_search"]
    assert model.requests[1].tool_names[:2] == ["tool_search", "get_weather"]
    assert len(model.requests[1].tools) == 3
    assert ran == ["get_weather"]


def test_the_selector_reads_the_whole_step(model, ran):
    model.script(*TALKATIVE)
    agent = agent_of(functions(ran), selector=(selector := Watched()), system_prompt=SYSTEM)
    agent.invoke({"messages": [*agent.invoke(ASK)["messages"], ("user", "yes")]})
    selector.assert_read_the_whole_step()
