"""Models that load tools by search, through the middleware and through `RoutedTools`."""

import asyncio
import itertools
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelFallbackMiddleware,
    wrap_model_call,
)
from langchain.chat_models import init_chat_model
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.runnables import ConfigurableField
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from agent_tool_router.integrations.langchain import ToolRouterMiddleware
from agent_tool_router.integrations.langgraph import RoutedTools
from tests.support.agent_runs import (
    ANSWER,
    CHAT_TOOLS,
    COMMIT,
    MISS_AND_RECOVERY,
    NO_PARAMETERS,
    SEARCH,
    SELECTOR,
    SYSTEM,
    WEATHER,
    assert_recovered,
    functions,
)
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

THREAD = {"configurable": {"thread_id": "1"}}
DOWN = Reply(status=500)
# LangChain shares a pool among clients with the same timeout, even across closed event loops.
UNPOOLED = {"max_retries": 0, "timeout": 61, "default_headers": {"Connection": "close"}}


def claude(name=BINDING_CLAUDE, **options):
    return ChatAnthropic(model=name, max_tokens=1000, **UNPOOLED, **options)


def gpt(name=DEFERRING_GPT, **options):
    return ChatOpenAI(model=name, **UNPOOLED, **{"use_responses_api": True} | options)


def chat(name="scripted"):
    return gpt(name, use_responses_api=False)


def tool_of(name, description, ran, schema=NO_PARAMETERS):
    """With a ready schema, since LangChain takes long to derive one from a function."""

    def run():
        ran.append(name)
        return f"{name} worked"

    return StructuredTool(name=name, description=description, args_schema=schema, func=run)


@pytest.fixture
def tools(ran):
    return [tool_of(name, description, ran) for name, description in LARGE_TOOLS]


def agent_of(llm, tools, before=(), after=(), selector=None):
    middleware = [*before, ToolRouterMiddleware(selector), *after]
    return create_agent(
        llm, tools, middleware=middleware, system_prompt=SYSTEM, checkpointer=InMemorySaver()
    )


def graph_of(llm, tools, selector=None, **options):
    routed, graph = RoutedTools(tools, selector), StateGraph(MessagesState)
    graph.add_node("model", routed.model_node(llm, system_prompt=SYSTEM, **options))
    graph.add_node("tools", routed.tool_node())
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=InMemorySaver())


def invoke(agent, ask, config=THREAD):
    agent.invoke(ask, config)


def ainvoke(agent, ask, config=THREAD):
    asyncio.run(agent.ainvoke(ask, config))


def stream(agent, ask, config=THREAD):
    assert "done." in [chunk.text for chunk, _ in agent.stream(ask, config, stream_mode="messages")]


def astream(agent, ask, config=THREAD):
    async def texts():
        return [chunk.text async for chunk, _ in agent.astream(ask, config, stream_mode="messages")]

    assert "done." in asyncio.run(texts())


def converse(agent, run=invoke, config=THREAD, texts=(WEATHER, MUSIC)):
    for text in texts:
        run(agent, {"messages": [("user", text)]}, config)


def assert_history_only_grew(requests):
    for earlier, later in itertools.pairwise(requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages


both = pytest.mark.parametrize("build", [agent_of, graph_of])


@both
@pytest.mark.parametrize("llm", [claude, gpt])
@pytest.mark.parametrize("run", [invoke, ainvoke, stream, astream])
def test_a_run_finishes_on_one_list(model, ran, tools, build, llm, run):
    model.script(*script())
    agent = build(llm(), tools)
    converse(agent, run)
    assert_finished_on_one_list(model, ran)
    assert_history_only_grew(model.requests)
    kept = agent.get_state(THREAD).values["messages"]
    assert all(isinstance(message.content, str) for message in kept if message.type == "tool")
    assert "system" not in [message.type for message in kept]


@pytest.mark.parametrize(
    "llm",
    [
        lambda: claude("claude-sonnet-4-5"),
        lambda: claude(output_version="v1"),
        lambda: claude().bind(stop=["x"]).with_config(tags=["a"]),
        lambda: claude().with_fallbacks([claude("claude-sonnet-4-5")]),
        lambda: (
            claude("claude-3-haiku")
            .configurable_fields(model=ConfigurableField("name"))
            .with_config(configurable={"name": BINDING_CLAUDE})
        ),
        lambda: gpt(output_version="v1"),
        lambda: gpt(use_previous_response_id=True),
        lambda: gpt("gpt-6-sol", use_responses_api=None),
    ],
    ids=["older", "v1", "bound", "fallbacks", "fields", "gpt-v1", "stored", "responses-for-tools"],
)
def test_other_forms_of_a_model_load_tools_too(model, ran, tools, llm):
    model.script(*script())
    converse(agent_of(llm(), tools))
    assert_finished_on_one_list(model, ran)


@both
@pytest.mark.parametrize("run", [invoke, ainvoke])
def test_the_runs_config_chooses_the_model(model, ran, tools, build, run):
    model.script(*script())
    config = {"configurable": {"thread_id": "1", "model": f"anthropic:{BINDING_CLAUDE}"}}
    converse(build(init_chat_model(max_tokens=1000, **UNPOOLED), tools), run, config)
    assert_finished_on_one_list(model, ran)


def test_an_option_can_name_the_model(model, ran, tools):
    model.script(ANSWER)
    RoutedTools(tools).bind(claude("claude-3-haiku")).invoke(WEATHER, model=BINDING_CLAUDE)
    assert len(model.requests[0].loaded_names) < len(tools) < len(model.requests[0].tools)


def assert_finished_on_the_whole_catalog(model, ran):
    assert not model.refused
    assert ran == ["get_weather", "git_commit", "play_song"]
    assert {tuple(r.loaded_names) for r in model.requests} == {tuple(dict(LARGE_TOOLS))}


WITHOUT_SEARCH = (call("get_weather"), call("git_commit"), ANSWER, call("play_song"), ANSWER)


@both
@pytest.mark.parametrize("run", [invoke, astream])
def test_a_binding_claude_behind_chat_gets_the_whole_catalog(model, ran, tools, build, run):
    model.script(*WITHOUT_SEARCH)
    converse(build(chat(f"anthropic/{BINDING_CLAUDE}"), tools), run)
    assert_finished_on_the_whole_catalog(model, ran)


def test_openrouters_messages_api_gets_the_whole_catalog(model, ran, tools):
    model.script(*WITHOUT_SEARCH)
    converse(agent_of(claude(base_url=f"{model.anthropic_url}/openrouter"), tools))
    assert_finished_on_the_whole_catalog(model, ran)


def test_fallbacks_that_share_a_request_get_a_list_that_suits_them_all(model, ran, tools):
    model.script(*WITHOUT_SEARCH)
    converse(agent_of(claude().with_fallbacks([gpt()]), tools))
    assert_finished_on_the_whole_catalog(model, ran)


@both
@pytest.mark.parametrize(
    "llm",
    [
        lambda: gpt("gpt-5.2"),
        lambda: gpt(output_version="v0"),
        lambda: chat(DEFERRING_GPT),
        lambda: claude("claude-sonnet-4-0"),
    ],
    ids=["older-gpt", "no-namespaces", "chat", "older-claude"],
)
def test_other_models_keep_a_list_that_changes(model, ran, build, llm):
    model.script(*MISS_AND_RECOVERY)
    converse(build(llm(), functions(ran), selector=SELECTOR), texts=[WEATHER])
    assert_recovered(model.requests, ran, whole_history=False)


@both
@pytest.mark.parametrize(("first", "second"), [(claude, gpt), (gpt, claude), (gpt, chat)])
def test_a_fallback_gets_the_found_tools_in_its_own_form(model, ran, tools, build, first, second):
    search, commit = reaching("git_commit", COMMIT)
    model.script(search, DOWN, commit, ANSWER)
    if build is agent_of:
        agent = agent_of(first(), tools, before=[ModelFallbackMiddleware(second())])
    else:
        agent = graph_of(first().with_fallbacks([second()]), tools)
    converse(agent, texts=[WEATHER])
    assert not model.refused
    assert ran == ["git_commit"]
    assert model.requests[2].api != model.requests[3].api == model.requests[0].api
    assert all(len(request.loaded_names) < len(tools) / 2 for request in model.requests)


@pytest.mark.parametrize("place", ["before", "after"])
def test_prompt_caching_marks_a_loaded_tool(model, ran, tools, place):
    model.script(*script())
    caching = AnthropicPromptCachingMiddleware(min_messages_to_cache=3)
    tools.sort(key=lambda tool: tool.name == "git_commit")
    converse(agent_of(claude(), tools, **{place: [caching]}))
    assert not model.refused
    assert ran == ["get_weather", "git_commit", "play_song"]
    assert len({tuple(request.loaded_names) for request in model.requests}) == 1
    marks = [[t["name"] for t in r.tools if "cache_control" in t] for r in model.requests]
    assert marks == [[], *[model.requests[0].loaded_names[-1:]] * 6]


@pytest.mark.parametrize("llm", [lambda: claude("claude-sonnet-4-5"), gpt], ids=["claude", "gpt"])
def test_a_found_tool_stays_loaded_when_the_result_is_cleared(model, ran, tools, llm):
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])
    model.script(call(SEARCH, query=COMMIT), call("get_weather"), ANSWER)
    converse(agent_of(llm(), tools, before=[editing]), texts=[WEATHER])
    assert ["git_commit" in r.callable_names for r in model.requests] == [False, True, True]


@pytest.mark.parametrize("llm", [lambda: claude("claude-sonnet-4-5"), gpt], ids=["claude", "gpt"])
def test_a_found_tool_that_is_withheld_later_is_not_loaded(model, ran, tools, llm):
    @wrap_model_call
    def withhold(request, handler):
        gone = "git_commit" if len(request.messages) > 1 else None
        return handler(request.override(tools=[t for t in request.tools if t.name != gone]))

    model.script(call(SEARCH, query="git_commit, play_song"), ANSWER)
    converse(agent_of(llm(), tools, before=[withhold]), texts=[WEATHER])
    assert {"git_commit", "play_song"} & set(model.requests[1].callable_names) == {"play_song"}


@pytest.mark.filterwarnings("ignore:Dropping tool")
def test_claude_gets_no_reference_to_a_tool_that_its_client_drops(model, ran, tools):
    union = tool_of("odd_one", "Polish brass", ran, NO_PARAMETERS | {"anyOf": [NO_PARAMETERS]})
    model.script(call(SEARCH, query="odd_one, git_commit"), ANSWER)
    converse(agent_of(claude(), [*tools, union]), texts=[WEATHER])
    assert "git_commit" in model.requests[1].callable_names


@pytest.mark.parametrize("llm", [claude, gpt])
def test_a_tool_that_was_never_loaded_still_runs(model, ran, tools, llm):
    model.script(call("git_commit"), *reaching("git_commit", COMMIT), ANSWER)
    converse(agent_of(llm(), tools), texts=[WEATHER])
    assert ran == ["git_commit"] * 2


@pytest.mark.parametrize("llm", [claude, gpt])
@pytest.mark.parametrize("form", ["openai", "anthropic"])
def test_dicts_are_loaded_too(model, llm, form):
    definitions = CHAT_TOOLS
    if form == "anthropic":
        named = (dict(tool["function"]) for tool in CHAT_TOOLS)
        definitions = [{"input_schema": tool.pop("parameters")} | tool for tool in named]
    model.script(call(SEARCH, query=COMMIT), ANSWER)
    converse(graph_of(llm(), definitions, SELECTOR), texts=[WEATHER])
    assert ["git_commit" in request.callable_names for request in model.requests] == [False, True]
    assert model.requests[0].tools == model.requests[1].tools


@pytest.mark.parametrize("strict", [None, True])
def test_tools_are_added_once_after_all_results_and_like_listed_ones(model, ran, tools, strict):
    search = call(SEARCH, query="git_commit, get_weather")
    model.script([search, call("get_weather")], search, ANSWER)
    converse(graph_of(gpt(), tools, strict=strict), texts=[WEATHER])
    added = model.requests[1].messages[-1]
    listed = next(tool for tool in model.requests[1].tools if tool["name"] == "get_weather")
    described = {"name": "git_commit", "description": dict(LARGE_TOOLS)["git_commit"]}
    assert added["tools"] == [listed | described]
    assert json.dumps(model.requests[2].messages).count("additional_tools") == 1


@both
def test_the_search_says_what_there_is_on_a_list_that_changes(model, tools, build):
    model.script(ANSWER)
    converse(build(chat(), tools), texts=[WEATHER])
    described = {t["function"]["name"]: t["function"] for t in model.requests[0].tools}
    assert "depot" in described[SEARCH]["description"]
