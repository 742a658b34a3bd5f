"""Models that load tools by search."""

import asyncio
import itertools

import pytest
from pydantic_ai import Agent, DeferredToolRequests, Tool
from pydantic_ai.capabilities import ModelFallback
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from agent_tool_router.integrations.pydantic_ai import ToolRouterCapability
from tests.support.agent_runs import ANSWER, COMMIT, NO_PARAMETERS, SEARCH, WEATHER, function
from tests.support.deferred_runs import (
    BINDING_CLAUDE,
    DEFERRING_GPT,
    LARGE_TOOLS,
    MUSIC,
    assert_finished_on_one_list,
    reaching,
    script,
)
from tests.support.llm_server import Reply, call

CLAUDE, GPT = f"anthropic:{BINDING_CLAUDE}", f"openai-responses:{DEFERRING_GPT}"
CHAT, CHAT_CLAUDE = "openai-chat:scripted", f"openai-chat:{BINDING_CLAUDE}"
DOWN = Reply(status=404)  # The SDKs would retry a server's error.


@pytest.fixture
def tools(ran):
    """With ready schemas, which are much quicker to make."""
    return {
        name: Tool.from_schema(function(name, text, ran), name, text, dict(NO_PARAMETERS))
        for name, text in LARGE_TOOLS
    }


def agent_of(llm, tools, *others, **options):
    capabilities = [ToolRouterCapability(), *others]
    return Agent(llm, tools=list(tools.values()), capabilities=capabilities, **options)


def run_sync(agent, text, history):
    return agent.run_sync(text, message_history=history).all_messages_json()


def run_async(agent, text, history):
    return asyncio.run(agent.run(text, message_history=history)).all_messages_json()


def run_stream(agent, text, history):
    async def streamed():
        async with agent.run_stream(text, message_history=history) as result:
            assert await result.get_output() == ANSWER
        return result.all_messages_json()

    return asyncio.run(streamed())


def converse(agent, run=run_async, texts=(WEATHER, MUSIC)):
    history = []
    for text in texts:
        history = ModelMessagesTypeAdapter.validate_json(run(agent, text, history))


@pytest.mark.parametrize("llm", [CLAUDE, GPT])
@pytest.mark.parametrize("run", [run_sync, run_async, run_stream])
def test_a_run_finishes_on_one_list(model, ran, tools, llm, run):
    model.script(*script())
    converse(agent_of(llm, tools), run)
    assert_finished_on_one_list(model, ran)
    assert not any("drop_block" in str(request.body) for request in model.requests)
    for earlier, later in itertools.pairwise(model.requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages


@pytest.mark.parametrize(
    "llm",
    [
        lambda: "anthropic:claude-sonnet-4-6",
        lambda: WrapperModel(CLAUDE),
        lambda: FallbackModel(CLAUDE, CHAT),
    ],
    ids=["older", "wrapped", "fallback"],
)
def test_other_forms_of_a_model_load_tools_too(model, ran, tools, llm):
    model.script(*script())
    converse(agent_of(llm(), tools))
    assert_finished_on_one_list(model, ran)


def test_prompt_caching_marks_a_loaded_tool(model, ran, tools):
    model.script(*script())
    converse(agent_of(CLAUDE, tools, model_settings={"anthropic_cache_tool_definitions": True}))
    assert_finished_on_one_list(model, ran)
    assert any("cache_control" in tool for tool in model.requests[0].tools)


@pytest.mark.parametrize("llm", [CLAUDE, GPT])
def test_a_loaded_tool_that_a_search_names_stays_in_the_list(model, ran, tools, llm):
    first = (call("get_weather"), *reaching("git_commit", "get_weather, git_commit"), ANSWER)
    model.script(*first, *reaching("play_song", MUSIC), ANSWER)
    converse(agent_of(llm, tools))
    assert_finished_on_one_list(model, ran)


@pytest.mark.parametrize("llm", [CLAUDE, GPT])
def test_a_search_beside_a_call_that_waits_for_approval(model, ran, tools, llm):
    tools["get_weather"].requires_approval = True
    agent = agent_of(llm, tools, output_type=[str, DeferredToolRequests])
    weather, search, *rest = script()
    model.script([weather, search], *rest)
    paused = agent.run_sync(WEATHER)
    approved = paused.output.build_results(approve_all=True)
    resumed = agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=approved)
    agent.run_sync(MUSIC, message_history=resumed.all_messages())
    assert_finished_on_one_list(model, ran)


def test_instructions_that_are_appended_leave_the_list_alone(model, ran, tools):
    agent = agent_of(CLAUDE, tools)

    @agent.instructions(name="job", on_change="append")
    def job():
        return "Weigh each pallet and crate in the warehouse." if ran else "Book a restaurant."

    model.script(*script())
    converse(agent)
    assert_finished_on_one_list(model, ran)


@pytest.mark.parametrize("llm", [CLAUDE, GPT])
def test_a_tool_that_was_never_loaded_still_runs(model, ran, tools, llm):
    model.script(call("git_commit"), *reaching("git_commit", COMMIT), ANSWER, ANSWER)
    converse(agent_of(llm, tools))
    assert not model.refused
    assert ran == ["git_commit"] * 2


@pytest.mark.parametrize("route", ["chat", "openrouter", "fallback"])
def test_a_binding_claude_with_no_deferral_gets_the_whole_catalog(model, ran, tools, route):
    if route == "openrouter":
        provider = AnthropicProvider(base_url=f"{model.anthropic_url}/openrouter")
        agent = agent_of(AnthropicModel(BINDING_CLAUDE, provider=provider), tools)
    elif route == "fallback":
        agent = agent_of(GPT, tools, ModelFallback(CHAT_CLAUDE))
    else:
        agent = agent_of(CHAT_CLAUDE, tools)
    model.script(call("get_weather"), call("git_commit"), ANSWER, call("play_song"), ANSWER)
    converse(agent)
    assert not model.refused
    assert ran == ["get_weather", "git_commit", "play_song"]
    assert {tuple(request.loaded_names) for request in model.requests} == {tuple(tools)}


@pytest.mark.parametrize(("first", "second"), [(CLAUDE, GPT), (CLAUDE, CHAT), (CHAT, CLAUDE)])
def test_a_fallback_gets_the_found_tools_in_its_own_form(model, ran, tools, first, second):
    search, commit = reaching("git_commit", COMMIT)
    model.script(DOWN, search, commit, DOWN, ANSWER)
    converse(agent_of(first, tools, ModelFallback(second)), texts=[WEATHER])
    assert not model.refused
    assert ran == ["git_commit"]
    assert model.requests[0].api != model.requests[1].api == model.requests[-1].api
    assert "git_commit" in model.requests[-1].callable_names
    assert all(len(request.loaded_names) < len(tools) / 2 for request in model.requests)


def test_an_older_gpt_is_offered_tools_for_a_new_topic(model, tools):
    model.script(ANSWER, ANSWER)
    converse(agent_of("openai-responses:gpt-5.2", tools))
    assert ["play_song" in request.callable_names for request in model.requests] == [False, True]
    search = next(tool for tool in model.requests[0].tools if tool["name"] == SEARCH)
    assert "depot" in search["description"]
