import asyncio
import copy
import functools
import inspect
from datetime import datetime

import litellm
import pytest
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.integrations.custom_logger import CustomLogger
from litellm.types.integrations.custom_logger import AgenticLoopPlan, AgenticLoopRequestPatch

from agent_tool_router import InputError, Selector
from agent_tool_router.integrations._litellm_round import MAX_SEARCHES, NO_ANSWER
from agent_tool_router.integrations.litellm import ToolRouterCallback, route_tools
from agent_tool_router.selector import with_search_tool
from tests.support.agent_runs import (
    ANSWER,
    CHAT_TOOLS,
    COMMIT,
    MAX_TOOLS,
    MISS_AND_RECOVERY,
    NAMES,
    NO_PARAMETERS,
    SEARCH,
    SELECTOR,
    SYSTEM,
    TOOLS,
    WEATHER,
    Watched,
    assert_recovered,
    assert_routed,
    selected,
)
from tests.support.llm_server import Reply, call

# LiteLLM's own types make pydantic warn.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydantic")

MODEL = "openai/gpt-4o"
ASK = [{"role": "user", "content": WEATHER}]
FLAT_TOOLS = [{"type": "function", **tool["function"]} for tool in CHAT_TOOLS]


@pytest.fixture(scope="module")
def wait():
    """One event loop, since LiteLLM keeps its connections and its logging task."""
    with asyncio.Runner() as runner:
        yield runner.run
        runner.run(litellm.close_litellm_async_clients())


@pytest.fixture(autouse=True)
def callback():
    litellm.callbacks = [ToolRouterCallback(SELECTOR)]
    yield
    litellm.logging_callback_manager._reset_all_callbacks()


@pytest.fixture
def selector():
    return SELECTOR


@pytest.fixture(params=["sync", "async", "callback"])
def complete(request, wait, selector):
    """Makes one call, and gives a stream as the list of its chunks."""
    routed = route_tools(litellm.acompletion, selector)
    acompletion = routed if request.param == "async" else litellm.acompletion

    def sync(*args, **options):
        response = route_tools(litellm.completion, selector)(*args, **options)
        return list(response) if options.get("stream") else response

    async def later(*args, **options):
        response = await acompletion(*args, **options)
        return [chunk async for chunk in response] if options.get("stream") else response

    return sync if request.param == "sync" else lambda *args, **more: wait(later(*args, **more))


@pytest.fixture
def settle(wait):
    """Lets LiteLLM write to its cache and its logs, which it does in the background."""
    return lambda: wait(asyncio.sleep(0.3))


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setattr(litellm, "cache", litellm.Cache(namespace="team"))
    return litellm.cache.cache.cache_dict


wrapped = pytest.mark.parametrize("complete", ["sync", "async"], indirect=True)
any_api = pytest.mark.parametrize("name", [MODEL, "anthropic/scripted", "openai/responses/gpt-4o"])


def finish_reasons(chunks):
    return [c.finish_reason for chunk in chunks for c in chunk.choices if c.finish_reason]


def reply_of(response):
    whole = litellm.stream_chunk_builder(response) if isinstance(response, list) else response
    return whole.choices[0].message


def commit_if_possible(sent):
    if "git_commit" in sent.tool_names:
        return call("git_commit")
    return call(SEARCH, query=COMMIT) if len(sent.messages) == 1 else ANSWER


def search_while_it_is_known(sent):
    """Models imitate their earlier calls, even of a tool that is no longer listed."""
    return call(SEARCH, query=COMMIT) if SEARCH in str(sent.body) else ANSWER


class RunsWeather(CustomLogger):
    async def async_should_run_agentic_loop(self, response, **_):
        calls = response.choices[0].message.tool_calls or ()
        ids = [made.id for made in calls if made.function.name == "get_weather"]
        return bool(ids), {"ids": ids}

    async def async_build_agentic_loop_plan(self, messages, response, **_):
        reply = response.choices[0].message
        result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "rain"}
        patch = AgenticLoopRequestPatch(messages=[*messages, reply.model_dump(), result])
        return AgenticLoopPlan(run_agentic_loop=True, request_patch=patch)


def run_agent(complete, tools, ran, name=MODEL, **options):
    messages = list(ASK)
    while True:
        response = complete(model=name, messages=messages, tools=tools, **options)
        if options.get("stream"):
            response = litellm.stream_chunk_builder(response)
        messages.append(reply := response.choices[0].message)
        if not reply.tool_calls:
            return reply.content
        for made in reply.tool_calls:
            answer = SELECTOR.answer(made, tools) if tools is not CHAT_TOOLS else None
            if answer is None:
                ran.append(made.function.name)
            messages.append(answer or {"role": "tool", "tool_call_id": made.id, "content": "ok"})


@any_api
def test_a_search_is_answered_out_of_the_callers_sight(model, ran, complete, name):
    before = copy.deepcopy(CHAT_TOOLS)
    model.script(*MISS_AND_RECOVERY)
    assert run_agent(complete, CHAT_TOOLS, ran, name) == ANSWER
    assert_recovered(model.requests, ran)
    assert before == CHAT_TOOLS


@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_that_adds_the_search_tool_answers_it(model, ran, complete, stream):
    model.script(*MISS_AND_RECOVERY)
    assert run_agent(complete, with_search_tool(CHAT_TOOLS), ran, stream=stream) == ANSWER
    assert_recovered(model.requests, ran)
    assert COMMIT in str(model.requests[-1].messages)


@pytest.mark.parametrize("complete", ["callback"], indirect=True)
def test_a_stream_is_routed_without_a_search_that_nobody_would_answer(model, ran, complete):
    model.script(call("get_weather"), ANSWER)
    assert run_agent(complete, CHAT_TOOLS, ran, stream=True) == ANSWER
    assert len(model.requests) == 2
    for request in model.requests:
        assert request.body["stream"]
        assert "get_weather" in request.tool_names
        assert SEARCH not in request.tool_names
        assert len(request.tools) <= MAX_TOOLS + 1


@wrapped
@any_api
def test_a_streams_search_is_answered_out_of_sight(model, ran, complete, name):
    model.script(*MISS_AND_RECOVERY)
    assert run_agent(complete, CHAT_TOOLS, ran, name, stream=True) == ANSWER
    assert_recovered(model.requests, ran)
    assert all(request.body["stream"] for request in model.requests)


@wrapped
@any_api
@pytest.mark.parametrize("include_usage", [False, True])
def test_a_streams_rounds_read_as_one_reply(model, complete, name, include_usage):
    search = call(SEARCH, query=COMMIT)
    model.script(Reply("Let me see. ", (search,)), search, ANSWER)
    options = {"stream_options": {"include_usage": True}} if include_usage else {}
    chunks = complete(name, ASK, tools=CHAT_TOOLS, stream=True, **options)
    deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
    assert not any(delta.tool_calls for delta in deltas)
    assert [delta.role for delta in deltas if delta.role] == ["assistant"]
    assert len({chunk.id for chunk in chunks}) == 1
    assert finish_reasons(chunks) == finish_reasons(chunks[-2:]) == ["stop"]
    usages = [chunk.usage.total_tokens for chunk in chunks if getattr(chunk, "usage", None)]
    assert usages == [45] * include_usage
    whole = litellm.stream_chunk_builder(chunks)
    assert whole.choices[0].message.content == f"Let me see. {ANSWER}"
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (30, 15)
    assert "Let me see." in str(model.requests[-1].messages)


@wrapped
@any_api
def test_streamed_calls_beside_a_search_are_numbered_without_it(model, complete, name):
    search = call(SEARCH, query=COMMIT)
    model.script([search, call("get_weather", city="Oslo"), search, call("weather_radar")])
    chunks = complete(name, ASK, tools=CHAT_TOOLS, stream=True)
    pieces = [p for chunk in chunks for c in chunk.choices for p in c.delta.tool_calls or ()]
    assert {piece.index for piece in pieces} == {0, 1}
    calls = litellm.stream_chunk_builder(chunks).choices[0].message.tool_calls
    assert [(made.function.name, made.function.arguments) for made in calls] == [
        ("get_weather", '{"city": "Oslo"}'),
        ("weather_radar", "{}"),
    ]
    assert finish_reasons(chunks) == ["tool_calls"]


def test_a_sync_stream_outlasts_the_event_loop_that_began_it(model):
    model.script(Reply("Let me see. ", (call(SEARCH, query=COMMIT),)), ANSWER)
    stream = route_tools(litellm.completion, SELECTOR)(MODEL, ASK, tools=CHAT_TOOLS, stream=True)

    async def first_chunk():
        return next(stream)

    whole = litellm.stream_chunk_builder([asyncio.run(first_chunk()), *stream])
    assert whole.choices[0].message.content == f"Let me see. {ANSWER}"


@wrapped
@pytest.mark.parametrize(
    ("replies", "text"), [(search_while_it_is_known, ANSWER), (call(SEARCH, query="x"), NO_ANSWER)]
)
def test_a_stream_of_nothing_but_searches_ends_with_text(model, complete, replies, text):
    model.default = replies
    chunks = complete(MODEL, ASK, tools=CHAT_TOOLS, stream=True)
    offered = [SEARCH in sent.tool_names for sent in model.requests]
    assert offered == [True] * MAX_SEARCHES + [False] * 2
    assert (reply_of(chunks).content, reply_of(chunks).tool_calls) == (text, None)
    assert finish_reasons(chunks) == ["stop"]


@wrapped
def test_a_later_rounds_error_reaches_the_reader(model, complete):
    model.script(call(SEARCH, query=COMMIT), Reply(status=400))
    with pytest.raises(litellm.BadRequestError):
        complete(MODEL, ASK, tools=CHAT_TOOLS, stream=True)


def test_text_is_passed_on_as_it_is_read_and_closing_ends_the_rounds(model):
    model.script(Reply("Let me see.", (call(SEARCH, query=COMMIT),)))
    completion = route_tools(litellm.completion, SELECTOR)
    with completion(MODEL, ASK, tools=CHAT_TOOLS, stream=True) as stream:
        assert isinstance(stream, litellm.CustomStreamWrapper)
        assert next(text for chunk in stream if (text := chunk.choices[0].delta.content)) == "Let m"
        assert stream.response_uptil_now == "Let m"
        next(stream), next(stream)  # The rest of the text, and the start of the search.
    assert not finish_reasons(stream)
    assert len(model.requests) == 1


def test_a_streams_cost_covers_every_round(model, wait):
    async def cost():
        stream = route_tools(litellm.completion, SELECTOR)(
            MODEL, ASK, tools=CHAT_TOOLS, stream=True, stream_options={"include_usage": True}
        )
        chunks = [chunk async for chunk in stream]
        return chunks[-1].usage.cost, stream._hidden_params["response_cost"]

    model.script(ANSWER, call(SEARCH, query=COMMIT), ANSWER)
    one, two = wait(cost()), wait(cost())
    assert min(one) > 0
    assert two == pytest.approx([2 * amount for amount in one])


def test_a_hidden_round_is_billed_and_keeps_the_callers_options(model, complete):
    model.script(ANSWER, call(SEARCH, query=COMMIT), call("git_commit"))
    options = {"tools": CHAT_TOOLS, "tool_choice": "required", "temperature": 0.25}
    one, two = complete(MODEL, ASK, **options), complete(MODEL, ASK, **options)
    assert two.choices[0].message.tool_calls[0].function.name == "git_commit"
    assert (two.usage.prompt_tokens, two.usage.completion_tokens) == (20, 10)
    assert one._hidden_params["response_cost"] > 0
    assert two._hidden_params["response_cost"] == pytest.approx(
        2 * one._hidden_params["response_cost"]
    )
    last = model.requests[-1].body
    assert (last["tool_choice"], last["temperature"]) == ("required", 0.25)


@pytest.mark.parametrize("name", [MODEL, "openai/responses/gpt-4o", "openai/gpt-5-codex"])
@pytest.mark.parametrize("searches", [1, 2])
def test_each_round_counts_once_in_the_response_and_in_the_logs(
    model, complete, settle, name, searches
):
    class Spend(CustomLogger):
        def log_success_event(self, kwargs, *_, **__):
            logged.append(kwargs["standard_logging_object"])

        async def async_log_success_event(self, kwargs, *_, **__):
            logged.append(kwargs["standard_logging_object"])

    logged, rounds = [], searches + 1
    model.script(ANSWER, *[call(SEARCH, query=COMMIT) for _ in range(searches)], ANSWER)
    cost = rounds * complete(name, ASK, tools=CHAT_TOOLS)._hidden_params["response_cost"]
    settle()
    litellm.callbacks.append(Spend())
    response = complete(name, ASK, tools=CHAT_TOOLS)
    settle()
    assert len(model.requests) == 1 + rounds
    assert response.usage.total_tokens == 15 * rounds
    assert response._hidden_params["response_cost"] == pytest.approx(cost)
    assert sum(entry["total_tokens"] for entry in logged) == 15 * rounds
    assert sum(entry["response_cost"] for entry in logged) == pytest.approx(cost) != 0


@any_api
@pytest.mark.parametrize(
    ("complete", "stream"),
    [("callback", False), ("sync", False), ("async", False), ("sync", True), ("async", True)],
    indirect=["complete"],
)
def test_a_cached_answer_calls_no_tool_that_the_request_lacks(
    model, complete, cache, settle, name, stream
):
    def calls(tools):
        reply = reply_of(complete(name, ASK, tools=copy.deepcopy(tools), stream=stream))
        settle()
        return [made.function.name for made in reply.tool_calls or ()]

    model.default = commit_if_possible
    assert calls(CHAT_TOOLS) == calls(CHAT_TOOLS) == ["git_commit"]
    assert len(model.requests) == 2
    assert calls([tool for tool in CHAT_TOOLS if tool["function"]["name"] != "git_commit"]) == []
    assert "git_commit" not in model.requests[-1].tool_names
    assert all(key.startswith("team:") for key in cache)


@pytest.mark.parametrize("complete", ["callback"], indirect=True)
def test_the_callers_cache_controls_hold(model, complete, cache, settle):
    model.default = ANSWER
    mine = {"cache": {"namespace": "mine"}}
    for options, sent in [
        ({}, 1),
        ({}, 1),
        (mine, 2),
        (mine, 2),
        ({"metadata": {"redis_namespace": "other"}}, 3),
        ({"cache": {"no-cache": True}}, 4),
        ({"caching": False}, 5),
    ]:
        complete(MODEL, ASK, tools=CHAT_TOOLS, **options)
        settle()
        assert len(model.requests) == sent
    assert {key.partition(":")[0] for key in cache} == {"team", "mine", "other"}


def test_what_a_later_hook_masked_stays_masked_in_a_hidden_round(model, wait):
    class MaskOnce(CustomLogger):
        async def async_pre_call_deployment_hook(self, kwargs, call_type):
            return None if model.requests else kwargs | {"messages": masked}

    masked = [{"role": "user", "content": WEATHER.replace("Oslo", "<PLACE>")}]
    litellm.callbacks.append(MaskOnce())
    model.script(call(SEARCH, query=COMMIT), ANSWER)
    wait(litellm.acompletion(model=MODEL, messages=ASK, tools=CHAT_TOOLS))
    assert [request.messages[:1] for request in model.requests] == [masked, masked]


@pytest.mark.parametrize("place", [0, 1])
def test_a_proxys_stream_gets_no_search_if_a_guardrail_would_miss_a_round(model, wait, place):
    async def as_the_proxy_does():
        data = {"model": MODEL, "messages": ASK, "tools": CHAT_TOOLS, "stream": True}
        request, data = litellm.utils.function_setup(
            "acompletion", litellm.utils.Rules(), datetime.now(), litellm_call_id="1", **data
        )
        data["litellm_logging_obj"] = request
        await callback.async_pre_call_hook(data=data, call_type="acompletion")
        chunks = (chunk async for chunk in await litellm.acompletion(**data))
        hooked = callback.async_post_call_streaming_iterator_hook(chunks, request_data=data)
        return [chunk async for chunk in hooked]

    [callback] = litellm.callbacks
    litellm.callbacks.insert(place, CustomGuardrail(guardrail_name="guard"))
    model.script(lambda sent: call(SEARCH, query=COMMIT) if SEARCH in sent.tool_names else ANSWER)
    model.default = ANSWER
    whole = litellm.stream_chunk_builder(wait(as_the_proxy_does()))
    assert whole.choices[0].message.content == ANSWER
    assert [SEARCH in sent.tool_names for sent in model.requests] == [[False], [True, True]][place]


def test_a_model_that_would_search_for_ever_has_to_answer(model, complete):
    model.default = lambda sent: call(SEARCH, query=COMMIT) if SEARCH in sent.tool_names else ANSWER
    assert complete(MODEL, ASK, tools=CHAT_TOOLS).choices[0].message.content == ANSWER
    assert len(model.requests) == MAX_SEARCHES + 1
    assert "git_commit" in model.requests[-1].tool_names


@any_api
def test_a_search_past_the_limit_does_not_reach_the_caller(model, complete, name):
    model.script(*[call(SEARCH, query=COMMIT) for _ in range(MAX_SEARCHES)])
    model.script(Reply("Let me see.", (call(SEARCH, query=COMMIT), call("git_commit"))))
    [choice] = complete(name, ASK, tools=CHAT_TOOLS).choices
    assert [SEARCH in sent.tool_names for sent in model.requests] == [True] * MAX_SEARCHES + [False]
    assert [made.function.name for made in choice.message.tool_calls] == ["git_commit"]
    assert (choice.message.content, choice.finish_reason) == ("Let me see.", "tool_calls")


@any_api
def test_a_lone_search_past_the_limit_is_followed_by_a_real_answer(model, complete, name):
    model.default = search_while_it_is_known
    response = complete(name, ASK, tools=CHAT_TOOLS)
    [choice] = response.choices
    assert (choice.message.content, choice.message.tool_calls) == (ANSWER, None)
    assert len(model.requests) == MAX_SEARCHES + 2
    assert response.usage.total_tokens == 15 * len(model.requests)
    assert "git_commit" in model.requests[-1].tool_names


def test_a_model_that_searches_whatever_it_is_sent_leaves_no_empty_reply(model, complete, caplog):
    search = {"name": SEARCH, "arguments": "{}"}
    calls = [{"id": "always_the_same", "type": "function", "function": search}]
    choice = {"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
    model.default = Reply(body={"id": "1", "model": "gpt-4o", "choices": [choice | {"index": 0}]})
    [choice] = complete(MODEL, ASK, tools=CHAT_TOOLS).choices
    assert (choice.message.content, choice.message.tool_calls) == (NO_ANSWER, None)
    assert (choice.finish_reason, len(model.requests)) == ("stop", MAX_SEARCHES + 2)
    assert "nothing but search" in caplog.text


@pytest.mark.parametrize("complete", ["callback"], indirect=True)
def test_a_low_ceiling_on_litellms_rounds_leaves_a_real_answer(model, complete):
    model.default = search_while_it_is_known
    assert reply_of(complete(MODEL, ASK, tools=CHAT_TOOLS, max_agentic_loops=1)).content == ANSWER
    assert len(model.requests) == 3


@pytest.mark.parametrize("complete", ["callback"], indirect=True)
@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize("theirs", [1, 3])
def test_a_search_in_another_callbacks_round_is_answered(model, complete, place, theirs):
    litellm.callbacks.insert(place, RunsWeather())
    model.script(*[call("get_weather")] * theirs, call(SEARCH, query=COMMIT), commit_if_possible)
    [choice] = complete(MODEL, ASK, tools=CHAT_TOOLS).choices
    assert len(model.requests) == theirs + 2
    assert [made.function.name for made in choice.message.tool_calls] == ["git_commit"]
    assert "rain" in str(model.requests[-1].messages)


def test_what_a_hidden_search_found_is_found_again_in_the_next_request(model, complete):
    model.script(*[call(SEARCH, query=COMMIT), "Shall I?"] * 2)
    asked = reply_of(complete(MODEL, ASK, tools=CHAT_TOOLS))
    complete(MODEL, [*ASK, asked, {"role": "user", "content": "yes"}], tools=CHAT_TOOLS)
    assert ["git_commit" in sent.tool_names for sent in model.requests] == [False, True] * 2


def test_a_search_beside_other_calls_does_not_reach_the_caller(model, complete):
    model.script([call(SEARCH, query=COMMIT), call("get_weather")])
    calls = complete(MODEL, ASK, tools=CHAT_TOOLS).choices[0].message.tool_calls
    assert [made.function.name for made in calls] == ["get_weather"]


def test_a_forced_tool_is_kept(model, complete):
    model.script(call("git_commit"))
    choice = {"type": "function", "function": {"name": "git_commit"}}
    complete(MODEL, ASK, tools=CHAT_TOOLS, tool_choice=choice)
    assert "git_commit" in model.requests[0].tool_names
    assert len(model.requests[0].tools) <= MAX_TOOLS + 1


@pytest.mark.parametrize("count", [0, 3])
def test_a_small_catalog_is_sent_as_it_is(model, complete, count):
    model.script(ANSWER)
    complete(MODEL, ASK, tools=CHAT_TOOLS[:count] or None)
    assert model.requests[0].tool_names == NAMES[:count]


def test_a_fallback_is_offered_the_same_tools(model, complete):
    model.script(Reply(status=400), call(SEARCH, query=COMMIT), Reply(ANSWER), Reply(ANSWER))
    response = complete(model=MODEL, messages=ASK, tools=CHAT_TOOLS, fallbacks=["openai/spare"])
    assert response.choices[0].message.content == ANSWER
    assert model.requests[1].body["model"] == "spare"
    assert [request.tool_names for request in model.requests[:2]] == [selected(ASK)] * 2


def test_the_callback_shows_no_search_to_a_sync_call_with_fallbacks(model):
    model.default = lambda sent: call(SEARCH, query=COMMIT) if SEARCH in sent.tool_names else ANSWER
    response = litellm.completion(MODEL, ASK, tools=CHAT_TOOLS, fallbacks=["openai/spare"])
    assert response.choices[0].message.content == ANSWER


def test_an_empty_offer_is_sent_as_a_request_without_tools(model, wait):
    selector = Selector(token_budget=1)
    litellm.callbacks = [ToolRouterCallback(selector)]
    options = {"tools": CHAT_TOOLS, "tool_choice": "auto", "parallel_tool_calls": True, "n": 2}
    model.default = ANSWER
    wait(litellm.acompletion(MODEL, ASK, **options))
    route_tools(litellm.completion, selector)(MODEL, ASK, **options)
    assert [set(options) & set(request.body) for request in model.requests] == [{"n"}] * 2


def test_litellms_router(model, wait):
    router = litellm.Router([{"model_name": "main", "litellm_params": {"model": MODEL}}])
    model.script(*[call(SEARCH, query=COMMIT), ANSWER] * 2)
    route_tools(router.completion, SELECTOR)("main", ASK, tools=CHAT_TOOLS)
    wait(router.acompletion("main", ASK, tools=CHAT_TOOLS))
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True] * 2


def test_a_stream_from_litellms_router(model, wait):
    async def read():
        stream = await acompletion("main", ASK, tools=CHAT_TOOLS, stream=True)
        return [chunk async for chunk in stream]

    router = litellm.Router([{"model_name": "main", "litellm_params": {"model": MODEL}}])
    completion = route_tools(router.completion, SELECTOR)
    acompletion = route_tools(router.acompletion, SELECTOR)
    assert inspect.iscoroutinefunction(acompletion)
    model.script(*[call(SEARCH, query=COMMIT), ANSWER] * 2)
    for chunks in (list(completion("main", ASK, tools=CHAT_TOOLS, stream=True)), wait(read())):
        whole = litellm.stream_chunk_builder(chunks)
        assert (whole.choices[0].message.content, whole.usage.total_tokens) == (ANSWER, 30)
    assert ["git_commit" in request.tool_names for request in model.requests] == [False, True] * 2


def test_responses_and_messages_calls(model, wait):
    blocks = [{"name": n, "description": d, "input_schema": NO_PARAMETERS} for n, d in TOOLS]
    model.default = ANSWER
    wait(
        litellm.aresponses(model=MODEL, input=WEATHER, tools=[*FLAT_TOOLS, {"type": "web_search"}])
    )
    for name in ("anthropic/scripted", MODEL):
        wait(litellm.anthropic_messages(model=name, max_tokens=99, messages=ASK, tools=blocks))
    assert "web_search" in model.requests[0].tool_names
    assert len(model.requests) == 3
    for request in model.requests:
        assert "get_weather" in request.tool_names
        assert SEARCH not in request.tool_names
        assert len(request.tools) <= MAX_TOOLS + 1


def test_a_history_that_the_provider_holds_keeps_all_tools(model, wait):
    model.script(ANSWER)
    wait(litellm.aresponses(model=MODEL, input="four", tools=FLAT_TOOLS, previous_response_id="r"))
    assert model.requests[0].tool_names == NAMES


def test_only_the_wrapper_reaches_a_sync_call(model):
    model.default = ANSWER
    litellm.completion(MODEL, ASK, tools=CHAT_TOOLS)
    route_tools(litellm.completion, SELECTOR)(MODEL, ASK, tools=CHAT_TOOLS)
    assert model.requests[0].tool_names == NAMES
    assert_routed(model.requests[1], "get_weather")


def test_the_wrapper_refuses_what_is_not_a_function():
    with pytest.raises(InputError, match="takes a function"):
        route_tools(litellm)


@pytest.mark.parametrize("name", ["responses", "aresponses", "anthropic_messages", "embedding"])
def test_the_wrapper_refuses_litellms_other_functions(name):
    router = litellm.Router([{"model_name": "main", "litellm_params": {"model": MODEL}}])
    function = getattr(litellm, name)
    for other in (function, functools.partial(function, timeout=5), getattr(router, name)):
        with pytest.raises(InputError, match=f"LiteLLM's a?{name}, which is for another kind"):
            route_tools(other)


def test_the_wrapper_takes_a_routers_race_of_models(model, wait):
    router = litellm.Router([{"model_name": "main", "litellm_params": {"model": MODEL}}])
    race = route_tools(router.abatch_completion_fastest_response, SELECTOR)
    model.script(ANSWER)
    wait(race("main", ASK, tools=CHAT_TOOLS))
    assert_routed(model.requests[0], "get_weather")


def test_the_wrapper_refuses_a_function_that_takes_no_messages():
    with pytest.raises(InputError, match="lacks `model` or `messages`"):
        route_tools(lambda model, input, tools: None)


def test_the_wrapper_takes_any_function_for_chat(model):
    model.default = ANSWER
    for completion in (
        functools.partial(litellm.completion, timeout=5),
        lambda **request: litellm.completion(**request),
        litellm.completion_with_retries,
        litellm.LiteLLM().chat.completions.create,
    ):
        route_tools(completion, SELECTOR)(MODEL, ASK, tools=CHAT_TOOLS)
    assert [request.tool_names for request in model.requests] == [selected(ASK)] * 4


def test_a_system_prompt_that_is_passed_apart_is_read(model, wait):
    litellm.callbacks = [ToolRouterCallback(selector := Watched())]
    model.script(ANSWER, ANSWER)
    wait(litellm.aresponses(model=MODEL, input=WEATHER, instructions=SYSTEM, tools=FLAT_TOOLS))
    assert selector.turns[0].system == SYSTEM
    tools = [{"name": n, "description": d, "input_schema": NO_PARAMETERS} for n, d in TOOLS]
    request = {"model": "anthropic/claude-sonnet-4-5", "max_tokens": 9, "tools": tools}
    blocks = [{"type": "text", "text": "Be brief."}]
    wait(litellm.anthropic_messages(messages=ASK, system=blocks, **request))
    assert selector.turns[0].system == "Be brief."
