import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_tool_router import Tool, Trace, TraceError
from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.logs import Log
from tests.support.messages import calls, reply, result, user, write_lines

SCHEMA = {"type": "object", "properties": {"port": {"type": "string"}}}
TIDES = {"name": "tides", "description": "Tide times.", "parameters": SCHEMA}
NESTED = {"type": "function", "function": TIDES}
ASK = "High tide in Brest?"
CALL = {"name": "tides", "arguments": {"port": "Brest"}}
TAGGED = f"<tool_call>\n{json.dumps(CALL)}\n</tool_call>"
ITEM = {"type": "function_call", "call_id": "a", "name": "tides", "arguments": "{}"}


def turns(*pairs):
    return [{"from": speaker, "value": value} for speaker, value in pairs]


def summary(source):
    return [(trace.query, trace.calls) for trace in Log(source)]


LAYOUTS = {
    "trace": {"query": ASK, "calls": ["tides"], "tools": [TIDES]},
    "chat": {
        "messages": [user(ASK), calls(a="tides")],
        "tools": [NESTED, {"type": "web_search_20250305", "name": "web_search"}],
    },
    "chat exchange": {
        "request": {"messages": [user(ASK)], "tools": [NESTED]},
        "response": {"choices": [{"message": calls(a="tides")}]},
        "trace_id": "1",
        "span_id": "2",
    },
    "responses exchange": {
        "request": {"input": ASK, "tools": [{"type": "function", **TIDES}, {"type": "web_search"}]},
        "response": {"output": [ITEM]},
    },
    "responses row": {"input": [user(ASK)], "output": [ITEM], "tools": [TIDES]},
    "anthropic exchange": {
        "messages": [user(ASK)],
        "tools": [{"name": "tides", "description": "Tide times.", "input_schema": SCHEMA}],
        "response": reply([{"type": "tool_use", "id": "a", "name": "tides", "input": {"n": 1}}]),
    },
    "json in text": {
        "messages": json.dumps([user(ASK), calls(a="tides")]),
        "tools": json.dumps([NESTED]),
    },
    "sharegpt": {
        "conversations": turns(
            ("human", ASK),
            ("function_call", json.dumps(CALL)),
            ("observation", "06:12"),
            ("gpt", "[Source](x) says 06:12 (local)"),
        ),
        "tools": json.dumps([TIDES]),
    },
    "hermes": {
        "conversations": turns(
            ("system", 'Call like <tool_call>\n{"name": <name>}\n</tool_call>'),
            ("human", ASK),
            ("gpt", TAGGED),
        ),
        "tools": json.dumps([NESTED]),
    },
    "hermes in chat": {
        "messages": [
            {"role": "system", "content": f"<tools>{json.dumps([NESTED])}</tools>"},
            user(ASK),
            reply(TAGGED),
            user("<tool_response>06:12</tool_response>"),
        ]
    },
    "toolace": {
        "system": f"Tools [v2]:\n{json.dumps([TIDES]).replace('object', 'dict')}. Use [f(a=1)]",
        "conversations": turns(("user", ASK), ("assistant", '[tides(port="Brest")]')),
    },
    "xlam": {
        "query": ASK,
        "answers": json.dumps([CALL]),
        "tools": json.dumps([TIDES | {"parameters": SCHEMA["properties"]}]),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("medium", ["rows", "jsonl", "parquet"])
def test_each_layout_gives_the_trace_and_the_tool(tmp_path, layout, medium):
    source = [LAYOUTS[layout]]
    if medium == "jsonl":
        source = write_lines(tmp_path / "a.jsonl", source)
    elif medium == "parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(source), tmp_path / "a.parquet")
        source = tmp_path / "a.parquet"
    log = Log(source)
    assert [(trace.query, trace.calls) for trace in log] == [(ASK, (("tides",),))]
    assert log.tools == {"tides": Tool("tides", "Tide times.", SCHEMA)}


def test_version_1_of_our_format(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text(
        '{"version": 1, "query": "pay", "calls": ["a", ["b", "c"]], "context": ["hi"], '
        '"history": ["z"], "task": "7"}\n{"query": "thanks", "calls": []}\n'
    )
    assert list(Log(path)) == [
        Trace("pay", (("a",), ("b", "c")), ("hi",), ("z",), "7"),
        Trace("thanks", ()),
    ]


def test_csv(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        "Request,Tool name,Context,History,Status,Session ID\n"
        "[urgent] 007,pay,,,ok,s1\n"
        'both,"a, b",[draft] hello,"x, y",,\n'
        'listed,"[\'a\', \'b\']","[""one"", ""two""]",[],,\n'
        "broke,pay,,,ERROR,\n"
        "thanks,,,,,\n"
    )
    assert list(Log(path)) == [
        Trace("[urgent] 007", (("pay",),), task="s1"),
        Trace("both", (("a", "b"),), ("[draft] hello",), ("x", "y")),
        Trace("listed", (("a", "b"),), ("one", "two")),
        Trace("thanks", ()),
    ]


@pytest.mark.parametrize(
    ("failed", "fine"),
    [
        ({"status": "Failed"}, {"status": "ok"}),
        ({"is_error": True}, {"is_error": None}),
        ({"Success": 0.0}, {"Success": 1.0}),
        ({"error": "timed out"}, {"error": ""}),
    ],
)
def test_a_failed_call_is_no_answer_and_no_request_that_needs_none(failed, fine):
    rows = [{"query": "a", "tool": "f"} | failed, {"query": "b", "tool": "f"} | fine]
    rows += [
        {"query": "c", "calls": [{"name": "f"} | failed]},
        {"query": "d", "calls": [{"name": "f"} | failed, {"name": "g"} | fine]},
    ]
    assert summary(rows) == [("b", (("f",),)), ("d", (("g",),))]


def test_an_empty_cell_of_any_table_means_no_call():
    rows = [{"User query": "a", "Tool name": None}, {"prompt": "b", "tool": "", "role": "user"}]
    assert summary(rows) == [("a", ()), ("b", ())]


def test_labelled_rows_can_be_learned_from(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('query,tool,gold\none,x,"a, b"\ntwo,x,"[[""c"", ""d""]]"\nthanks,,\n')
    assert summary(path) == [("one", (("a", "b"),)), ("two", (("c",),)), ("thanks", ())]


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": ASK, "tool": "tides"},
        {"input": [user(ASK)], "output": [ITEM]},
        {"trajectory": [user(ASK), ITEM]},
    ],
)
def test_a_row_with_the_id_of_a_span_is_not_taken_for_one(row):
    assert summary([row | {"span_id": "2"}]) == [(ASK, (("tides",),))]


def test_spans_of_another_convention_are_not_passed_over_in_silence(caplog):
    assert summary([{"span_id": "2", "attributes": {"llm.model_name": "x"}}]) == []
    assert "traces[0]: no span was read" in caplog.text


def test_a_pasted_document_is_cut_to_what_a_router_takes():
    text = f"first {'x' * MAX_TEXT_CHARS} last"
    (trace,) = Log([{"query": text, "calls": ["a"], "context": [text]}])
    assert trace.context == (trace.query,)
    assert (len(trace.query), trace.query[:5], trace.query[-4:]) == (
        MAX_TEXT_CHARS,
        "first",
        "last",
    )


def test_a_request_after_the_notes_of_a_harness_is_kept():
    note = "<system-reminder>\nBe brief.</system-reminder>\n"
    row = [user("one"), reply(), user(f"{note}{note}two"), calls(a="f"), user(note), calls(b="g")]
    assert summary([row]) == [("two", (("f",), ("g",)))]


def test_hermes_blocks_are_one_group_and_each_has_its_result():
    def block(tag, value):
        return f"<{tag}>\n{value}\n</{tag}>\n"

    said = (
        '<think>Maybe <tool_call>{"name": "no"}</tool_call></think>'
        + block("tool_call", json.dumps({"name": "a", "arguments": {"x": "</tool_call>"}}))
        + block("tool_call", {"arguments": {}, "name": "b"})
        + block("tool_call", json.dumps({"name": "c"}))
    )
    results = [{"name": "b", "content": {"error": "no"}}, {"name": "a", "content": "ok"}]
    heard = "".join(block("tool_response", json.dumps(item)) for item in results)
    row = turns(("human", "go"), ("gpt", said), ("tool", heard), ("gpt", "I use <tool_call> tags"))
    assert summary([row]) == [("go", (("a", "c"),))]


def toolace(*pairs):
    names = ["Tide Times API", "Tide", "geo/look-up", "Rates (v2.1)"]
    tools = json.dumps([{"name": name, "description": "x"} for name in names])
    return {"system": f"Functions:\n{tools}. Answer well.", "conversations": turns(*pairs)}


def test_toolace_names_are_matched_against_the_rows_tools():
    results = [{"name": "Tide Times API", "results": 1}, {"name": "geo/look-up", "results": {}}]
    row = toolace(
        ("user", "one"),
        ("assistant", '[Tide Times API(port="Brest"), geo/look-up(q="a, b), Tide(", n=(1, 2))]'),
        ("tool", json.dumps(results)),
        ("assistant", "[Note] that is all (for now)]"),
        ("user", "two"),
        ("assistant", "[Rates (v2.1)(of='l\\'or)'),Tide()]"),
        ("tool", json.dumps([{"name": "Rates (v2.1)", "results": {"error": "x"}}, {"a": 1}])),
    )
    assert summary([row]) == [("one", (("Tide Times API", "geo/look-up"),)), ("two", (("Tide",),))]


def test_sharegpt_parallel_calls():
    both = json.dumps([{"name": "a"}, {"name": "b"}])
    row = turns(("human", "go"), ("function_call", both), ("observation", '[1, {"error": "x"}]'))
    assert summary([row]) == [("go", (("a",),))]


def test_one_message_a_row(tmp_path):
    first, second = [user("one"), calls(a="f"), result("a")], [user("two"), ITEM]
    expected = [("one", (("f",),)), ("two", (("tides",),))]
    write_lines(tmp_path / "1.jsonl", first)
    (tmp_path / "2.json").write_text(json.dumps(second))
    assert summary(tmp_path) == expected
    assert [trace.context for trace in Log(tmp_path)] == [(), ()]
    mixed = [first[0], second[0], first[1], second[1]]
    rows = [row | {"session_id": number % 2} for number, row in enumerate(mixed)]
    assert summary(rows) == expected
    assert summary([("user", "one"), calls(a="f")]) == expected[:1]


def test_a_table_may_have_a_column_called_role():
    row = {"prompt": "pay", "tool_name": "a", "role": "admin", "input": '[{"n": 1}]'}
    assert summary([row]) == [("pay", (("a",),))]


def test_rows_inside_an_object(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"traces": [LAYOUTS["trace"], {"query": 1}]}))
    errors = []
    assert [trace.query for trace in Log(tmp_path, on_error=errors.append)] == [ASK]
    assert "a.json:1: traces[1]: expected" in str(errors[0])


def test_conversations_without_calls_are_no_errors():
    assert summary([[user("hi"), reply()], {"messages": []}, [], {"traces": []}]) == []


def test_a_description_replaces_a_bare_declaration():
    rows = [{"messages": [], "tools": [tool]} for tool in ({"name": "tides"}, TIDES, ["tides", ""])]
    log = Log(rows)
    list(log)
    assert log.tools["tides"].description == "Tide times."


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (3, "got int"),
        ("other.jsonl", "got str"),
        ({"q": "x", "gold": []}, r"the row has \['q', 'gold'\]"),
        ({"query": " ", "calls": ["a"]}, "the query is blank"),
        ({"query": "x", "calls": [1]}, "'calls' must hold tool names"),
        ({"query": "x", "calls": None}, "calls are null"),
        ({"query": "x", "answers": "[{"}, "'answers' is not valid JSON"),
        ({"query": "x", "answers": [{}]}, "'answers' must hold tool names"),
        ({"query": "x", "tools": [TIDES]}, "has no 'calls'"),
        ({"messages": [user("x")], "tools": [TIDES, {"description": "x"}]}, "has no name"),
        ({"messages": [user("x"), {"role": "bot"}]}, r"messages\[1\]: unknown role"),
        ({"messages": [calls(a="f")]}, "no text of the user's"),
        (turns(("human", "x"), ("function_call", "f(")), r"messages\[1\]: .* not valid JSON"),
        (turns(("human", "x"), ("gpt", '<tool_call>{"name": </tool_call>')), "not valid JSON"),
        (toolace(("user", "x"), ("assistant", "[Moon(a=1)]")), "one of the row's tools"),
        (toolace(("user", "x"), ("assistant", "[Tide(a=1]")), "no closing bracket"),
    ],
)
def test_a_bad_row_has_its_file_line_and_cause(tmp_path, row, cause):
    good = {"query": "x", "calls": ["a"]}
    path = write_lines(tmp_path / "a.jsonl", [good, row, good])
    with pytest.raises(TraceError, match=rf"a\.jsonl:2: .*{cause}"):
        list(Log(path))
    errors = []
    log = Log(path, on_error=errors.append)
    assert (len(list(log)), len(errors), log.tools) == (2, 1, {})


KEYS = st.sampled_from(
    [
        "query",
        "calls",
        "tool",
        "tools",
        "answers",
        "gold",
        "context",
        "history",
        "messages",
        "conversations",
        "request",
        "response",
        "input",
        "output",
        "choices",
        "message",
        "body",
        "from",
        "value",
        "role",
        "content",
        "type",
        "name",
        "function",
        "parameters",
        "data",
        "system",
        "resourceSpans",
        "attributes",
        "spanId",
        "events",
        "status",
        "start_time",
        "key",
        "gen_ai.input.messages",
        "gen_ai.tool.name",
        "gen_ai.tool.definitions",
        "gen_ai.prompt.0.role",
    ]
)
VALUES = st.recursive(
    st.sampled_from(
        [None, 1, "", "x", "[", "[{}]", "user", "gpt", "tool", "function_call", TAGGED]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=200)
@given(st.sampled_from([{}, *LAYOUTS.values()]), st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_row_is_read_or_refused(base, changes):
    with contextlib.suppress(TraceError):
        assert all(trace.query.strip() for trace in Log([base | changes]))
