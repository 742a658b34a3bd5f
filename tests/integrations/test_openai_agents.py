import asyncio
import dataclasses

import pytest
from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    RunConfig,
    Runner,
    SQLiteSession,
    ToolsToFinalOutputResult,
    WebSearchTool,
    function_tool,
    handoff,
    tool_namespace,
)
from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.sandbox import SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Shell
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient
from openai import AsyncOpenAI

from agent_tool_router import InputError
from agent_tool_router.integrations.openai_agents import route_tools
from tests.support.agent_runs import (
    ANSWER,
    COMMIT,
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
)
from tests.support.llm_server import LLMServer, call


def agent_of(ran, name="helper", **options):
    tools = [function_tool(tool) for tool in functions(ran)]
    return Agent(name=name, tools=tools, **{"model": "scripted"} | options)


def own_client():
    """The SDK's shared connections belong to the first event loop that used them."""
    return RunConfig(model_provider=OpenAIProvider(openai_client=AsyncOpenAI()))


def routed(agent, config=None):
    return route_tools(agent, SELECTOR, run_config=config or own_client())


def chat_model():
    return OpenAIChatCompletionsModel("scripted", AsyncOpenAI())


def run(agent, text=WEATHER, config=None, **options):
    return asyncio.run(Runner.run(agent, text, run_config=routed(agent, config), **options))


def run_sync(agent):
    return Runner.run_sync(agent, WEATHER, run_config=routed(agent))


def run_streamed(agent, **options):
    async def streamed():
        result = Runner.run_streamed(agent, WEATHER, run_config=routed(agent), **options)
        events = [e.data async for e in result.stream_events() if e.type == "raw_response_event"]
        assert [e.delta for e in events if e.type.endswith("text.delta")] == ["All ", "done."]
        return result

    return asyncio.run(streamed())


@pytest.mark.parametrize("kind", [lambda: "scripted", chat_model], ids=["name", "chat-object"])
@pytest.mark.parametrize("runner", [run, run_sync, run_streamed])
def test_a_run_recovers_from_a_miss(model, ran, runner, kind):
    model.script(*MISS_AND_RECOVERY)
    assert runner(agent_of(ran, model=kind())).final_output == ANSWER
    assert_recovered(model.requests, ran)


@pytest.mark.parametrize("runner", [run, run_streamed])
@pytest.mark.parametrize("held", [{"auto_previous_response_id": True}, {"conversation_id": "c"}])
def test_a_history_that_the_server_holds(model, ran, runner, held):
    if "conversation_id" in held:
        held = {"conversation_id": f"conv_{runner.__name__}"}
    model.script(*MISS_AND_RECOVERY)
    runner(agent_of(ran), **held)
    assert len(model.requests[-1].messages) == 1
    assert_recovered(model.requests, ran, whole_history=False)


@pytest.mark.parametrize("held_by_server", [False, True])
def test_a_follow_up_keeps_its_tool(model, ran, held_by_server):
    agent, session = agent_of(ran), None if held_by_server else SQLiteSession("dinner")
    model.script("For how many?", ANSWER)
    first = run(agent, "book a table at a restaurant tonight", session=session)
    earlier = first.last_response_id if held_by_server else None
    run(agent, "four", session=session, previous_response_id=earlier)
    assert_routed(model.requests[1], "book_table")


def test_streams_without_an_id_of_their_own_do_not_mix(model, ran):
    model.script(call("git_commit"), ANSWER, ANSWER)
    run_streamed(agent_of(ran, model=chat_model()))
    run(agent_of(ran), previous_response_id=FAKE_RESPONSES_ID)
    assert "git_commit" not in model.requests[-1].tool_names


def test_a_tool_that_was_left_out_still_runs(model, ran):
    model.script(call("git_commit"), ANSWER)
    assert run(agent_of(ran)).final_output == ANSWER
    assert ran == ["git_commit"]
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True]


def test_a_name_goes_to_the_runs_own_provider(model, ran):
    with LLMServer() as own:
        own.script(ANSWER)
        provider = OpenAIProvider(openai_client=AsyncOpenAI(base_url=own.openai_url))
        run(agent_of(ran), config=RunConfig(model_provider=provider))
        assert_routed(own.requests[0], "get_weather")
    assert not model.requests


def test_the_runs_own_model_is_routed(model, ran):
    model.script(ANSWER)
    run(agent_of(ran), config=RunConfig(model=chat_model()))
    assert model.requests[0].path.endswith("/chat/completions")
    assert_routed(model.requests[0], "get_weather")


@pytest.mark.parametrize("name", [None, "gpt-5", "openai/gpt-5"])
def test_nothing_but_the_tools_changes_in_a_request(model, ran, name):
    model.default = ANSWER
    for config in (lambda _: RunConfig(), lambda agent: route_tools(agent, SELECTOR)):
        agent = agent_of(ran, model=name)
        Runner.run_sync(agent, WEATHER, run_config=config(agent))
    plain, narrowed = (request.body for request in model.requests)
    assert len(narrowed.pop("tools")) < len(plain.pop("tools"))
    assert narrowed == plain
    assert "reasoning" in plain


def test_hosted_and_forced_tools_are_kept(model, ran):
    agent = agent_of(ran, model_settings=ModelSettings(tool_choice="git_commit"))
    agent.tools.append(WebSearchTool())
    model.script(ANSWER)
    run(agent)
    assert_routed(model.requests[0], "git_commit")
    assert "web_search" in model.requests[0].tool_names


def test_a_forced_tool_in_a_namespace_is_kept(model, ran):
    agent = agent_of(ran, model_settings=ModelSettings(tool_choice="repo.git_commit"))
    agent.tools[-1:] = tool_namespace(name="repo", description="Git", tools=agent.tools[-1:])
    model.script(ANSWER)
    run(agent)
    assert_routed(model.requests[0], "repo")
    assert [tool["name"] for tool in model.requests[0].tools[-1]["tools"]] == ["git_commit"]


def test_a_sandboxs_tools_are_kept(model, ran):
    tools = agent_of(ran).tools
    agent = SandboxAgent(name="helper", model="scripted", tools=tools, capabilities=[Shell()])
    config = own_client()
    config.sandbox = SandboxRunConfig(client=UnixLocalSandboxClient())
    model.script(ANSWER)
    run(agent, config=config)
    assert_routed(model.requests[0], "exec_command")


def choices(model):
    return [request.body.get("tool_choice") for request in model.requests]


@pytest.mark.parametrize("runner", [run, run_streamed])
@pytest.mark.parametrize("held", [False, True], ids=["sent", "held"])
def test_a_call_stays_required_until_one_is_made_that_is_no_search(model, ran, runner, held):
    search = call(SEARCH, query=COMMIT)
    model.script(search, search, call("git_commit"), search, ANSWER)
    agent = agent_of(ran, model_settings=ModelSettings(tool_choice="required"))
    runner(agent, auto_previous_response_id=held)
    assert choices(model) == ["required", "required", "required", None, None]


def test_a_forced_search_is_forced_once(model, ran):
    model.script(call(SEARCH, query=COMMIT), ANSWER)
    run(agent_of(ran, model_settings=ModelSettings(tool_choice=SEARCH)))
    assert choices(model)[1:] == [None]


def test_a_call_that_the_run_requires_stays_required_and_its_own_filter_runs(model, ran):
    async def own_filter(data):
        return dataclasses.replace(data.model_data, instructions="Be brief.")

    config = dataclasses.replace(
        own_client(),
        model_settings=ModelSettings(tool_choice="required"),
        call_model_input_filter=own_filter,
    )
    model.script(call(SEARCH, query=COMMIT), call("git_commit"), ANSWER)
    run(agent_of(ran), config=config)
    assert choices(model) == ["required", "required", None]
    assert {request.body["instructions"] for request in model.requests} == {"Be brief."}


@pytest.mark.parametrize("own", [False, True], ids=["beside-a-search", "namesake"])
def test_the_users_tool_is_the_required_call(model, ran, own):
    agent = agent_of(ran, model_settings=ModelSettings(tool_choice="required"))
    if own:
        agent.tools.append(function_tool(function(SEARCH, "Find hammers and saws", ran)))
    model.script(call(SEARCH) if own else [call("get_weather"), call(SEARCH, query=COMMIT)], ANSWER)
    run(agent)
    assert choices(model) == ["required", None]


def test_a_run_config_may_be_a_dict(model, ran):
    provider = own_client().model_provider
    model.script(ANSWER)
    run(agent_of(ran), config={"model_provider": provider, "model_settings": {"top_p": 0.5}})
    assert_routed(model.requests[0], "get_weather")
    assert model.requests[0].body["top_p"] == 0.5
    with pytest.raises(InputError, match="run_config must be"):
        route_tools(agent_of(ran), run_config="fast")


def test_the_search_does_not_tell_of_a_disabled_tool(model, ran):
    agent = agent_of(ran)
    agent.tools[NAMES.index("git_commit")].is_enabled = lambda *_: False
    model.script(call(SEARCH, query=COMMIT), ANSWER)
    run(agent)
    assert "can now be called" in model.requests[1].messages[-1]["output"]
    assert "git_commit" not in str(model.requests[1].body)


@pytest.mark.parametrize(
    "behavior",
    ["stop_on_first_tool", lambda _, results: ToolsToFinalOutputResult(True, results[0].output)],
)
def test_a_search_does_not_end_a_run_that_stops_at_a_tool(model, ran, behavior):
    model.script(call(SEARCH, query=COMMIT), call("git_commit"))
    assert run(agent_of(ran, tool_use_behavior=behavior)).final_output == "git_commit worked"


@pytest.mark.parametrize("refer", [lambda agent: agent, handoff], ids=["agent", "handoff"])
def test_an_agent_behind_a_handoff_is_routed(model, ran, refer):
    expert = agent_of(ran, "expert", model=chat_model())
    desk = Agent(name="desk", model="scripted", handoffs=[refer(expert)])
    expert.handoffs.append(desk)
    model.script(call("transfer_to_expert"), ANSWER)
    run(desk)
    assert model.requests[0].tool_names == ["transfer_to_expert"]
    assert_routed(model.requests[1], "get_weather")
    assert "transfer_to_desk" in model.requests[1].tool_names


@pytest.mark.parametrize("text", [WEATHER, f"Hello.\n{WEATHER}"], ids=["line", "lines"])
def test_a_history_that_a_handoff_nests_is_read(model, ran, text):
    desk = Agent(name="desk", model="scripted", handoffs=[agent_of(ran, "expert")])
    config = own_client()
    config.nest_handoff_history = True
    model.script(call("transfer_to_expert"), *MISS_AND_RECOVERY)
    run(desk, text, config)
    assert [message["role"] for message in model.requests[1].messages] == ["assistant"]
    assert_recovered(model.requests[1:], ran, whole_history=False)


def test_an_agent_that_was_not_named_keeps_all_its_tools(model, ran):
    model.script(ANSWER)
    config = routed(agent_of(ran))
    asyncio.run(Runner.run(agent_of(ran), WEATHER, run_config=config))
    assert model.requests[0].tool_names == NAMES


def test_runs_of_one_agent_at_once_do_not_mix(model, ran):
    agent = agent_of(ran, model=chat_model())
    needs = {WEATHER: "get_weather", COMMIT: "git_commit", "put on some jazz": "play_song"}
    model.default = ANSWER

    async def one(text):
        await Runner.run(agent, text, run_config=routed(agent))

    async def together():
        await asyncio.gather(*map(one, needs))

    asyncio.run(together())
    assert len(model.requests) == len(needs)
    for request in model.requests:
        assert_routed(request, needs[request.messages[-1]["content"]])


def test_the_users_own_tool_keeps_the_search_tools_name(model, ran):
    agent = agent_of(ran)
    agent.tools.append(function_tool(function(SEARCH, "Find hammers and saws", ran)))
    model.script(call(SEARCH), ANSWER)
    run(agent)
    assert ran == [SEARCH]


def test_what_is_not_an_agent_is_refused():
    with pytest.raises(InputError, match="expected an Agent"):
        route_tools([RunConfig()])


@pytest.mark.parametrize("held", [False, True], ids=["sent", "held-by-the-server"])
def test_the_selector_reads_the_whole_step(model, ran, held):
    model.script(*TALKATIVE)
    agent, selector = agent_of(ran, instructions=SYSTEM), Watched()
    options = {"conversation_id": "conv_whole"} if held else {"session": SQLiteSession("whole")}
    for text in (WEATHER, "yes"):
        config = route_tools(agent, selector, run_config=own_client())
        asyncio.run(Runner.run(agent, text, run_config=config, **options))
    selector.assert_read_the_whole_step()
