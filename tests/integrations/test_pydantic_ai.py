import asyncio
import dataclasses

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, DeferredToolRequests, RunContext, Tool, ToolReturn
from pydantic_ai.capabilities import ToolSearch
from pydantic_ai.messages import ModelRequest
from pydantic_ai.settings import ToolOrOutput

from agent_tool_router.integrations.pydantic_ai import ToolRouterCapability, search_strategy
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
    WEATHER,
    Watched,
    assert_recovered,
    assert_routed,
    function,
    functions,
    selected,
)
from tests.support.llm_server import call

CHAT = "openai-chat:scripted"


def agent_of(tools, name=CHAT, **options):
    return Agent(name, tools=tools, capabilities=[ToolRouterCapability(SELECTOR)], **options)


def run(agent, prompt=WEATHER, **options):
    return asyncio.run(agent.run(prompt, **options))


def run_async(agent):
    return run(agent).output


def run_sync(agent):
    return agent.run_sync(WEATHER).output


def run_stream(agent):
    async def streamed():
        async with agent.run_stream(WEATHER) as result:
            return "".join([text async for text in result.stream_text(delta=True)])

    return asyncio.run(streamed())


@pytest.mark.parametrize("name", [CHAT, "openai-responses:scripted", "anthropic:scripted"])
@pytest.mark.parametrize("runner", [run_async, run_sync, run_stream])
def test_a_run_recovers_from_a_miss(model, ran, runner, name):
    model.script(*MISS_AND_RECOVERY)
    assert runner(agent_of(functions(ran), name)) == ANSWER
    assert model.requests[0].tool_names == selected([WEATHER])
    assert_recovered(list(map(with_added_tools, model.requests)), ran, whole_history=False)


def with_added_tools(request):
    """For Responses, Pydantic AI sends the tools that come later in a run as an input item."""
    added = [tool for item in request.messages for tool in item.get("tools", ())]
    return dataclasses.replace(request, body=request.body | {"tools": request.tools + added})


def test_a_tool_that_lost_its_place_can_be_found_again(model, ran):
    class Fickle(Selector):
        def select(self, messages, tools, *args, **options):
            return tools if len(messages) == 1 else super().select(messages, tools, **options)

    model.script(*MISS_AND_RECOVERY)
    capability = ToolRouterCapability(Fickle(max_tools=MAX_TOOLS))
    run(Agent(CHAT, tools=functions(ran), capabilities=[capability]))
    assert ["git_commit" in sent.tool_names for sent in model.requests] == [True, False, True, True]
    assert ran == ["get_weather", "git_commit"]


def test_a_follow_up_keeps_its_tool_and_text_beside_a_picture_is_read(model, ran):
    agent = agent_of(functions(ran))
    picture = BinaryContent(b"GIF89a", media_type="image/gif")
    model.script("For how many?", ANSWER)
    first = run(agent, [picture, "book a table at this restaurant tonight"])
    run(agent, "four", message_history=first.all_messages())
    assert_routed(model.requests[0], "book_table")
    assert_routed(model.requests[1], "book_table")


@pytest.mark.parametrize("approval", [False, True], ids=["at-once", "resumed"])
def test_a_tools_content_is_not_taken_for_a_request(model, ran, approval):
    def get_weather():
        """Current weather and forecast for a city"""
        return ToolReturn("a map", content=[COMMIT, BinaryContent(b"GIF", media_type="image/gif")])

    tools = [Tool(get_weather, requires_approval=approval), *functions(ran)[1:]]
    agent = agent_of(tools, output_type=[str, DeferredToolRequests])
    model.script(call("get_weather"), ANSWER)
    first = run(agent)
    if approval:
        approved = first.output.build_results(approve_all=True)
        run(agent, None, message_history=first.all_messages(), deferred_tool_results=approved)
    assert COMMIT in str(model.requests[1].messages)
    assert model.requests[1].tool_names == model.requests[0].tool_names


@pytest.mark.parametrize("in_history", [False, True])
def test_a_request_that_follows_a_result_is_read(model, ran, in_history):
    agent = agent_of(functions(ran), output_type=bool)
    model.default = call("final_result", response=True)
    history = run(agent).all_messages()
    if in_history:
        history.append(ModelRequest.user_text_prompt(COMMIT))
    history = run(agent, None if in_history else COMMIT, message_history=history).all_messages()
    run(agent, "again", message_history=history)
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True, True]


def test_a_request_that_is_enqueued_during_a_call_is_read(model, ran):
    def get_weather(ctx: RunContext):
        """Current weather and forecast for a city"""
        ctx.enqueue(COMMIT)

    model.script(call("get_weather"), ANSWER)
    run(agent_of([get_weather, *functions(ran)[1:]]))
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True]


def test_a_tool_that_was_left_out_still_runs(model, ran):
    model.script(call("git_commit"), ANSWER)
    run(agent_of(functions(ran)))
    assert ran == ["git_commit"]
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True]


def test_output_tools_and_chosen_tools_are_kept(model, ran):
    class Forecast(BaseModel):
        rain: bool

    model.script(call("final_result", rain=True))
    settings = {"tool_choice": ToolOrOutput(["git_commit"])}
    result = run(agent_of(functions(ran), output_type=Forecast), model_settings=settings)
    assert result.output == Forecast(rain=True)
    assert {"git_commit", "final_result"} <= set(model.requests[0].tool_names)


def test_the_search_does_not_tell_of_a_withheld_tool(model, ran):
    *others, commit = functions(ran)
    model.script(call(SEARCH, query=COMMIT), ANSWER)
    run(agent_of([*others, Tool(commit, prepare=lambda *_: None)]))
    assert "can now be called" in str(model.requests[1].messages)
    assert "git_commit" not in str(model.requests[1].body)


def test_deferred_tools_are_left_to_the_framework(model, ran):
    *others, commit = functions(ran)
    model.script(call("search_tools", queries=["git_commit"]), call("git_commit"), ANSWER)
    run(agent_of([*others, Tool(commit, defer_loading=True)]))
    assert_routed(model.requests[0], "search_tools")
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True, True]
    assert ran == ["git_commit"]


@pytest.mark.parametrize("count", [0, 3])
def test_a_small_catalog_is_sent_as_it_is(model, ran, count):
    model.script(ANSWER)
    run(agent_of(functions(ran)[:count]))
    assert model.requests[0].tool_names == NAMES[:count]


def test_the_users_own_tool_keeps_the_search_tools_name(model, ran):
    model.script(call(SEARCH), ANSWER)
    run(agent_of([*functions(ran), function(SEARCH, "Find hammers and saws", ran)]))
    assert ran == [SEARCH]


def test_the_strategy_gives_each_query_its_best_tool(model, ran):
    tools = [Tool(tool, defer_loading=True) for tool in functions(ran)]
    search = ToolSearch(strategy=search_strategy(), max_results=2)
    model.script(call("search_tools", queries=[WEATHER, COMMIT]), call("git_commit"), ANSWER)
    run(Agent(CHAT, tools=tools, capabilities=[search]))
    assert model.requests[0].tool_names == ["search_tools"]
    assert set(model.requests[1].tool_names) == {"search_tools", "get_weather", "git_commit"}
    assert ran == ["git_commit"]


@pytest.mark.parametrize("prompt", ["instructions", "system_prompt"])
def test_the_selector_reads_the_whole_step(model, ran, prompt):
    model.script(*TALKATIVE)
    capabilities = [ToolRouterCapability(selector := Watched())]
    agent = Agent(CHAT, tools=functions(ran), capabilities=capabilities, **{prompt: SYSTEM})
    run(agent, "yes", message_history=run(agent).all_messages())
    selector.assert_read_the_whole_step()


def test_a_result_that_is_data_is_read_as_the_model_gets_it(model, ran):
    def tide() -> dict:
        return {"high": "09:40"}

    model.script(call("tide"), ANSWER)
    capabilities = [ToolRouterCapability(selector := Watched())]
    run(Agent(CHAT, tools=[tide, *functions(ran)], capabilities=capabilities))
    assert selector.turns[0].state_after(1).results == ('{"high":"09:40"}',)
