"""The Agents SDK with models that refuse a changed tool list, or can load tools without one."""

import asyncio
import json
import uuid

import pytest
from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    ToolSearchTool,
    function_tool,
    tool_namespace,
)
from openai import AsyncAzureOpenAI, AsyncOpenAI

from agent_tool_router.integrations.openai_agents import route_tools
from tests.support.agent_runs import ANSWER, COMMIT, NAMES, SEARCH, SELECTOR, WEATHER
from tests.support.deferred_runs import (
    BINDING_CLAUDE,
    DEFERRING_GPT,
    LARGE_TOOLS,
    MUSIC,
    assert_finished_on_one_list,
    large_functions,
    reaching,
    script,
)
from tests.support.llm_server import call

GIT = NAMES.index("git_commit")


def agent_of(ran, name="helper", model=DEFERRING_GPT, **options):
    tools = [function_tool(tool) for tool in large_functions(ran)]
    return Agent(name=name, model=model, tools=tools, **options)


def routed(agent, **options):
    """With a client of its own, since shared connections belong to one event loop."""
    provider = OpenAIProvider(openai_client=AsyncOpenAI())
    return route_tools(agent, run_config=RunConfig(model_provider=provider, **options))


async def run(agent, text=WEATHER, **options):
    return await Runner.run(agent, text, run_config=routed(agent), **options)


async def run_streamed(agent, text=WEATHER, **options):
    result = Runner.run_streamed(agent, text, run_config=routed(agent), **options)
    async for _ in result.stream_events():
        pass
    return result


def talk(runner, agent, memory):
    """Send the two messages of the shared run, with this way of keeping the history."""
    options = {
        "session": {"session": SQLiteSession("talk")},
        "conversation": {"conversation_id": f"conv_{uuid.uuid4().hex}"},
        "chain": {"auto_previous_response_id": True},
    }[memory]

    async def answers():
        first = await runner(agent, WEATHER, **options)
        earlier = first.last_response_id if memory == "chain" else None
        second = await runner(agent, MUSIC, previous_response_id=earlier, **options)
        return [first.final_output, second.final_output]

    assert asyncio.run(answers()) == [ANSWER, ANSWER]


def additions(request):
    items = (*request.earlier, *request.messages)
    return [item["tools"] for item in items if item.get("type") == "additional_tools"]


@pytest.mark.parametrize("memory", ["session", "conversation", "chain"])
@pytest.mark.parametrize("runner", [run, run_streamed])
def test_a_run_finishes_on_one_list(model, ran, runner, memory):
    model.script(*script())
    talk(runner, agent_of(ran), memory)
    assert_finished_on_one_list(model, ran)
    assert len(additions(model.requests[-1])) == 2
    histories = [[*request.earlier, *request.messages] for request in model.requests]
    assert all(histories[-1][: len(history)] == history for history in histories)


def test_a_sync_run_loads_a_tool_and_leaves_a_plain_history(model, ran):
    agent = agent_of(ran)
    model.script(*reaching("git_commit", COMMIT), ANSWER)
    history = Runner.run_sync(agent, WEATHER, run_config=routed(agent)).to_input_list()
    assert ran == ["git_commit"]
    assert not model.refused
    assert "namespace" not in json.dumps(history)
    assert "additional_tools" not in json.dumps(history)


def litellm_claude(model):
    from agents.extensions.models.litellm_model import LitellmModel

    return LitellmModel(f"anthropic/{BINDING_CLAUDE}", model.anthropic_url, "test")


def chat_claude(_):
    return OpenAIChatCompletionsModel("anthropic/claude-opus-5.6", AsyncOpenAI())


@pytest.mark.parametrize("llm", [litellm_claude, chat_claude])
@pytest.mark.parametrize("runner", [run, run_streamed])
def test_a_claude_that_binds_its_thinking_gets_every_tool(model, ran, runner, llm):
    # The SDK sends thinking back only if an effort is set.
    settings = ModelSettings(reasoning={"effort": "high"})
    model.script(call("get_weather"), call("git_commit"), ANSWER, call("play_song"), ANSWER)
    talk(runner, agent_of(ran, model=llm(model), model_settings=settings), "session")
    assert not model.refused
    assert ran == ["get_weather", "git_commit", "play_song"]
    assert all(r.loaded_names == [name for name, _ in LARGE_TOOLS] for r in model.requests)
    assert llm is chat_claude or "signature" in json.dumps(model.requests[-1].messages)


def assert_the_list_grew(model):
    assert not model.refused
    assert ["git_commit" in r.loaded_names for r in model.requests[-3:]] == [False, True, True]
    assert not additions(model.requests[-1])


def azure(model):
    client = AsyncAzureOpenAI(base_url=model.openai_url, api_key="test", api_version="preview")
    return OpenAIResponsesModel(DEFERRING_GPT, client)


@pytest.mark.parametrize(
    "llm",
    [
        lambda _: "gpt-5.2",
        lambda _: OpenAIChatCompletionsModel(DEFERRING_GPT, AsyncOpenAI()),
        lambda _: OpenAIResponsesModel(f"openai/{DEFERRING_GPT}", AsyncOpenAI()),
        azure,
    ],
    ids=["older", "chat", "gateway", "azure"],
)
def test_other_models_get_what_was_found_in_the_list(model, ran, llm):
    model.script(*reaching("git_commit", COMMIT), ANSWER)
    asyncio.run(run(agent_of(ran, model=llm(model))))
    assert_the_list_grew(model)


def test_a_namespace_is_not_split_and_the_search_tells_of_it(model, ran):
    agent = agent_of(ran)
    pair = agent.tools[GIT : GIT + 2]
    agent.tools[GIT : GIT + 2] = tool_namespace(name="attic", description="Things", tools=pair)
    model.script(*reaching("git_commit", COMMIT), ANSWER)
    asyncio.run(run(agent))
    assert_the_list_grew(model)
    assert "attic" in json.dumps(model.requests[0].tools)


def test_the_search_tells_of_the_tools_that_are_enabled(model, ran):
    agent = agent_of(ran)
    model.default = ANSWER
    asyncio.run(run(agent))
    for tool in agent.tools:
        tool.is_enabled = not tool.name.startswith("depot")
    asyncio.run(Runner.run(agent, WEATHER, run_config=route_tools(agent, SELECTOR)))
    assert all(SEARCH in request.tool_names for request in model.requests)
    assert ["depot" in json.dumps(request.tools) for request in model.requests] == [True, False]


@pytest.mark.parametrize("cause", ["handoff", "is_enabled"])
def test_the_server_is_not_left_holding_a_tool_that_may_go(model, ran, cause):
    agent = agent_of(ran)
    if cause == "handoff":
        agent.handoffs.append(Agent(name="desk", model=DEFERRING_GPT))
    else:
        agent.tools[GIT].is_enabled = lambda *_: True
    model.script(*reaching("git_commit", COMMIT), ANSWER)
    asyncio.run(run(agent, auto_previous_response_id=True))
    assert_the_list_grew(model)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("has_it", [False, True])
def test_after_a_handoff_only_the_new_agents_tools_are_added(model, ran, has_it, nested):
    expert = agent_of(ran, "expert")
    expert.tools[GIT].is_enabled = has_it
    desk = agent_of(ran, "desk", handoffs=[expert])
    model.script(*reaching("git_commit", COMMIT), call("transfer_to_expert"), ANSWER)
    Runner.run_sync(desk, WEATHER, run_config=routed(desk, nest_handoff_history=nested))
    assert not model.refused
    assert ran == ["git_commit"]
    assert ("git_commit" in model.requests[-1].callable_names) == has_it


@pytest.mark.parametrize("runner", [run, run_streamed])
def test_an_added_tool_waits_for_its_approval(model, ran, runner):
    agent = agent_of(ran)
    agent.tools[GIT].needs_approval = True
    model.script(*reaching("git_commit", COMMIT), ANSWER)

    async def approved():
        paused = await runner(agent)
        assert not ran
        state = await RunState.from_string(agent, paused.to_state().to_string())
        state.approve(*state.get_interruptions())
        return await runner(agent, state)

    assert asyncio.run(approved()).final_output == ANSWER
    assert ran == ["git_commit"]
    assert not model.refused


def test_the_sdks_own_deferred_tools_keep_their_namespace(model, ran):
    agent = agent_of(ran)
    agent.tools[NAMES.index("play_song")].defer_loading = True
    agent.tools.append(ToolSearchTool())
    model.script(call("play_song"), *reaching("git_commit", COMMIT), ANSWER)
    asyncio.run(run(agent))
    assert ran == ["play_song", "git_commit"]
    assert not model.refused


def test_a_tool_is_added_again_only_after_a_compaction(model, ran):
    agent, search = agent_of(ran), call(SEARCH, query=COMMIT)
    model.script(search, search, ANSWER, search, ANSWER)
    history = asyncio.run(run(agent)).to_input_list()
    assert len(additions(model.requests[-1])) == 1
    compacted = [*history, {"type": "compaction", "encrypted_content": "..."}]
    asyncio.run(run(agent, [*compacted, {"role": "user", "content": COMMIT}]))
    assert model.requests[-1].messages[-1]["type"] == "additional_tools"
