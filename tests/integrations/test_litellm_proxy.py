"""The real proxy, started by its own command from the example's config file."""

import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import anthropic
import openai
import pytest

from tests.support.agent_runs import ANSWER, CHAT_TOOLS, NO_PARAMETERS, SEARCH, TOOLS, WEATHER
from tests.support.llm_server import call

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
    command = [Path(sys.executable).with_name("litellm"), "--config", CONFIG]
    command += ["--host", address[0], "--port", str(address[1])]
    # Nothing else of the caller's: a DATABASE_URL, say, would be used.
    kept = ("LITELLM_LOCAL_", "LITELLM_MODE", "AGENT_TOOL_ROUTER_", "PATH", "PYTHON", "SYSTEMROOT")
    environment = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    environment |= {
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
    assert len(request.tools) < len(TOOLS) / 2


def test_a_chat_is_routed_and_its_search_is_answered(model, client):
    def search_for_a_missing_tool(request):
        missing.append(next(tool for tool in TOOLS if tool[0] not in request.tool_names))
        return call(SEARCH, query=": ".join(missing[0]))

    missing = []
    model.script(search_for_a_missing_tool, ANSWER)
    response = client.chat.completions.create(model="assistant", messages=ASK, tools=CHAT_TOOLS)
    assert response.choices[0].message.content == ANSWER
    assert response.usage.prompt_tokens == 20
    assert_narrowed(model.requests[0])
    assert SEARCH in model.requests[0].tool_names
    assert missing[0][0] in model.requests[1].tool_names


def test_a_stream_is_routed(model, client):
    model.script(ANSWER)
    chunks = client.chat.completions.create(
        model="assistant", messages=ASK, tools=CHAT_TOOLS, stream=True
    )
    assert "".join(c.choices[0].delta.content or "" for c in chunks if c.choices) == ANSWER
    assert_narrowed(model.requests[0])
    assert SEARCH not in model.requests[0].tool_names


def test_the_responses_endpoint_is_routed(model, client):
    tools = [{"type": "function", **tool["function"]} for tool in CHAT_TOOLS]
    model.script(ANSWER)
    assert client.responses.create(model="assistant", input=ASK, tools=tools).output_text == ANSWER
    assert_narrowed(model.requests[0])


def test_the_messages_endpoint_is_routed(model, proxy):
    tools = [{"name": n, "description": d, "input_schema": NO_PARAMETERS} for n, d in TOOLS]
    model.script(ANSWER)
    with anthropic.Anthropic(base_url=proxy, api_key=KEY, max_retries=0) as client:
        reply = client.messages.create(model="assistant", max_tokens=99, messages=ASK, tools=tools)
    assert reply.content[0].text == ANSWER
    assert_narrowed(model.requests[0])
