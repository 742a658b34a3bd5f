"""The real proxy, started by its own command from the example's config file, with a cache."""

import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import anthropic
import litellm
import openai
import pytest
import yaml
from openai.lib.streaming.chat import ChatCompletionStreamState

from agent_tool_router.selector import with_search_tool
from tests.integrations import test_litellm_claude as claude
from tests.support import deferred_runs
from tests.support.agent_runs import ANSWER, NO_PARAMETERS, SEARCH, WEATHER
from tests.support.deferred_runs import LARGE_CHAT_TOOLS, LARGE_TOOLS
from tests.support.llm_server import Reply, call

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "examples" / "integrations" / "litellm_proxy.yaml"
KEY = f"sk-{secrets.token_hex(16)}"
ASK = [{"role": "user", "content": WEATHER}]
START_SECONDS = 400


@pytest.fixture(scope="module")
def proxy(shared_model, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    folder = tmp_path_factory.mktemp("proxy")
    config = yaml.safe_load(CONFIG.read_text())
    config["model_list"] += [
        {"model_name": "bridged", "litellm_params": {"model": "openai/gpt-5-codex"}},
        {"model_name": "thinker", "litellm_params": {"model": claude.CLAUDE}},
    ]
    cache = {"type": "local", "mode": "default_off"}
    config["litellm_settings"] |= {"cache": True, "cache_params": cache}
    (folder / CONFIG.name).write_text(yaml.safe_dump(config))
    command = [Path(sys.executable).with_name("litellm"), "--config", CONFIG.name]
    command += ["--host", address[0], "--port", str(address[1])]
    # Nothing else of the caller's: a DATABASE_URL, say, would be used.
    kept = ("LITELLM_LOCAL_", "LITELLM_MODE", "AGENT_TOOL_ROUTER_", "PATH", "PYTHON", "SYSTEMROOT")
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    environment |= {
        "ANTHROPIC_API_BASE": shared_model.anthropic_url,
        "ANTHROPIC_API_KEY": "test",
        "HOME": str(folder),
        "LITELLM_MASTER_KEY": KEY,
        "OPENAI_API_KEY": "test",
        "OPENAI_BASE_URL": shared_model.openai_url,
    }
    log = folder / "log"
    with log.open("w") as sink:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=sink, stderr=sink)
    try:
        deadline = time.monotonic() + START_SECONDS
        while "Uvicorn running" not in (said := log.read_text(errors="replace")):
            assert process.poll() is None and time.monotonic() < deadline, said[-4000:]
            time.sleep(0.1)
        yield "http://{}:{}".format(*address)
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def client(proxy):
    with openai.OpenAI(base_url=f"{proxy}/v1", api_key=KEY, max_retries=0) as client:
        yield client


def assert_narrowed(request):
    assert "get_weather" in request.tool_names
    assert len(request.tools) < len(LARGE_TOOLS) / 8


def test_a_chat_is_routed_and_its_search_is_answered(model, client):
    def search_for_a_missing_tool(request):
        missing.append(next(tool for tool in LARGE_TOOLS if tool[0] not in request.tool_names))
        return call(SEARCH, query=": ".join(missing[0]))

    missing = []
    model.script(search_for_a_missing_tool, ANSWER)
    response = client.chat.completions.create(
        model="assistant", messages=ASK, tools=LARGE_CHAT_TOOLS
    )
    assert response.choices[0].message.content == ANSWER
    assert response.usage.prompt_tokens == 20
    assert_narrowed(model.requests[0])
    assert SEARCH in model.requests[0].tool_names
    assert missing[0][0] in model.requests[1].tool_names


def test_usage_and_cost_cover_every_round_sent_to_the_responses_api(model, client):
    model.script(ANSWER, call(SEARCH, query="commit"), ANSWER)
    create = client.chat.completions.with_raw_response.create
    replies = [create(model="bridged", messages=ASK, tools=LARGE_CHAT_TOOLS) for _ in range(2)]
    assert [request.path for request in model.requests] == ["/v1/responses"] * 3
    assert [reply.parse().usage.total_tokens for reply in replies] == [15, 30]
    one, two = (float(reply.headers["x-litellm-response-cost"]) for reply in replies)
    assert two == pytest.approx(2 * one) != 0


@pytest.mark.parametrize("stream", [False, True])
def test_a_cached_answer_calls_no_tool_that_the_request_lacks(model, client, stream):
    def commit_if_possible(sent):
        if "git_commit" in sent.tool_names:
            return call("git_commit")
        return call(SEARCH, query="git commit") if len(sent.messages) == 1 else ANSWER

    def calls(tools):
        cache = {"use-cache": True, "namespace": str(stream)}
        reply = client.chat.completions.create(
            model="assistant", messages=ASK, tools=tools, stream=stream, extra_body={"cache": cache}
        )
        parts = (
            [c.delta for k in reply for c in k.choices] if stream else [reply.choices[0].message]
        )
        time.sleep(0.5)  # The cache is written in the background.
        return "".join(made.function.name or "" for p in parts for made in p.tool_calls or ())

    model.default = commit_if_possible
    assert calls(LARGE_CHAT_TOOLS) == calls(LARGE_CHAT_TOOLS) == "git_commit"
    assert len(model.requests) == 2
    assert not calls(
        [tool for tool in LARGE_CHAT_TOOLS if tool["function"]["name"] != "git_commit"]
    )
    assert "git_commit" not in model.requests[-1].tool_names


def test_a_stream_is_routed(model, client):
    model.script(ANSWER)
    chunks = client.chat.completions.create(
        model="assistant", messages=ASK, tools=LARGE_CHAT_TOOLS, stream=True
    )
    assert "".join(c.choices[0].delta.content or "" for c in chunks if c.choices) == ANSWER
    assert_narrowed(model.requests[0])


@pytest.mark.parametrize("include_usage", [False, True])
def test_a_streams_search_is_answered(model, client, include_usage):
    def search_for_a_missing_tool(request):
        missing.extend(next(tool for tool in LARGE_TOOLS if tool[0] not in request.tool_names))
        return Reply("Let me see.", (call(SEARCH, query=": ".join(missing)),))

    missing = []
    model.script(search_for_a_missing_tool, lambda _: [call(SEARCH, query="x"), call(missing[0])])
    options = {"stream_options": {"include_usage": True}} if include_usage else {}
    stream = client.chat.completions.create(
        model="assistant", messages=ASK, tools=LARGE_CHAT_TOOLS, stream=True, seed=7, **options
    )
    chunks, state = list(stream), ChatCompletionStreamState()
    for chunk in chunks:
        state.handle_chunk(chunk)
    reply = state.get_final_completion().choices[0].message
    assert (reply.role, reply.content) == ("assistant", "Let me see.")
    assert [made.function.name for made in reply.tool_calls] == missing[:1]
    reasons = [c.finish_reason for chunk in chunks for c in chunk.choices if c.finish_reason]
    assert reasons == ["tool_calls"]
    assert [chunk.usage.total_tokens for chunk in chunks if chunk.usage] == [30] * include_usage
    first, second = model.requests
    assert_narrowed(first)
    assert SEARCH in first.tool_names
    assert missing[0] in second.tool_names
    changed = {"messages": None, "tools": None}
    assert first.body | changed == second.body | changed


def test_other_streams_get_no_search(model, client):
    tools = [{"type": "function", **tool["function"]} for tool in LARGE_CHAT_TOOLS]
    model.script(ANSWER)
    events = list(client.responses.create(model="assistant", input=ASK, tools=tools, stream=True))
    assert events[-1].response.output_text == ANSWER
    assert_narrowed(model.requests[0])
    assert SEARCH not in model.requests[0].tool_names


def test_the_responses_endpoint_is_routed(model, client):
    tools = [{"type": "function", **tool["function"]} for tool in LARGE_CHAT_TOOLS]
    model.script(ANSWER)
    assert client.responses.create(model="assistant", input=ASK, tools=tools).output_text == ANSWER
    assert_narrowed(model.requests[0])


def test_the_messages_endpoint_is_routed(model, proxy):
    tools = [{"name": n, "description": d, "input_schema": NO_PARAMETERS} for n, d in LARGE_TOOLS]
    model.script(ANSWER)
    with anthropic.Anthropic(base_url=proxy, api_key=KEY, max_retries=0) as client:
        reply = client.messages.create(model="assistant", max_tokens=99, messages=ASK, tools=tools)
    assert reply.content[0].text == ANSWER
    assert_narrowed(model.requests[0])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("listed", [list, with_search_tool], ids=["hidden", "the caller's"])
def test_claude_behind_an_alias_finishes_a_chat(model, client, ran, listed, stream):
    def ask(messages):
        sent = [m if isinstance(m, dict) else m.model_dump(exclude_none=True) for m in messages]
        reply = client.chat.completions.create(
            model="thinker", messages=sent, tools=listed(LARGE_CHAT_TOOLS), stream=stream
        )
        if not stream:
            return reply.choices[0].message
        chunks = [litellm.ModelResponseStream(**chunk.model_dump()) for chunk in reply]
        return litellm.stream_chunk_builder(chunks).choices[0].message

    model.script(*deferred_runs.script())
    claude.chat(ask, ran)
    deferred_runs.assert_finished_on_one_list(model, ran)
    assert claude.thoughts(model.requests[-1]) >= 2


@pytest.mark.parametrize("searches", [False, True])
def test_claude_behind_an_alias_finishes_in_its_own_api(model, proxy, ran, searches):
    def ask(messages):
        reply = client.messages.create(
            model="thinker", max_tokens=99, messages=messages, tools=tools
        )
        return [block.model_dump(exclude_none=True) for block in reply.content]

    tools = with_search_tool(claude.CLAUDE_TOOLS) if searches else claude.CLAUDE_TOOLS
    model.script(*(deferred_runs.script() if searches else claude.WITHOUT_SEARCH))
    with anthropic.Anthropic(base_url=proxy, api_key=KEY, max_retries=0) as client:
        claude.converse_in_blocks(ask, ran)
    if searches:
        deferred_runs.assert_finished_on_one_list(model, ran)
    else:
        claude.assert_finished_on_the_whole_list(model, ran)
