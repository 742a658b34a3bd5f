"""One conversation, in each dialect and with each SDK's own objects."""

import json

import pytest

from agent_tool_router import Trace
from agent_tool_router.conversations import read_conversation
from tests.support.messages import calls, reply, result, user

FIRST, SECOND = "Plan a trip to Oslo", "Book the second one"
TRACES = [
    Trace(FIRST, (("flights", "hotels"),), task="t"),
    Trace(SECOND, (("book",),), (FIRST,), ("flights", "hotels"), "t"),
]


def check(messages):
    conversation = read_conversation(messages)
    assert conversation.query == SECOND
    assert conversation.context == [FIRST]
    assert conversation.history == ["flights", "hotels", "book"]
    assert conversation.called == ["flights", "hotels", "pay", "book"]
    assert [(call.id, call.failed, call.result) for call in conversation.calls] == [
        ("a", False, "two flights"),
        ("b", False, "one hotel"),
        ("c", True, "Error: no card"),
        ("d", False, None),
    ]
    assert conversation.calls[0].arguments == {"to": "OSL"}
    assert conversation.traces("t") == TRACES


def chat():
    together = calls(a="flights", b="hotels")
    together["tool_calls"][0]["function"]["arguments"] = '{"to": "OSL"}'
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    return [
        {"role": "system", "content": "You book trips."},
        user([picture, {"type": "text", "text": FIRST}]),
        together,
        result("b", [{"type": "text", "text": "one hotel"}]),
        result("a", "two flights"),
        reply(),
        user(SECOND),
        {"role": "developer", "content": "Be brief."},
        calls(c="pay"),
        result("c", "Error: no card"),
        calls(d="book"),
    ]


def responses():
    def call(call_id, name, arguments="{}"):
        return {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}

    def output(call_id, text):
        return {"type": "function_call_output", "call_id": call_id, "output": text}

    return [
        {"role": "developer", "content": "You book trips."},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": FIRST}]},
        {"type": "reasoning", "id": "r", "summary": []},
        call("a", "flights", '{"to": "OSL"}'),
        {"type": "custom_tool_call", "call_id": "b", "name": "hotels", "input": "Oslo"},
        output("a", [{"type": "input_text", "text": "two flights"}]),
        {"type": "custom_tool_call_output", "call_id": "b", "output": "one hotel"},
        user(SECOND),
        call("c", "pay"),
        output("c", "Error: no card"),
        call("d", "book"),
    ]


def anthropic():
    def use(call_id, name, **arguments):
        return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}

    def answer(call_id, content):
        return {"type": "tool_result", "tool_use_id": call_id, "content": content}

    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    reminder = {"type": "text", "text": "<system-reminder>Be brief.</system-reminder>"}
    return [
        user(FIRST),
        reply([thinking, use("a", "flights", to="OSL"), use("b", "hotels")]),
        user([answer("a", "two flights"), answer("b", [{"type": "text", "text": "one hotel"}])]),
        user(SECOND),
        reply([use("c", "pay")]),
        user([answer("c", "Error: no card"), reminder]),
        reply([use("d", "book")]),
    ]


@pytest.mark.parametrize("messages", [chat, responses, anthropic])
def test_dicts(messages):
    check(messages())


def test_openai_objects():
    from openai.types.chat import ChatCompletionMessage
    from openai.types.responses import ResponseOutputItem
    from pydantic import TypeAdapter

    check([ChatCompletionMessage(**m) if m["role"] == "assistant" else m for m in chat()])
    parse, made = TypeAdapter(ResponseOutputItem).validate_python, ("reasoning", "_call")
    check([parse(item) if item.get("type", "").endswith(made) else item for item in responses()])


def test_anthropic_objects():
    from anthropic.types import Message

    usage = {"input_tokens": 1, "output_tokens": 1}
    whole = {"id": "m", "type": "message", "model": "m", "usage": usage}
    messages = [Message(**m, **whole) if m["role"] == "assistant" else m for m in anthropic()]
    check(messages)
    check([reply(m.content) if isinstance(m, Message) else m for m in messages])


@pytest.mark.parametrize("form", ["objects", "model_dump", "messages_to_dict", "dumpd"])
def test_langchain(form):
    from langchain_core.load import dumpd
    from langchain_core.messages import convert_to_messages, messages_to_dict

    messages = convert_to_messages(chat())
    forms = {
        "objects": list,
        "model_dump": lambda ms: [m.model_dump() for m in ms],
        "messages_to_dict": messages_to_dict,
        "dumpd": lambda ms: json.loads(json.dumps(dumpd(ms))),
    }
    check(forms[form](messages))


def test_langchain_calls_that_are_also_blocks_count_once():
    from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage

    def call(call_id):
        return {"id": call_id, "name": call_id, "args": {}}

    openai_form = {"tool_calls": calls(d="d")["tool_calls"]}
    conversation = read_conversation(
        [
            ("human", "go"),
            AIMessage([{"type": "tool_use", "id": "a", "name": "a"}], tool_calls=[call("a")]),
            ToolMessage("no", tool_call_id="a", status="error"),
            AIMessage(content_blocks=[{"type": "tool_call", **call("b")}]),
            AIMessageChunk("", tool_call_chunks=[{**call("c"), "args": "{}", "index": 0}]),
            {"type": "ai", "data": {"content": "", "additional_kwargs": openai_form}},
            AIMessage("", invalid_tool_calls=[{**call("e"), "args": "{", "error": None}]),
        ]
    )
    assert [call.name for call in conversation.calls] == list("abcde")
    assert conversation.history == list("bcd")


def test_the_old_function_role():
    conversation = read_conversation(
        [
            user("go"),
            {"role": "assistant", "function_call": {"name": "f", "arguments": '{"x": 1}'}},
            {"role": "function", "name": "f", "content": "1"},
        ]
    )
    assert [(c.name, c.arguments, c.result) for c in conversation.calls] == [("f", {"x": 1}, "1")]


def test_the_providers_own_tools_are_called_but_not_learned():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    conversation = read_conversation(
        [
            user("go"),
            reply([search, found]),
            {"type": "file_search_call", "id": "f", "status": "completed"},
            {"type": "mcp_call", "id": "m", "name": "read", "output": "text", "error": None},
            {"type": "mcp_call", "id": "n", "name": "write", "error": "denied"},
            {"type": "mcp_call", "id": "o", "name": "close", "output": ""},
        ]
    )
    assert conversation.called == ["web_search", "file_search", "read", "write", "close"]
    assert conversation.traces()[0].calls == (("read",), ("close",))
