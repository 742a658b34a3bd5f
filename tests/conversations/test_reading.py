import contextlib
import copy
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_tool_router import TraceError
from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.conversations import read_conversation
from tests.support.messages import calls, reply, result, user


def failed(text):
    return read_conversation([user("go"), calls(a="f"), result("a", text)]).calls[0].failed


@pytest.mark.parametrize(
    "text",
    [
        "Error: no such order",
        "  ERROR: denied",
        "error",
        "Error executing tool pay: no card",
        "Error code: 404 - not found",
        "An error occurred while running the tool. Please try again.",
        "MCP error -32602: bad arguments",
        "requests.exceptions.HTTPError: 500",
        "ValueError('x')",
        "Traceback (most recent call last):\n  File",
        "<tool_use_error>No such tool</tool_use_error>",
        '{"error": "denied"}',
        '{"error": {"code": 403}, "data": null}',
        '{"success": false, "message": "no"}',
        '{"status": "error", "message": "no"}',
        '{"content": [{"type": "text", "text": "no"}], "isError": true}',
        {"error": "denied"},
    ],
)
def test_a_result_that_plainly_is_an_error(text):
    assert failed(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Error rate: 0.2%",
        "Errors: 0",
        "Exceptional weather today",
        "Found 3 lines:\nError: disk full",
        '{"error": null, "rows": 3}',
        '{"errors": []}',
        '{"status": "error", "job": 12}',
        '{"id": 7, "error": "out of memory"}',
        '{"status": "ok", "message": "no errors"}',
        '{"error": "cut sho',
        [{"error": "a row of a log"}, {"error": "another"}],
    ],
)
def test_a_result_that_only_speaks_of_errors(text):
    assert not failed(text)


@pytest.mark.parametrize("flag", [{"status": "error"}, {"is_error": True}, {"tool_call_error": 1}])
def test_a_flagged_result(flag):
    conversation = read_conversation([user("go"), calls(a="f"), result("a") | flag])
    assert (conversation.history, conversation.called, conversation.traces()) == ([], ["f"], [])


def test_text_beside_a_flagged_result_is_the_users():
    use = {"type": "tool_use", "id": "a", "name": "f", "input": {}}
    answer = {"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True}
    messages = [user("go"), reply([use]), user([answer, {"type": "text", "text": "stop"}])]
    conversation = read_conversation(messages)
    assert (conversation.query, conversation.history) == ("stop", [])


@pytest.mark.parametrize("call_id", [None, "", "call_0"])
def test_order_decides_where_ids_do_not(call_id):
    together = calls(a="first", b="second")
    for call in together["tool_calls"]:
        call["id"] = call_id
    step = [together, result(call_id, "Error: no"), result(call_id)]
    assert read_conversation([user("go"), *step, *step]).history == ["second", "second"]


def test_a_message_without_text_leaves_the_request_as_it_was():
    picture = user([{"type": "image", "source": {}}])
    assert read_conversation([user("what is this"), picture, user(" "), user(None)]).query == (
        "what is this"
    )


def test_a_trimmed_conversation():
    conversation = read_conversation([result("gone"), calls(a="f"), user("next"), calls(b="g")])
    assert conversation.context == []
    assert [(t.query, t.history, t.tools) for t in conversation.traces()] == [
        ("next", ("f",), ("g",))
    ]


def test_plain_text_and_nothing():
    assert read_conversation("hello").query == "hello"
    empty = read_conversation([])
    assert (empty.query, empty.context, empty.history, empty.traces()) == ("", [], [], [])


def test_a_huge_message_keeps_both_ends():
    query = read_conversation([user("start " + "x" * 300_000 + " end")]).query
    assert (len(query), query[:5], query[-3:]) == (MAX_TEXT_CHARS, "start", "end")


def test_arguments_that_do_not_parse_are_empty():
    message = calls(a="f")
    message["tool_calls"][0]["function"]["arguments"] = '{"cut'
    assert read_conversation([message]).calls[0].arguments == {}


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (None, "messages must be a list"),
        (user("one"), "messages must be a list"),
        ([user("a"), 3], r"messages\[1\]: expected a message"),
        ([{"role": "narrator"}], "unknown role 'narrator'"),
        ([user(3)], "'content' must be a list"),
        ([{"role": "assistant", "tool_calls": [{"id": "a"}]}], "must have a name"),
        ([reply([{"toolUse": {"name": "f"}}])], "neither a known type nor text"),
    ],
)
def test_bad_messages(messages, cause):
    with pytest.raises(TraceError, match=cause):
        read_conversation(messages)


WORDS = st.sampled_from(
    [
        "role",
        "type",
        "content",
        "text",
        "id",
        "name",
        "tool_calls",
        "function",
        "data",
        "kwargs",
        "parts",
        "output",
        "user",
        "assistant",
        "tool",
        "ai",
        "constructor",
        "tool_use",
        "tool_result",
        "tool_call",
        "function_call",
        "function_call_output",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers(0, 1) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=6,
)
MESSAGES = st.builds(
    lambda key, kind, rest: {**rest, key: kind},
    st.sampled_from(["role", "type"]),
    st.sampled_from(["user", "assistant", "tool", "ai", "constructor", "function_call"]),
    st.dictionaries(WORDS, VALUES, max_size=4),
)


@settings(max_examples=150)
@given(st.lists(MESSAGES, max_size=2))
def test_any_json_is_read_or_refused_and_never_changed(messages):
    before = copy.deepcopy(messages)
    with contextlib.suppress(TraceError):
        conversation = read_conversation(messages)
        assert set(conversation.history) <= set(conversation.called)
    assert messages == before


def test_no_sdk_is_imported():
    code = "import sys, agent_tool_router.logs; print(*{m.split('.')[0] for m in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "agent_tool_router" in loaded
    assert not {"openai", "anthropic", "langchain_core", "datasets", "pyarrow"} & set(loaded)


NOTE = "<system-reminder>\nUse <b>git</b>.</system-reminder>"


@pytest.mark.parametrize(
    ("text", "query"),
    [
        (f"{NOTE} rain?", "rain?"),
        (f"rain?\n{NOTE}\n{NOTE}\n", "rain?"),
        (f"{NOTE}rain{NOTE}in Oslo?", "rain\nin Oslo?"),
        ("rain? <tool_response>sunny</tool_response>", "rain?"),
        ("what is <system-reminder> for?", "what is <system-reminder> for?"),
        (f"what is <system-reminder> for?{NOTE}", "what is <system-reminder> for?"),
    ],
)
def test_the_notes_of_a_harness_are_left_out_wherever_they_stand(text, query):
    assert read_conversation([user(text)]).query == query
    assert read_conversation([user([{"type": "text", "text": text}])]).query == query


@pytest.mark.parametrize("piece", ["<system-reminder>", "<tool_response><", " ", "<", NOTE])
def test_looking_for_notes_takes_linear_time(piece):
    start = time.process_time()
    read_conversation([user(f"rain? <system-reminder>{piece * 100_000}")])
    assert time.process_time() - start < 2
