"""The scripted model refuses what the providers refuse, as their SDKs see it."""

import re
from functools import partial

import pytest

from tests.support.llm_server import Call, LLMServer, call
from tests.support.provider_rules import BINDING_BETA, INLINE_TOOLS_BETA, TOOL_CHANGES_BETA

openai, anthropic = pytest.importorskip("openai"), pytest.importorskip("anthropic")

SCHEMA = {"type": "object", "properties": {}}
MARK = {"cache_control": {"type": "ephemeral"}}
OPUS = "claude-opus-5-6"
BOUND = "The block is bound to a different conversation"
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


@pytest.fixture(scope="module")
def running():
    with LLMServer() as server:
        yield server


@pytest.fixture
def server(running):
    running.reset()
    running.default = "Done."
    return running


@pytest.fixture(scope="module")
def clients(running):
    with (
        anthropic.Anthropic(base_url=running.anthropic_url, api_key="x") as first,
        openai.OpenAI(base_url=running.openai_url, api_key="x") as second,
    ):
        yield first, second


@pytest.fixture
def claude(server, clients):
    return partial(clients[0].beta.messages.create, model=OPUS, max_tokens=99, messages=[HELLO])


@pytest.fixture
def chat(server, clients):
    return partial(clients[1].chat.completions.create, model="gpt-5.6", messages=[HELLO])


@pytest.fixture
def respond(server, clients):
    return partial(clients[1].responses.create, model="gpt-5.6", input=[HELLO])


def refused(phrase):
    errors = openai.BadRequestError, anthropic.BadRequestError
    # The SDKs print the body's repr, which may escape quotes.
    return pytest.raises(errors, match=re.escape(phrase).replace("'", r"\\?'"))


def rules(*cases):
    """Each case has the phrase of a refusal, a request that is accepted, and what spoils it."""
    return pytest.mark.parametrize(("phrase", "good", "bad"), cases, ids=[c[0] for c in cases])


def assert_rule(send, phrase, good, bad):
    send(**good)
    with refused(phrase):
        send(**good | bad)


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


def tool(name, **more):
    return {"name": name, "input_schema": SCHEMA} | more


def result(*blocks, to="t1"):
    return {"type": "tool_result", "tool_use_id": to, "content": list(blocks)}


def reference(name):
    return {"type": "tool_reference", "tool_name": name}


def change(kind, name):
    block = {"type": f"tool_{kind}", "tool": {"type": "tool_reference", "name": name}}
    return {"role": "system", "content": [block]}


def answered(*blocks):
    return {"messages": [HELLO, USE, user(*blocks)]}


HELLO = {"role": "user", "content": "Hello"}
USE = {
    "role": "assistant",
    "content": [{"type": "tool_use", "id": "t1", "name": "find", "input": {}}],
}
FIND, PAY, LATE = tool("find"), tool("pay"), tool("late", defer_loading=True)
BOTH = {"tools": [FIND, LATE]}
FOUND = BOTH | answered(result(reference("late")))
ADDED = BOTH | {"betas": [TOOL_CHANGES_BETA], "messages": [HELLO, change("addition", "late")]}
INLINE = {
    "role": "system",
    "content": [{"type": "tool_addition", "tool": {"type": "tool_definition", "definition": PAY}}],
}
FORCED = BOTH | {"model": "claude-haiku-5-5", "tool_choice": {"type": "tool", "name": "find"}}


@rules(
    ("should match pattern", {"tools": [tool("a-b_1")]}, {"tools": [tool("a.b")]}),
    ("{1,128}", {"tools": [tool("a" * 128)]}, {"tools": [tool("a" * 129)]}),
    ("must be unique", {"tools": [FIND, PAY]}, {"tools": [FIND, FIND]}),
    (
        "input_schema: Field required",
        {"tools": [{"type": "bash_20250124", "name": "bash"}]},
        {"tools": [{"name": "bash"}]},
    ),
    (
        "at the top level",
        {"tools": [tool("a", input_schema=SCHEMA | {"properties": {"x": {"anyOf": [SCHEMA]}}})]},
        {"tools": [tool("a", input_schema=SCHEMA | {"anyOf": [SCHEMA]})]},
    ),
    ("All tools cannot be deferred", BOTH, {"tools": [LATE]}),
    ("cannot use prompt caching", {"tools": [FIND | MARK, LATE]}, {"tools": [FIND, LATE | MARK]}),
    ("defer_loading.", BOTH | {"model": "claude-haiku-4-5"}, {"model": "claude-opus-4-1"}),
    ("does not support", BOTH | {"model": "scripted"}, {"model": "claude-sonnet-4-20250514"}),
    (
        "does not support tool_reference",
        {"tools": [FIND]} | answered(result(reference("find"))),
        {"model": "claude-3-7-sonnet-latest"},
    ),
    ("Tool reference 'late' not found", FOUND, {"tools": [FIND]}),
    (
        "cannot be mixed",
        BOTH | answered(result(reference("late")), text("Found.")),
        answered(result(reference("late"), text("Found."))),
    ),
    ("without `tool_result`", answered(result()), answered(text("Go on."))),
    ("immediately after: t1", answered(result(), text("So")), answered(text("So"), result())),
    (
        "messages.1: `tool_use` ids",
        {"messages": [HELLO, USE, USE | {"content": "Wait."}, user(result())]},
        {"messages": [HELLO, USE]},
    ),
    ("unexpected `tool_use_id`", answered(result()), answered(result(), result(to="t2"))),
    ("a single result", answered(result()), answered(result(), result())),
    ("unknown tool 'late'", ADDED, {"tools": [FIND]}),
    ("not supported on this model", ADDED, {"model": "claude-sonnet-5"}),
    (TOOL_CHANGES_BETA, ADDED, {"betas": []}),
    (
        INLINE_TOOLS_BETA,
        BOTH
        | {"betas": [INLINE_TOOLS_BETA], "messages": [HELLO, INLINE, change("removal", "pay")]},
        {"betas": [TOOL_CHANGES_BETA]},
    ),
    ("belongs in a system message", ADDED, {"messages": [*ADDED["messages"], HELLO]}),
    ("while providing tools", FORCED, {"tools": []}),
    ("Tool 'find' not found", FORCED, {"tools": [PAY]}),
    ("not supported for this model", FORCED, {"model": OPUS}),
    (
        "Thinking may not be enabled",
        FORCED | {"model": "claude-sonnet-4-5"},
        {"thinking": {"type": "enabled", "budget_tokens": 1024}},
    ),
    ("Extra inputs", {"thinking": DROP, "betas": [BINDING_BETA]}, {"betas": []}),
)
def test_anthropics_rules(claude, phrase, good, bad):
    assert_rule(claude, phrase, good, bad)


def test_anthropic_defers_ten_thousand_tools(claude):
    tools = [FIND, *(LATE | {"name": f"t{n}"} for n in range(10_000))]
    # As `extra_body`, which the SDK does not spend seconds on.
    good, bad = ({"extra_body": {"tools": sent}} for sent in (tools, [*tools, LATE]))
    assert_rule(claude, "At most 10000", good, bad)


def test_what_claude_can_see(claude, server):
    claude(**BOTH)
    claude(**FOUND)
    claude(**ADDED)
    changes = [HELLO, INLINE, change("removal", "find")]
    claude(**BOTH, betas=[INLINE_TOOLS_BETA], messages=changes)
    seen = [request.callable_names for request in server.requests]
    assert seen == [["find"], ["find", "late"], ["find", "late"], ["pay"]]
    assert [request.loaded_names for request in server.requests] == [["find"]] * 4


def said(reply):
    return {"role": "assistant", "content": [block.to_dict() for block in reply.content]}


def talk(claude, turns, **options):
    messages = [HELLO]
    for _ in range(turns):
        messages = [*messages, said(claude(messages=messages, **options)), HELLO]
    return messages


def without_thinking(messages, *places):
    return [
        m | {"content": m["content"][1:]} if at in places else m for at, m in enumerate(messages)
    ]


@pytest.mark.parametrize(
    ("model", "first"),
    [
        ("claude-fable-5-1", "thinking"),
        ("us.anthropic.claude-sonnet-5-5", "thinking"),
        ("claude-mythos-5-1", "text"),
        ("claude-opus-5", "text"),
        ("scripted", "text"),
    ],
)
def test_only_a_model_that_binds_thinks(claude, model, first):
    assert claude(model=model).content[0].type == first


START = {"system": "Be brief.", "tools": [FIND, PAY, LATE]}


@pytest.mark.parametrize(
    "later",
    [
        {"tools": [LATE, PAY, FIND]},
        {"tools": [FIND, PAY, LATE, LATE | {"name": "later"}]},
        {"tools": [FIND, PAY, LATE | {"description": "Reworded"}]},
        {"tools": [FIND, PAY]},
        {"tools": [FIND | MARK, PAY | {"defer_loading": False}, LATE]},
        {"system": [text(" Be brief.\n") | MARK]},
        {"max_tokens": 7, "tool_choice": {"type": "none"}},
    ],
)
def test_what_leaves_thinking_valid(claude, later):
    messages = talk(claude, 2, **START)
    claude(**START | later, messages=[user(text("Hello") | MARK), *messages[1:]])


@pytest.mark.parametrize(
    ("later", "part"),
    [
        ({"tools": [FIND, PAY, LATE, tool("new")]}, "tools"),
        ({"tools": [FIND, LATE]}, "tools"),
        ({"tools": [FIND, PAY | {"description": "Reworded"}, LATE]}, "tools"),
        ({"tools": [FIND, PAY, tool("late")]}, "tools"),
        ({"system": "Be kind."}, "system"),
    ],
)
def test_what_makes_thinking_stale(claude, later, part):
    messages = talk(claude, 1, **START)
    assert_rule(claude, f"{BOUND}. Changed: {part}.", START | {"messages": messages}, later)
    claude(**START | later, messages=without_thinking(messages, 1))


def test_an_edit_spoils_only_the_thinking_after_it(claude):
    messages = talk(claude, 2)
    messages[2] = user(text("Goodbye"))
    with refused(f"messages.3.content.0: Invalid `signature` in `thinking` block. {BOUND}"):
        claude(messages=messages)
    claude(messages=without_thinking(messages, 3))


def test_a_deferred_tool_is_bound_from_its_reference_on(claude, server):
    server.script(call("find"))
    reply = claude(tools=[FIND])
    messages = [HELLO, said(reply), user(result(reference("late"), to=reply.content[1].id))]
    messages += [said(claude(**BOTH, messages=messages)), HELLO]
    reworded = {"tools": [FIND, LATE | {"description": "Reworded"}]}
    assert_rule(claude, "messages.3.content.0", BOTH | {"messages": messages}, reworded)


def test_thinking_may_be_cut_from_the_ends_but_not_the_middle(claude):
    messages = talk(claude, 3)
    for places in (1,), (1, 3), (5,), (1, 5), (1, 3, 5):
        claude(messages=without_thinking(messages, *places))
    with refused(BOUND):
        claude(messages=without_thinking(messages, 3))


def test_thinking_that_was_left_out_cannot_come_back(claude):
    messages = talk(claude, 1)
    messages += [said(claude(messages=without_thinking(messages, 1))), HELLO]
    claude(messages=without_thinking(messages, 1))
    with refused(BOUND):
        claude(messages=messages)


@pytest.mark.parametrize(
    ("field", "phrase"), [("thinking", "cannot be modified"), ("signature", "Invalid `signature`")]
)
def test_a_thinking_block_must_come_back_intact(claude, field, phrase):
    messages = talk(claude, 1)
    messages[1]["content"][0][field] = "other"
    with refused(phrase):
        claude(messages=messages)


def test_drop_block_reports_the_stale_blocks_and_keeps_later_ones(claude):
    messages = talk(claude, 2, tools=[FIND])
    options = {"tools": [FIND, PAY], "betas": [BINDING_BETA]}
    for _ in range(2):
        reply = claude(messages=messages, thinking=DROP, **options)
        assert [(gone.path, gone.reason) for gone in reply.input_transformations] == [
            (f"messages.{at}.content.0", "prefix_binding_mismatch") for at in (1, 3)
        ]
        messages += [said(reply), HELLO]
    with refused(BOUND):
        claude(messages=messages, **options)
    reply = claude(messages=without_thinking(messages, 1, 3), **options)
    assert reply.input_transformations == []


def test_streamed_thinking_is_signed(claude, clients):
    with clients[0].messages.stream(model=OPUS, max_tokens=99, messages=[HELLO]) as stream:
        kinds = [event.delta.type for event in stream if event.type == "content_block_delta"]
        messages = [HELLO, said(stream.get_final_message()), HELLO]
    assert kinds[:4] == ["thinking_delta", "thinking_delta", "signature_delta", "text_delta"]
    assert_rule(claude, BOUND, {"messages": messages}, {"tools": [FIND]})


def chat_tool(name, **more):
    return {"type": "function", "function": {"name": name, "parameters": SCHEMA} | more}


def chat_tools(count):
    return {"tools": [chat_tool(f"t{n}") for n in range(count)]}


def chat_result(to="c1"):
    return {"role": "tool", "tool_call_id": to, "content": "Paid."}


ROUTED = "anthropic/claude-opus-5.6"
CHAT_CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "t0", "arguments": "{}"}}],
}
CHAT_ANSWERED = {"messages": [HELLO, CHAT_CALL, chat_result()]}
T1 = {"type": "function", "function": {"name": "t1"}}
ALLOWED = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [T1]}}


@rules(
    ("array with maximum length 128", chat_tools(128), chat_tools(129)),
    ("array too long", chat_tools(129) | {"model": ROUTED}, {"model": "scripted"}),
    ("empty array", {}, {"tools": []}),
    (
        "does not match pattern",
        {"tools": [chat_tool("a-b", description="long " * 999)]},
        {"tools": [chat_tool("a.b")]},
    ),
    ("maximum length 64", {"tools": [chat_tool("a" * 64)]}, {"tools": [chat_tool("a" * 65)]}),
    ("'tool_choice' is only", chat_tools(1) | {"tool_choice": "none"}, {"tools": openai.omit}),
    (
        "'parallel_tool_calls' is only",
        chat_tools(1) | {"parallel_tool_calls": False},
        {"tools": openai.omit},
    ),
    ("no function named 't1'", chat_tools(2) | {"tool_choice": T1}, chat_tools(1)),
    ("in the 'tools' parameter", chat_tools(2) | {"tool_choice": ALLOWED}, chat_tools(1)),
    ("did not have response messages: c1", CHAT_ANSWERED, {"messages": [HELLO, CHAT_CALL]}),
    ("must be followed", CHAT_ANSWERED, {"messages": [HELLO, CHAT_CALL, HELLO, chat_result()]}),
    ("must be a response", CHAT_ANSWERED, {"messages": [HELLO, chat_result()]}),
)
def test_chats_rules(chat, phrase, good, bad):
    assert_rule(chat, phrase, good, bad)


def test_claude_binds_its_thinking_behind_a_chat_gateway(chat, server):
    server.script(call("t0", amount=1))
    message = chat(model=ROUTED, **chat_tools(2)).choices[0].message.to_dict()
    messages = [HELLO, message, chat_result(message["tool_calls"][0]["id"])]
    good = chat_tools(2) | {"model": ROUTED, "messages": messages}
    messages += [chat(**good).choices[0].message.to_dict(), HELLO]
    message["tool_calls"][0]["function"]["arguments"] = '{ "amount": 1.0 }'
    assert_rule(chat, BOUND, good, chat_tools(3))
    assert_rule(chat, BOUND, good, {"messages": [{"role": "system", "content": "Hi"}, *messages]})
    del messages[1]["reasoning_details"], messages[3]["reasoning_details"]
    chat(**good | chat_tools(3))


def test_a_chat_stream_carries_the_signature(chat):
    deltas = [chunk.choices[0].delta.to_dict() for chunk in chat(model=ROUTED, stream=True)]
    message = deltas[1] | {"role": "assistant", "content": "Done."}
    good = {"model": ROUTED, "messages": [HELLO, message, HELLO]}
    assert_rule(chat, BOUND, good, chat_tools(1))


def function(name, **more):
    return {"type": "function", "name": name, "parameters": SCHEMA} | more


def space(*tools):
    return {"type": "namespace", "name": "shop", "description": "A shop", "tools": list(tools)}


def items(*more):
    return {"input": [HELLO, *more]}


def output(to="c1"):
    return {"type": "function_call_output", "call_id": to, "output": "Paid."}


HIDDEN = function("pay", defer_loading=True)
HOSTED = {"type": "tool_search"}
OWN = HOSTED | {"execution": "client", "description": "Find tools", "parameters": SCHEMA}
CALL = {"type": "function_call", "call_id": "c1", "name": "pay", "arguments": "{}"}
SEARCH = {"type": "tool_search_call", "call_id": "s1", "execution": "client", "arguments": {}}
HITS = {"type": "tool_search_output", "call_id": "s1", "execution": "client", "tools": [HIDDEN]}
EXTRA = {"type": "additional_tools", "role": "developer", "tools": [function("pay")]}
FORCE_PAY = {"tool_choice": {"type": "function", "name": "pay"}}


@rules(
    ("does not match pattern", {"tools": [function("a-b")]}, {"tools": [space(function("a.b"))]}),
    ("maximum length 128", {"tools": [function("a" * 128)]}, {"tools": [function("a" * 129)]}),
    ("require tools.tool_search", {"tools": [HIDDEN, HOSTED]}, {"tools": [HIDDEN]}),
    ("Deferred tools require", {"tools": [space(function("a"))]}, {"tools": [space(HIDDEN)]}),
    ("at least one deferred tool", {"tools": [OWN]}, {"tools": [HOSTED]}),
    ("needs a description", {"tools": [OWN]}, {"tools": [OWN | {"description": None}]}),
    ("with gpt-5-mini", {"tools": [OWN], "model": "gpt-5.4-mini"}, {"model": "gpt-5-mini"}),
    ("with gpt-5.4-nano", {"tools": [OWN], "model": "gpt-6-sol"}, {"model": "gpt-5.4-nano"}),
    ("with o3", {"tools": [OWN], "model": "scripted"}, {"model": "o3"}),
    ("only 'developer'", items(EXTRA) | {"model": "gpt-4o"}, items(EXTRA | {"role": "user"})),
    ("Tool choice 'pay' not found", FORCE_PAY | {"tools": [function("pay")]}, {"tools": []}),
    ("not found in 'tools'", FORCE_PAY | items(EXTRA), {"model": "gpt-5.5"}),
    ("No tool output found for function call c1", items(CALL, output()), items(CALL)),
    ("No tool call found for function call output", items(CALL, output()), items(output())),
    ("No tool output found for tool search call s1", items(SEARCH, HITS), items(SEARCH)),
    ("No tool call found for tool search output", items(SEARCH, HITS), items(HITS)),
    (
        "Missing namespace for function_call 'pay'",
        items(EXTRA, CALL | {"namespace": "pay"}, output()),
        items(EXTRA, CALL, output()),
    ),
    (
        "in the default namespace",
        items(CALL, output()) | {"tools": [function("pay")]},
        {"tools": [space(function("pay"))]},
    ),
)
def test_responses_rules(respond, phrase, good, bad):
    assert_rule(respond, phrase, good, bad)


def test_responses_takes_no_tools_or_many(respond):
    respond(tools=[], tool_choice="auto", parallel_tool_calls=False)
    respond(extra_body={"tools": [function(f"t{n}") for n in range(600)]})


@pytest.mark.parametrize("in_conversation", [False, True])
def test_a_held_history_counts(respond, server, in_conversation):
    held = {"conversation": "conv_1"} if in_conversation else {}
    server.script(call("pay"))
    first = respond(**items(EXTRA), **held)
    good = (held or {"previous_response_id": first.id}) | items(output(first.output[0].call_id))
    with refused("No tool output found"):
        respond(**good | items())
    respond(**good)
    assert server.requests[-1].callable_names == ["pay"]


def test_an_output_needs_no_call_only_where_the_history_is_unknown(respond):
    good = items(output()) | {"previous_response_id": "resp_elsewhere"}
    assert_rule(respond, "No tool call found", good, {"previous_response_id": respond().id})


@pytest.mark.parametrize(
    ("options", "loaded", "seen", "namespace"),
    [
        ({"tools": [function("pay")]}, ["pay"], ["pay"], None),
        ({"tools": [space(function("pay"))]}, ["pay"], ["pay"], "shop"),
        ({"tools": [space(HIDDEN), HOSTED]}, ["tool_search"], ["tool_search"], "shop"),
        (items(SEARCH, HITS) | {"tools": [OWN]}, ["tool_search"], ["tool_search", "pay"], "pay"),
        (items(SEARCH, HITS | {"tools": [space(HIDDEN)]}), [], ["pay"], "shop"),
        (items(EXTRA), [], ["pay"], "pay"),
    ],
)
def test_what_gpt_can_see_and_how_it_calls(respond, server, options, loaded, seen, namespace):
    server.script(call("pay"))
    assert respond(**options).output[0].namespace == namespace
    [request] = server.requests
    assert (request.loaded_names, request.callable_names) == (loaded, seen)


def test_a_scripted_call_may_name_its_namespace(respond, server):
    server.script(Call("pay", {}, namespace="bank"))
    *_, last = respond(stream=True)
    assert last.response.output[0].namespace == "bank"


def test_a_refusal_has_the_providers_shape_and_takes_no_item(claude, chat, server):
    server.script("First.")
    with refused("empty array") as by_openai:
        chat(tools=[], stream=True)
    error = by_openai.value
    assert (error.type, error.param, error.code) == (
        "invalid_request_error",
        "tools",
        "empty_array",
    )
    with refused("unique") as by_anthropic:
        claude(tools=[FIND, FIND])
    inner = {"type": "invalid_request_error", "message": "tools: Tool names must be unique."}
    assert by_anthropic.value.body == {"type": "error", "error": inner}
    assert (server.refused, server.requests) == ([error.body["message"], inner["message"]], [])
    assert chat().choices[0].message.content == "First."
    server.reset()
    assert server.refused == []
