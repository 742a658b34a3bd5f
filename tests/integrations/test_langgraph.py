import asyncio
from typing import Annotated

import pytest
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import tools_condition
from pydantic import BaseModel

from agent_tool_router.integrations.langgraph import RoutedTools
from agent_tool_router.selector import Selector
from tests.support.agent_runs import (
    ANSWER,
    COMMIT,
    MAX_TOOLS,
    MISS_AND_RECOVERY,
    SEARCH,
    SELECTOR,
    SYSTEM,
    TALKATIVE,
    WEATHER,
    Watched,
    assert_recovered,
    assert_routed,
    function,
    functions,
)
from tests.support.llm_server import call


def graph_of(tools, saver=None, *, selector=SELECTOR, state=MessagesState, key="messages", **more):
    routed = RoutedTools(tools, selector)
    graph = StateGraph(state)
    graph.add_node("model", routed.model_node(llm(), system_prompt=SYSTEM, messages_key=key))
    graph.add_node("tools", routed.tool_node(messages_key=key))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", lambda now: tools_condition(now, key))
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=saver or InMemorySaver(), **more)


def llm():
    return ChatOpenAI(model="scripted")


def asking(text, thread="1"):
    return {"messages": [("user", text)]}, {"configurable": {"thread_id": thread}}


async def collected(stream):
    return [chunk async for chunk in stream]


@pytest.mark.parametrize(
    "run",
    [
        lambda graph: graph.invoke(*asking(WEATHER)),
        lambda graph: asyncio.run(graph.ainvoke(*asking(WEATHER))),
    ],
    ids=["sync", "async"],
)
def test_a_run_recovers_from_a_miss(model, ran, run):
    model.script(*MISS_AND_RECOVERY)
    state = run(graph_of(functions(ran)))
    assert list(state) == ["messages"]
    assert state["messages"][-1].text == ANSWER
    assert model.requests[0].messages[0] == {"role": "system", "content": SYSTEM}
    assert_recovered(model.requests, ran)


@pytest.mark.parametrize(
    "run",
    [
        lambda graph: list(graph.stream(*asking(WEATHER), stream_mode="messages")),
        lambda graph: asyncio.run(
            collected(graph.astream(*asking(WEATHER), stream_mode="messages"))
        ),
    ],
    ids=["sync", "async"],
)
def test_tokens_are_streamed(model, ran, run):
    model.script(*MISS_AND_RECOVERY)
    chunks = run(graph_of(functions(ran)))
    texts = [chunk.text for chunk, about in chunks if about["langgraph_node"] == "model"]
    assert list(filter(None, texts)) == ["All ", "done."]
    assert_recovered(model.requests, ran)


def test_a_run_goes_on_from_each_checkpoint_with_new_objects(model, ran):
    saver = InMemorySaver()
    model.script(*MISS_AND_RECOVERY)
    ask, thread = asking(WEATHER)
    for given in (ask, None, None, None):
        fresh = Selector(max_tools=MAX_TOOLS)
        graph = graph_of(functions(ran), saver, selector=fresh, interrupt_before=["tools"])
        state = graph.invoke(given, thread)
    assert state["messages"][-1].text == ANSWER
    assert_recovered(model.requests, ran)


def test_a_follow_up_keeps_its_tool_and_threads_stay_apart(model, ran):
    graph = graph_of(functions(ran))
    model.script("For how many?", call(SEARCH, query=COMMIT), ANSWER, ANSWER)
    graph.invoke(*asking("book a table at a restaurant tonight", "dinner"))
    graph.invoke(*asking(WEATHER, "weather"))
    graph.invoke(*asking("four", "dinner"))
    assert "git_commit" in model.requests[2].tool_names
    assert_routed(model.requests[3], "book_table")
    assert "git_commit" not in model.requests[3].tool_names


def test_a_state_class_with_a_key_of_its_own(model, ran):
    class State(BaseModel):
        chat: Annotated[list, add_messages]

    model.script(*MISS_AND_RECOVERY)
    ask, thread = asking(WEATHER)
    graph_of(functions(ran), state=State, key="chat").invoke({"chat": ask["messages"]}, thread)
    assert_recovered(model.requests, ran)


def test_bind_keeps_forced_tools_and_schemas_and_follows_a_prompt(model, ran):
    class AskHuman(BaseModel):
        """Hand over to a person."""

    routed = RoutedTools([*functions(ran), AskHuman], SELECTOR)
    prompt = ChatPromptTemplate([("system", SYSTEM), ("user", "{text}")])
    model.script(ANSWER)
    assert (prompt | routed.bind(llm(), tool_choice="git_commit")).invoke({"text": WEATHER}).text
    assert_routed(model.requests[0], "get_weather")
    assert {"git_commit", "AskHuman"} <= set(model.requests[0].tool_names)
    assert "AskHuman" not in routed.tool_node().tools_by_name


@pytest.mark.parametrize(
    "run",
    [
        lambda bound, **options: bound.invoke(WEATHER, **options),
        lambda bound, **options: asyncio.run(bound.ainvoke(WEATHER, **options)),
        lambda bound, **options: list(bound.stream(WEATHER, **options)),
        lambda bound, **options: asyncio.run(collected(bound.astream(WEATHER, **options))),
        lambda bound, **options: bound.batch([WEATHER], **options),
        lambda bound, **options: bound.bind(**options).invoke(WEATHER),
    ],
    ids=["invoke", "ainvoke", "stream", "astream", "batch", "bind"],
)
def test_options_that_come_after_bind_reach_the_model(model, ran, run):
    choice = {"type": "function", "function": {"name": "git_commit"}}
    options = {"stop": ["x"], "temperature": 0, "tool_choice": choice}
    model.script(ANSWER)
    run(RoutedTools(functions(ran), SELECTOR).bind(llm(), tool_choice="any"), **options)
    assert {name: model.requests[0].body[name] for name in options} == options
    assert_routed(model.requests[0], "git_commit")


def test_no_tools_sends_no_list(model):
    model.script(ANSWER)
    RoutedTools([]).bind(llm()).invoke(WEATHER)
    assert "tools" not in model.requests[0].body


def test_the_users_own_tool_keeps_the_search_tools_name(model, ran):
    model.script(call(SEARCH), ANSWER)
    own = function(SEARCH, "Find hammers and saws in the shop", ran)
    graph_of([*functions(ran), own]).invoke(*asking(WEATHER))
    assert ran == [SEARCH]


def test_the_selector_reads_the_whole_step(model, ran):
    model.script(*TALKATIVE)
    graph = graph_of(functions(ran), selector=(selector := Watched()))
    graph.invoke(*asking(WEATHER))
    graph.invoke(*asking("yes"))
    selector.assert_read_the_whole_step()
