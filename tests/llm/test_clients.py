"""The clients, on the providers' SDKs, against a scripted server."""

import asyncio
import pickle
import re
import sys
from urllib.parse import urlsplit

import pytest

from agent_tool_router import InputError, MissingExtraError
from agent_tool_router.llm import (
    AnthropicClient,
    LLMError,
    OpenAIClient,
    OpenRouterClient,
    ToolCall,
)
from tests.support.llm_server import Call, Reply, call, llm_server  # noqa: F401

openai, anthropic = pytest.importorskip("openai"), pytest.importorskip("anthropic")
HELLO = [{"role": "user", "content": "Hello"}]
CLOSED = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
KINDS = [OpenAIClient, OpenRouterClient, AnthropicClient]


@pytest.fixture
def server(llm_server, monkeypatch):  # noqa: F811
    for provider in ("OPENAI", "OPENROUTER", "ANTHROPIC"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)
    return llm_server


def url_for(kind, server):
    return server.anthropic_url if kind is AnthropicClient else server.openai_url


def connect(kind, server, **options):
    return kind("small", base_url=url_for(kind, server), **{"timeout": 60} | options)


def ask_sync(client, *arguments, **options):
    return client.complete(*arguments, **options)


def ask_async(client, *arguments, **options):
    return asyncio.run(client.acomplete(*arguments, **options))


every_client = pytest.mark.parametrize("kind", KINDS)
both_ways = pytest.mark.parametrize("ask", [ask_sync, ask_async])


@every_client
@both_ways
def test_text_calls_and_token_counts_come_back(kind, ask, server):
    server.script(Reply("Looking.", (call("get_time", city="Oslo"),), 31, 7), "Noon.")
    client = connect(kind, server)
    answer = ask(client, HELLO, tools=[("get_time", "The time in a city")])
    assert (answer.text, answer.input_tokens, answer.output_tokens) == ("Looking.", 31, 7)
    assert [(c.name, c.arguments) for c in answer.tool_calls] == [("get_time", {"city": "Oslo"})]
    assert server.requests[0].tool_names == ["get_time"]
    # The async form is on a new event loop now.
    assert ask(client, HELLO).message == {"role": "assistant", "content": "Noon."}
    assert "tools" not in server.requests[1].body


@every_client
@both_ways
def test_a_failure_is_our_error_and_is_not_tried_again(kind, ask, server):
    server.script(Reply("overloaded", status=500), Reply(body={"error": "no provider"}))
    client = connect(kind, server)
    with pytest.raises(LLMError, match="overloaded") as failure:
        ask(client, HELLO)
    assert (failure.value.status, len(server.requests)) == (500, 1)
    with pytest.raises(LLMError, match=r"no provider|no message"):
        ask(client, HELLO)
    server.default = Reply("late", delay=600)
    with pytest.raises(LLMError, match="timed out"):
        ask(connect(kind, server, timeout=0.05), HELLO)


def test_a_schema_asks_for_structured_output(server):
    server.default = "{}"
    client = connect(OpenAIClient, server, temperature=0)
    client.complete(HELLO, schema=CLOSED)
    client.complete(HELLO, schema=CLOSED | {"properties": {"optional": {"type": "string"}}})
    connect(AnthropicClient, server).complete(HELLO, schema=CLOSED)
    closed, optional, claude = (request.body for request in server.requests)
    assert closed["response_format"]["json_schema"]["schema"] == CLOSED
    assert closed["response_format"]["json_schema"]["strict"]
    assert closed["temperature"] == 0
    assert not optional["response_format"]["json_schema"]["strict"]
    assert claude["output_config"] == {"format": {"type": "json_schema", "schema": CLOSED}}


def test_a_chat_conversation_is_put_in_anthropics_form(server):
    server.script([call("get_time", city="Oslo"), call("get_time", city="Lima")], "Done.")
    client = connect(AnthropicClient, server)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": [image]}]
    answer = client.complete(messages)
    results = [{"role": "tool", "tool_call_id": c.id, "content": "noon"} for c in answer.tool_calls]
    client.complete([*messages, answer.message, *results])
    body = server.requests[1].body
    assert body["system"] == [{"type": "text", "text": "Be brief."}]
    asked, made, answered = (message["content"] for message in body["messages"])
    assert asked[0]["source"] == {"type": "base64", "media_type": "image/png", "data": "AAAA"}
    assert [block["input"] for block in made] == [{"city": "Oslo"}, {"city": "Lima"}]
    assert [block["tool_use_id"] for block in answered] == [block["id"] for block in made]


def test_arguments_that_are_not_json_are_kept_as_written(server):
    server.script(Call("get_time", '{"city": '))
    [made] = connect(OpenAIClient, server).complete(HELLO).tool_calls
    assert made == ToolCall(made.id, "get_time", '{"city": ')


@pytest.fixture
def secrets_sent(server, monkeypatch):
    """Fills the environment with secrets. Tells whose the last request carried."""
    for provider in ("OPENAI", "OPENROUTER", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", f"secret-of-{provider}")
        monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", f"X-Team: secret-of-{provider}")
    for variable in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{variable}", "secret-of-OPENAI")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "secret-of-ANTHROPIC")
    server.default = "Hi"
    return lambda: set(re.findall(r"secret-of-(\w+)", str(server.requests[-1].headers)))


@every_client
@pytest.mark.parametrize("ask", [ask_sync, ask_async])
@pytest.mark.parametrize("api_key", [None, "", "secret-of-caller"])
def test_an_address_that_is_passed_gets_nothing_from_the_environment(
    kind, ask, api_key, server, secrets_sent, monkeypatch
):
    for elsewhere in ("", f"{url_for(kind, server)}/another-tenant"):
        monkeypatch.setenv(f"{kind.variable_prefix}_BASE_URL", elsewhere)
        ask(connect(kind, server, api_key=api_key), HELLO)
        assert secrets_sent() == ({"caller"} if api_key else set())


@every_client
def test_the_environments_own_address_gets_that_providers_key_and_no_other(
    kind, server, secrets_sent, monkeypatch
):
    monkeypatch.setenv(f"{kind.variable_prefix}_BASE_URL", url_for(kind, server) + "/")
    for client in (kind("small", timeout=60), connect(kind, server)):
        client.complete(HELLO)
        assert secrets_sent() == {kind.variable_prefix}
        assert "secret" not in repr(client)
        assert b"secret" not in pickle.dumps(client)
    connect(kind, server, api_key="").complete(HELLO)
    assert secrets_sent() == set()


@every_client
def test_only_the_providers_own_host_counts_as_the_provider(kind, secrets_sent):
    def key_for(url):
        return kind("small", base_url=url)._client.api_key

    own = urlsplit(kind.default_url).netloc
    assert key_for(None) == key_for(f"https://{own}/v2/") == f"secret-of-{kind.variable_prefix}"
    for url in (f"http://{own}", f"https://{own}.test", f"https://{own}@other.test"):
        assert "secret" not in key_for(url)


@every_client
def test_a_pickled_client_keeps_its_settings(kind, server, secrets_sent):
    client = connect(kind, server, api_key="secret-of-caller", max_tokens=7)
    pickle.loads(pickle.dumps(client)).complete(HELLO)
    assert (secrets_sent(), server.requests[0].body["max_tokens"]) == ({"caller"}, 7)


@every_client
def test_a_missing_key_or_sdk_or_a_bad_setting_is_named(kind, server, monkeypatch):
    with pytest.raises(InputError, match=f"set {kind.variable_prefix}_API_KEY"):
        kind("small")
    with pytest.raises(InputError, match="timeout must be"):
        connect(kind, server, timeout=0)
    monkeypatch.setitem(sys.modules, kind.package, None)
    with pytest.raises(MissingExtraError, match=f"'{kind.package}' extra"):
        connect(kind, server)


def test_the_scripted_server_streams_what_each_sdk_can_put_together(server):
    server.default = Reply("Looking.", (call("get_time", city="Oslo"),))
    client = openai.OpenAI(base_url=server.openai_url, api_key="test")
    with client.chat.completions.stream(model="m", messages=HELLO) as stream:
        message = stream.get_final_completion().choices[0].message
    assert message.content == "Looking."
    assert message.tool_calls[0].function.arguments == '{"city": "Oslo"}'
    with client.responses.stream(model="m", input="Hello") as stream:
        response = stream.get_final_response()
    assert (response.output_text, response.output[1].name) == ("Looking.", "get_time")
    claude = anthropic.Anthropic(base_url=server.anthropic_url, api_key="test")
    with claude.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
        text, use = stream.get_final_message().content
    assert (text.text, use.input) == ("Looking.", {"city": "Oslo"})
