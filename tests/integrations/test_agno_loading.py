"""Agno with models that refuse a changed tool list, or can load tools without one."""

import asyncio
import copy
import json

import pytest
from agno.agent import Agent
from agno.db.in_memory import InMemoryDb
from agno.models.anthropic import Claude
from agno.models.aws import Claude as BedrockClaude
from agno.models.azure.claude import Claude as FoundryClaude
from agno.models.azure.openai_responses import AzureOpenAIResponses
from agno.models.message import Message
from agno.models.openai import OpenAIChat, OpenAIResponses
from agno.models.openrouter import OpenRouter, OpenRouterResponses
from agno.models.vertexai.claude import Claude as VertexClaude
from agno.tools import tool
from anthropic import Anthropic

from agent_tool_router.integrations.agno import route_tools
from agent_tool_router.selector import with_search_tool
from agent_tool_router.selector.search_tool import result_text
from tests.support.agent_runs import ANSWER, COMMIT, SEARCH, WEATHER
from tests.support.deferred_runs import (
    BINDING_CLAUDE,
    DEFERRING_GPT,
    LARGE_CHAT_TOOLS,
    LARGE_TOOLS,
    MUSIC,
    assert_finished_on_one_list,
    large_functions,
    reaching,
    script,
)
from tests.support.llm_server import Reply, call


def agent_of(llm, tools, **options):
    history = {"db": InMemoryDb(), "add_history_to_context": True}
    return Agent(model=route_tools(llm), tools=tools, telemetry=False, **history, **options)


def run(agent, texts=(WEATHER, MUSIC)):
    return [agent.run(text).content for text in texts]


def stream(agent):
    runs = (agent.run(text, stream=True) for text in (WEATHER, MUSIC))
    return ["".join(event.content or "" for event in events) for events in runs]


def arun(agent):
    async def answers():
        return [(await agent.arun(text)).content for text in (WEATHER, MUSIC)]

    return asyncio.run(answers())


def astream(agent):
    async def answer(text):
        return "".join([event.content or "" async for event in agent.arun(text, stream=True)])

    async def answers():
        return [await answer(WEATHER), await answer(MUSIC)]

    return asyncio.run(answers())


def claude(**options):
    return Claude(id=BINDING_CLAUDE, **options)


def chained_gpt():
    return OpenAIResponses(id=DEFERRING_GPT)


def replayed_gpt():
    return OpenAIResponses(id=DEFERRING_GPT, store=False)


def additions(request):
    items = (*request.earlier, *request.messages)
    return [item["tools"] for item in items if item.get("type") == "additional_tools"]


@pytest.mark.parametrize("llm", [claude, chained_gpt, replayed_gpt])
@pytest.mark.parametrize("runner", [run, arun, stream, astream])
def test_a_run_finishes_on_one_list(model, ran, runner, llm):
    model.script(*script())
    assert runner(agent_of(llm(), large_functions(ran))) == [ANSWER, ANSWER]
    assert_finished_on_one_list(model, ran)
    last = model.requests[-1]
    assert ("previous_response_id" in last.body) == (llm is chained_gpt)
    assert ("signature" in json.dumps(last.messages)) == (llm is claude)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (VertexClaude, f"{BINDING_CLAUDE}@20260901"),
        (FoundryClaude, BINDING_CLAUDE),
        (BedrockClaude, f"arn:aws:bedrock:eu-west-1:1:inference-profile/eu.{BINDING_CLAUDE}"),
    ],
)
def test_claude_in_a_cloud_finishes_on_one_list(model, ran, monkeypatch, kind, name):
    # The scripted server has no cloud's paths, and the request is complete before the client.
    client = Anthropic()
    monkeypatch.setattr(kind, "get_client", lambda _: client)
    model.script(*script())
    run(agent_of(kind(id=name, cache_tools=True), large_functions(ran)))
    assert_finished_on_one_list(model, ran)


def test_the_cache_mark_stays_on_a_loaded_tool(model, ran):
    model.script(*script())
    run(agent_of(claude(cache_tools=True), large_functions(ran)))
    assert_finished_on_one_list(model, ran)
    assert all("cache_control" in request.tools[-1] for request in model.requests)


def test_claude_may_call_a_tool_that_it_did_not_load(model, ran):
    model.script(call("git_commit"), *reaching("git_commit", COMMIT), ANSWER)
    assert run(agent_of(claude(), large_functions(ran)), [WEATHER]) == [ANSWER]
    assert ran == ["git_commit", "git_commit"]
    assert not model.refused


def litellm_claude(model):
    from agno.models.litellm import LiteLLM

    return LiteLLM(id=f"anthropic/{BINDING_CLAUDE}", api_base=model.anthropic_url, api_key="test")


def openrouter_claude(model):
    return OpenRouter(id="anthropic/claude-opus-5.6", base_url=model.openai_url, api_key="test")


def gateways_claude(_):
    return Claude(id="anthropic/claude-opus-5.6")


@pytest.mark.parametrize("llm", [litellm_claude, openrouter_claude, gateways_claude])
@pytest.mark.parametrize("runner", [run, astream])
def test_claude_without_deferred_loading_gets_every_tool(model, ran, runner, llm):
    model.script(call("get_weather"), call("git_commit"), ANSWER, call("play_song"), ANSWER)
    assert runner(agent_of(llm(model), large_functions(ran))) == [ANSWER, ANSWER]
    assert not model.refused
    assert ran == ["get_weather", "git_commit", "play_song"]
    for request in model.requests:
        assert request.loaded_names == sorted(name for name, _ in LARGE_TOOLS)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (OpenAIResponses, "gpt-5.2"),
        (OpenAIResponses, f"openai/{DEFERRING_GPT}"),
        (OpenAIChat, DEFERRING_GPT),
        (AzureOpenAIResponses, DEFERRING_GPT),
        (OpenRouterResponses, DEFERRING_GPT),
        (Claude, "claude-opus-4-1"),
    ],
)
def test_other_models_get_what_was_found_in_the_list(model, ran, kind, name):
    address = {} if kind is Claude else {"base_url": model.openai_url}
    llm = kind(id=name, api_key="test", **address)
    model.script(*reaching("git_commit", COMMIT), ANSWER)
    run(agent_of(llm, large_functions(ran)), [WEATHER])
    assert ["git_commit" in r.loaded_names for r in model.requests] == [False, True, True]
    assert "depot" in json.dumps(model.requests[0].tools)


@pytest.mark.parametrize("llm", [claude, replayed_gpt])
def test_a_fallback_model_reads_the_search_as_text(model, ran, llm):
    fallback = route_tools(OpenAIChat(id="scripted"))
    agent = agent_of(llm(), large_functions(ran))
    model.script(*reaching("git_commit", COMMIT), ANSWER, ANSWER)
    run(agent, [WEATHER])
    agent.model = fallback
    run(agent, ["thanks"])
    assert not model.refused
    assert "can now be called" in json.dumps(model.requests[-1].messages)
    assert "git_commit" in model.requests[-1].loaded_names


def searched_before(*names):
    function = {"name": SEARCH, "arguments": "{}"}
    answer = {"tool_call_id": "other_1", "tool_name": SEARCH, "content": result_text(names)}
    return [
        Message(role="user", content=WEATHER),
        Message(role="assistant", tool_calls=[{"id": "other_1", "function": function}]),
        Message(role="tool", **answer),
    ]


@pytest.mark.parametrize("llm", [claude, replayed_gpt])
@pytest.mark.parametrize("found", [[], ["git_commit"]])
def test_another_models_search_loads_the_tools_that_are_left(model, ran, llm, found):
    messages = searched_before("long_gone", *found)
    model.script(ANSWER)
    route_tools(llm()).response(messages=messages, tools=list(map(tool, large_functions(ran))))
    [request] = model.requests
    assert [name for name in request.callable_names if name not in request.loaded_names] == found
    assert messages[2].content == result_text(["long_gone", *found])


@pytest.mark.parametrize("llm", [claude, replayed_gpt])
def test_a_search_that_agno_has_compressed_still_loads_its_tools(model, ran, llm):
    messages = searched_before("git_commit")
    messages[-1].compressed_content = "Some tools."
    model.script(ANSWER)
    route_tools(llm()).invoke(
        messages=messages,
        assistant_message=Message(role="assistant"),
        tools=with_search_tool(copy.deepcopy(LARGE_CHAT_TOOLS)),
        compress_tool_results=True,
    )
    assert "git_commit" in model.requests[0].callable_names


def test_a_lost_response_is_replayed_with_its_added_tools(model, ran):
    lost = Reply("Previous response with id 'resp_2' not found.", status=400)
    model.script(*reaching("git_commit", COMMIT), lost, ANSWER)
    assert run(agent_of(chained_gpt(), large_functions(ran)), [WEATHER]) == [ANSWER]
    assert not model.refused
    assert not model.requests[-1].earlier
    assert additions(model.requests[-1]) == additions(model.requests[1]) != []


def test_tools_are_added_once_and_after_all_the_results_of_their_step(model, ran):
    search = call(SEARCH, query=COMMIT)
    model.script([search, call("get_weather")], search, call("git_commit"), ANSWER)
    tools = [tool(requires_confirmation=False)(function) for function in large_functions(ran)]
    run(agent_of(replayed_gpt(), tools), [WEATHER])
    assert not model.refused
    second, last = model.requests[1].messages, model.requests[-1].messages
    assert second[-1]["type"] == "additional_tools"
    assert last[: len(second)] == second
    [added] = additions(model.requests[-1])
    assert "requires_confirmation" not in json.dumps(added)
