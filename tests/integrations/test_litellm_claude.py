"""Claude models that load tools by search, and refuse their thinking once the list has changed."""

# ruff: noqa: F811 (fixtures are imported)

import copy
import json

import litellm
import pytest

from agent_tool_router import Selector
from agent_tool_router.integrations._litellm_round import MAX_SEARCHES, NO_MORE_SEARCHES
from agent_tool_router.integrations._litellm_routes import Route
from agent_tool_router.integrations.litellm import ToolRouterCallback, route_tools
from agent_tool_router.selector import with_search_tool
from tests.integrations.test_litellm import (  # noqa: F401
    ASK,
    RunsWeather,
    complete,
    pytestmark,
    reply_of,
    wait,
)
from tests.support.agent_runs import ANSWER, COMMIT, NO_PARAMETERS, SEARCH, WEATHER
from tests.support.deferred_runs import (
    BINDING_CLAUDE,
    LARGE_CHAT_TOOLS,
    LARGE_TOOLS,
    MUSIC,
    assert_finished_on_one_list,
    reaching,
    script,
)
from tests.support.llm_server import Reply, call
from tests.support.provider_rules import THOUGHT

CLAUDE, OLDER_CLAUDE = f"anthropic/{BINDING_CLAUDE}", "anthropic/claude-sonnet-4-5"
FLAT_TOOLS = [{"type": "function", **tool["function"]} for tool in LARGE_CHAT_TOOLS]
CLAUDE_TOOLS = [
    {"name": n, "description": d, "input_schema": NO_PARAMETERS} for n, d in LARGE_TOOLS
]
DEFAULT = Selector()
WITHOUT_SEARCH = (call("get_weather"), call("git_commit"), ANSWER, call("play_song"), ANSWER)

hidden_search = pytest.mark.parametrize(
    ("complete", "stream"),
    [("callback", False), ("sync", False), ("async", False), ("sync", True), ("async", True)],
    indirect=["complete"],
)


@pytest.fixture
def selector():
    return DEFAULT


@pytest.fixture(autouse=True)
def callback():
    litellm.callbacks = [ToolRouterCallback()]
    yield
    litellm.logging_callback_manager._reset_all_callbacks()


def two_topics(step):
    """`step` asks the model, extends the messages, and says whether there were calls."""
    messages = []
    for text in (WEATHER, MUSIC):
        messages.append({"role": "user", "content": text})
        while step(messages):
            pass
    return messages


def chat(ask, ran):
    def step(messages):
        reply = ask(messages)
        assert "tool_reference" not in str(messages)
        messages.append(reply)
        for made in reply.tool_calls or ():
            if not (answer := DEFAULT.answer(made, LARGE_CHAT_TOOLS)):
                ran.append(made.function.name)
            messages.append(answer or {"role": "tool", "tool_call_id": made.id, "content": "ok"})
        return reply.tool_calls

    return two_topics(step)


def converse_in_blocks(ask, ran):
    def result(made):
        if not (answer := DEFAULT.answer(made, CLAUDE_TOOLS)):
            ran.append(made["name"])
        return answer or {"type": "tool_result", "tool_use_id": made["id"], "content": "ok"}

    def step(messages):
        blocks = ask(messages)
        messages.append({"role": "assistant", "content": blocks})
        if results := [result(block) for block in blocks if block["type"] == "tool_use"]:
            messages.append({"role": "user", "content": results})
        return results

    return two_topics(step)


def converse_in_items(ask, ran):
    def result(made):
        if not (answer := DEFAULT.answer(made, FLAT_TOOLS)):
            ran.append(made["name"])
        return answer or {
            "type": "function_call_output",
            "call_id": made["call_id"],
            "output": "ok",
        }

    def step(messages):
        items = [item.model_dump(exclude_none=True) for item in ask(messages).output]
        results = [result(item) for item in items if item["type"] == "function_call"]
        messages += items + results
        return results

    return two_topics(step)


def thoughts(request):
    return json.dumps(request.messages).count('"signature"')


def assert_finished_on_the_whole_list(model, ran):
    assert not model.refused
    assert ran == ["get_weather", "git_commit", "play_song"]
    for request in model.requests:
        assert request.loaded_names == request.tool_names == [name for name, _ in LARGE_TOOLS]
    assert thoughts(model.requests[-1]) == len(WITHOUT_SEARCH) - 1


@hidden_search
def test_hidden_searches_leave_the_list_and_the_thinking_valid(model, ran, complete, stream):
    def ask(messages):
        return reply_of(complete(CLAUDE, messages, tools=LARGE_CHAT_TOOLS, stream=stream))

    model.script(*script())
    messages = chat(ask, ran)
    assert_finished_on_one_list(model, ran)
    assert SEARCH not in str(messages)
    # A stream has already passed on what the model thought before it searched.
    assert thoughts(model.requests[-1]) == (4 if stream else 2)


@hidden_search
def test_thinking_after_a_hidden_search_is_only_text(model, complete, stream):
    model.script(Reply("Let me see. ", (call(SEARCH, query=COMMIT),)), ANSWER, ANSWER)
    response = complete(CLAUDE, ASK, tools=LARGE_CHAT_TOOLS, stream=stream)
    assert THOUGHT in reply_of(response).reasoning_content
    assert thoughts(model.requests[1]) == 1
    said = [part.model_dump_json() for part in (response if stream else [response])]
    assert sum('"signature"' in part for part in said) == stream
    messages = [*ASK, reply_of(response), {"role": "user", "content": MUSIC}]
    complete(CLAUDE, messages, tools=LARGE_CHAT_TOOLS, stream=stream)
    assert not model.refused


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", [CLAUDE, OLDER_CLAUDE])
def test_a_search_that_the_caller_answers_loads_its_tools(model, ran, complete, name, stream):
    def ask(messages):
        return reply_of(complete(model=name, messages=messages, tools=tools, stream=stream))

    tools = with_search_tool(LARGE_CHAT_TOOLS)
    model.script(*script())
    chat(ask, ran)
    assert_finished_on_one_list(model, ran)
    assert thoughts(model.requests[-1]) == (6 if name == CLAUDE else 0)


@pytest.mark.parametrize("searches", [False, True])
@pytest.mark.parametrize("api", ["messages", "responses"])
def test_the_other_apis(model, ran, wait, api, searches):
    def in_blocks(messages):
        sent = litellm.anthropic_messages(99, messages, CLAUDE, tools=listed(CLAUDE_TOOLS))
        return wait(sent)["content"]

    def in_items(items):
        return wait(litellm.aresponses(model=CLAUDE, input=items, tools=listed(FLAT_TOOLS)))

    listed = with_search_tool if searches else list
    model.script(*(script() if searches else WITHOUT_SEARCH))
    converse_in_blocks(in_blocks, ran) if api == "messages" else converse_in_items(in_items, ran)
    if searches:
        assert_finished_on_one_list(model, ran)
        assert thoughts(model.requests[-1]) == 6
    else:
        assert_finished_on_the_whole_list(model, ran)


@pytest.mark.parametrize(
    ("complete", "options"),
    [
        ("callback", {"tools": LARGE_CHAT_TOOLS, "stream": True}),
        ("callback", {"tools": with_search_tool(LARGE_CHAT_TOOLS)}),
        ("async", {"tools": LARGE_CHAT_TOOLS, "fallbacks": ["openai/spare"]}),
    ],
    indirect=["complete"],
    ids=["stream", "messages by position", "fallback that cannot defer"],
)
def test_where_nothing_can_be_loaded_every_tool_is_sent(model, ran, complete, options):
    model.script(*WITHOUT_SEARCH)
    chat(lambda messages: reply_of(complete(CLAUDE, messages, **options)), ran)
    assert_finished_on_the_whole_list(model, ran)


def test_a_gateway_gets_no_deferred_tool_and_no_reference(model, wait):
    def ask(name, messages):
        options = {"tools": with_search_tool(CLAUDE_TOOLS), "api_key": "test"}
        options |= {"api_base": model.openai_url}
        wait(litellm.anthropic_messages(99, messages, f"openrouter/anthropic/{name}", **options))
        assert "defer_loading" not in json.dumps(model.requests[-1].body)
        return model.requests[-1]

    model.default = ANSWER
    assert ask(BINDING_CLAUDE, ASK).tool_names == [name for name, _ in LARGE_TOOLS]
    search = {"type": "tool_use", "id": "toolu_1", "name": SEARCH, "input": {"query": COMMIT}}
    answer = {"role": "user", "content": [DEFAULT.answer(search, CLAUDE_TOOLS)]}
    sent = ask("claude-sonnet-4.5", [*ASK, {"role": "assistant", "content": [search]}, answer])
    assert "git_commit" in sent.tool_names
    assert "git_commit" in sent.messages[-1]["content"]


@hidden_search
def test_a_spent_search_tool_stays_and_the_model_has_to_answer(model, complete, stream):
    def search_if_allowed(sent):
        forbidden = sent.body.get("tool_choice") == {"type": "none"}
        return ANSWER if forbidden else call(SEARCH, query=COMMIT)

    model.default = search_if_allowed
    reply = reply_of(complete(CLAUDE, ASK, tools=LARGE_CHAT_TOOLS, stream=stream))
    assert (reply.content, reply.tool_calls, model.refused) == (ANSWER, None, [])
    assert len({json.dumps(sent.tools) for sent in model.requests}) == 1
    told = [NO_MORE_SEARCHES in json.dumps(sent.messages) for sent in model.requests]
    assert told == [False] * (MAX_SEARCHES + 1) + [True] * 2


def test_an_older_claude_that_must_call_a_tool_loses_the_search_in_the_end(model, complete):
    model.default = lambda sent: call(
        SEARCH if SEARCH in sent.tool_names else "git_commit", query=COMMIT
    )
    reply = reply_of(complete(OLDER_CLAUDE, ASK, tools=LARGE_CHAT_TOOLS, tool_choice="required"))
    assert [made.function.name for made in reply.tool_calls] == ["git_commit"]
    assert "git_commit" in model.requests[-1].loaded_names
    assert model.requests[-1].body["tool_choice"] == {"type": "any"}


def test_a_request_that_forbids_calls_has_the_same_list(model, complete):
    model.script(ANSWER, ANSWER)
    reply = reply_of(complete(CLAUDE, ASK, tools=LARGE_CHAT_TOOLS))
    messages = [*ASK, reply, {"role": "user", "content": "sum it up"}]
    complete(CLAUDE, messages, tools=LARGE_CHAT_TOOLS, tool_choice="none")
    assert not model.refused
    assert model.requests[0].tools == model.requests[1].tools


@pytest.mark.parametrize("complete", ["callback"], indirect=True)
def test_another_callbacks_round_has_the_same_list(model, complete):
    litellm.callbacks.insert(0, RunsWeather())
    model.script(call("get_weather"), *reaching("git_commit", COMMIT))
    reply = reply_of(complete(CLAUDE, ASK, tools=LARGE_CHAT_TOOLS))
    assert [made.function.name for made in reply.tool_calls] == ["git_commit"]
    assert not model.refused
    assert len({json.dumps(sent.tools) for sent in model.requests}) == 1


def test_tools_that_litellm_renames_or_marks_for_the_cache_can_be_loaded(model, complete):
    tools = copy.deepcopy(LARGE_CHAT_TOOLS)
    [commit] = (tool["function"] for tool in tools if tool["function"]["name"] == "git_commit")
    commit["name"] = "git.commit"
    commit["cache_control"] = tools[-1]["cache_control"] = {"type": "ephemeral"}
    model.script(*reaching("git_commit", COMMIT))
    reply = reply_of(complete(CLAUDE, ASK, tools=tools))
    assert [made.function.name for made in reply.tool_calls] == ["git.commit"]


def test_a_found_tool_that_the_caller_took_away_is_not_referred_to(model, complete):
    model.script(call(SEARCH, query=COMMIT), ANSWER)
    reply = reply_of(complete(OLDER_CLAUDE, ASK, tools=with_search_tool(LARGE_CHAT_TOOLS)))
    messages = [*ASK, reply, DEFAULT.answer(reply.tool_calls[0], LARGE_CHAT_TOOLS)]
    fewer = [tool for tool in LARGE_CHAT_TOOLS if tool["function"]["name"] != "git_commit"]
    complete(model=OLDER_CLAUDE, messages=messages, tools=with_search_tool(fewer))
    assert not model.refused


@pytest.mark.parametrize("complete", ["callback"], indirect=True)
@pytest.mark.parametrize("names", [(CLAUDE, "openai/gpt-4o"), ("openai/gpt-4o", CLAUDE)])
def test_each_of_a_calls_fallbacks_gets_a_list_of_its_own(model, complete, names):
    model.script(Reply(status=400), *reaching("git_commit", COMMIT))
    reply = reply_of(complete(names[0], ASK, tools=LARGE_CHAT_TOOLS, fallbacks=[names[1]]))
    assert [made.function.name for made in reply.tool_calls] == ["git_commit"]
    assert not model.refused
    for sent in model.requests:
        assert ("defer_loading" in json.dumps(sent.tools)) == (sent.api == "messages")


def router_of(*models, **settings):
    listed = [{"model_name": name, "litellm_params": {"model": model}} for name, model in models]
    return litellm.Router(listed, **settings)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_routers_alias_is_resolved(model, ran, wait, wrapped):
    router = router_of(("main", CLAUDE))
    ask = route_tools(router.acompletion) if wrapped else router.acompletion
    model.script(*script())
    chat(lambda messages: reply_of(wait(ask("main", messages, tools=LARGE_CHAT_TOOLS))), ran)
    assert_finished_on_one_list(model, ran)


def test_a_routers_fallback_gets_a_list_of_its_own(model, wait):
    models = ("main", CLAUDE), ("spare", "openai/gpt-4o")
    router = router_of(*models, fallbacks=[{"main": ["spare"]}], num_retries=0)

    async def read():
        stream = await router.acompletion("main", ASK, tools=LARGE_CHAT_TOOLS, stream=True)
        return [chunk async for chunk in stream]

    model.script(Reply(status=400), ANSWER)
    assert reply_of(wait(read())).content == ANSWER
    assert len(model.requests[1].tools) < len(model.requests[0].tools) / 4


def test_a_wrapped_router_defers_only_if_every_target_can():
    def route(*models, **settings):
        return Route.through(router_of(*models, **settings).completion, {"model": "main"})

    gateway = f"openrouter/{CLAUDE}"
    assert route(("main", CLAUDE), ("other", gateway)) == Route(CLAUDE, True)
    assert route(("main", "openai/gpt-4o"), ("main", CLAUDE)) == Route(CLAUDE, False)
    fallbacks = [{"main": ["other"]}]
    assert route(("main", CLAUDE), ("other", gateway), fallbacks=fallbacks) == Route(CLAUDE, False)


@pytest.mark.parametrize(
    ("name", "in_chat", "in_messages"),
    [
        ("claude-opus-4-6", True, True),
        ("anthropic/claude-opus-4-1", False, False),
        ("vertex_ai/claude-opus-4-6", True, True),
        ("azure_ai/claude-opus-4-6", True, True),
        ("bedrock/invoke/us.anthropic.claude-opus-4-6-v1", True, True),
        ("bedrock/us.anthropic.claude-opus-4-6-v1", False, True),
        ("bedrock/converse/us.anthropic.claude-opus-4-6-v1", False, False),
        ("openrouter/anthropic/claude-opus-4.6", False, False),
        ("litellm_proxy/claude-opus-4-6", False, False),
        ("openai/gpt-5.5", False, False),
    ],
)
def test_which_routes_defer(name, in_chat, in_messages):
    assert Route.of({"model": name}).defers == in_chat
    assert Route.of({"model": name}, messages_api=True).defers == in_messages


def test_a_deployments_base_model_says_what_it_is():
    request = {"model": "bedrock/converse/mine", "model_info": {"base_model": BINDING_CLAUDE}}
    assert Route.of(request) == Route(BINDING_CLAUDE, False)
