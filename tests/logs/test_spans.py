import csv
import json
import random

import pytest

from agent_tool_router import TraceError
from agent_tool_router.logs import Log
from tests.support.messages import write_lines

EXPECTED = [
    ("Plan a trip", (("flights", "hotels"),), ()),
    ("Book it", (("book",),), ("flights", "hotels")),
]


def summary(source):
    return [(trace.query, trace.calls, trace.history) for trace in Log(source)]


@pytest.fixture(scope="module")
def recorded():
    """The spans of a real Pydantic AI agent over two turns, in which one call fails."""
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from pydantic_ai import Agent, ModelRetry, Tool
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.models.instrumented import InstrumentationSettings

    def record(**settings):
        script = iter([["flights", "hotels"], [], ["pay"], ["book"], []])

        def model(messages, info):
            return ModelResponse([ToolCallPart(n, {}) for n in next(script)] or [TextPart("Done")])

        def pay():
            raise ModelRetry("The card was refused")

        names = ("flights", "hotels", "book")
        tools = [Tool(lambda: "ok", name=name, description=f"About {name}.") for name in names]
        exporter, provider = InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        agent = Agent(FunctionModel(model), tools=[*tools, pay])
        agent.instrument = InstrumentationSettings(tracer_provider=provider, **settings)
        first = agent.run_sync("Plan a trip")
        agent.run_sync("Book it", message_history=first.all_messages())
        spans = list(exporter.get_finished_spans())
        random.Random(0).shuffle(spans)
        return spans

    return record


def otlp(spans):
    """An export, as protobuf writes OTLP's own messages in JSON."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    export = TracesData()
    scope = export.resource_spans.add().scope_spans.add()
    for span in spans:
        added = scope.spans.add(
            name=span.name,
            trace_id=span.context.trace_id.to_bytes(16),
            span_id=span.context.span_id.to_bytes(8),
            start_time_unix_nano=span.start_time,
            end_time_unix_nano=span.end_time,
            status={"code": span.status.status_code.value},
        )
        for key, value in span.attributes.items():
            added.attributes.add(key=key, value={"string_value": str(value)})
    return MessageToDict(export)


@pytest.mark.parametrize("form", ["otlp", "otlp lines", "console", "csv", "parquet"])
def test_the_spans_of_a_real_agent(recorded, tmp_path, form):
    spans = recorded()
    flat = [
        {"trace_id": str(span.context.trace_id), "span_id": str(span.context.span_id)}
        | {"start_time": span.start_time, "status_code": span.status.status_code.name}
        | {f"attributes.{key}": str(value) for key, value in span.attributes.items()}
        for span in spans
    ]
    columns = list(dict.fromkeys(key for row in flat for key in row))
    if form == "otlp":
        (tmp_path / "a.json").write_text(json.dumps(otlp(spans), indent=1))
    elif form == "otlp lines":
        write_lines(tmp_path / "a.json", [otlp(spans[:3]), otlp(spans[3:6])])
        write_lines(tmp_path / "b.jsonl", [otlp(spans[4:])])
    elif form == "console":
        (tmp_path / "a.json").write_text("\n".join(span.to_json() for span in spans))
    elif form == "csv":
        with (tmp_path / "a.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(flat)
    else:
        import pyarrow.parquet

        table = pyarrow.table({key: [row.get(key) for row in flat] for key in columns})
        pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    log = Log(tmp_path)
    traces = list(log)
    assert [(trace.query, trace.calls, trace.history) for trace in traces] == EXPECTED
    assert traces[0].task == traces[1].task
    assert log.tools["hotels"].description == "About hotels."


def test_spans_that_hold_only_what_is_new(recorded):
    rows = [json.loads(span.to_json()) for span in recorded(include_message_history=False)]
    assert sorted(found[:2] for found in summary(rows)) == sorted(item[:2] for item in EXPECTED)


def test_spans_without_content_are_reported(recorded):
    with pytest.raises(TraceError, match="turn on content capture"):
        summary([otlp(recorded(include_content=False))])


def span(start, end, attributes, **rest):
    times = {"start_time": start, "end_time": end}
    return {"trace_id": "t", "span_id": f"{start}-{end}", **times, "attributes": attributes, **rest}


def asked(start, operation, *later):
    messages = [{"role": "user", "parts": [{"type": "text", "content": "go"}]}, *later]
    attributes = {"gen_ai.operation.name": operation, "gen_ai.input.messages": messages}
    return span(start, start + 1, attributes)


def executed(start, end, name, **rest):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(start, end, attributes, **rest)


def test_executions_that_overlap_were_called_together():
    rows = [
        executed(9, 10, "c"),
        executed(7, 8, "broke", status={"code": 2}),
        executed(3, 5, "b"),
        span(1, 20, {"http.method": "POST"}),
        executed(2, 4, "a"),
        asked(1, "invoke_agent"),
    ]
    assert summary(rows) == [("go", (("a", "b"), ("c",)), ())]


def test_executions_after_one_call_of_the_model_were_called_together():
    tools = [executed(3, 4, "a"), executed(5, 6, "b"), executed(9, 10, "c")]
    assert summary([*tools, asked(1, "chat"), asked(7, "chat")]) == [
        ("go", (("a", "b"), ("c",)), ())
    ]


@pytest.mark.parametrize("in_call", [None, "call_0"])
@pytest.mark.parametrize("in_span", [None, "call_0"])
def test_without_distinct_ids_the_nth_execution_is_of_the_nth_call(in_call, in_span):
    call = {"role": "assistant", "parts": [{"type": "tool_call", "name": "a", "id": in_call}]}
    tools = [executed(3, 4, "a", status="ERROR"), executed(7, 8, "a")]
    for tool in tools:
        tool["attributes"]["gen_ai.tool.call.id"] = in_span
    chats = [asked(1, "chat"), asked(5, "chat", call), asked(9, "chat", call, call)]
    assert summary(tools + chats) == [("go", (("a",),), ())]


def test_numbered_attributes():
    attributes = {
        "gen_ai.prompt.0.role": "system",
        "gen_ai.prompt.0.content": "Be brief.",
        "gen_ai.prompt.10.role": "user",
        "gen_ai.prompt.10.content": '[{"type": "text", "text": "go"}]',
        "gen_ai.prompt.2.role": "user",
        "gen_ai.prompt.2.content": "hello",
        "gen_ai.completion.0.tool_calls.0.name": "a",
        "gen_ai.completion.0.tool_calls.1.name": "b",
        "llm.request.functions.0.name": "a",
        "llm.request.functions.0.parameters": '{"type": "object"}',
    }
    log = Log([span(1, 2, attributes)])
    assert [(t.context, t.query, t.calls) for t in log] == [(("hello",), "go", (("a", "b"),))]
    assert log.tools["a"].parameters == {"type": "object"}


def test_structured_messages_in_an_event():
    def typed(value):
        if isinstance(value, list):
            return {"arrayValue": {"values": [typed(item) for item in value]}}
        return {"kvlistValue": {"values": pairs(value)}} if isinstance(value, dict) else text(value)

    def text(value):
        return {"stringValue": value}

    def pairs(value):
        return [{"key": key, "value": typed(item)} for key, item in value.items()]

    call = {"role": "assistant", "parts": [{"type": "tool_call", "name": "a"}]}
    event = {"attributes": pairs(asked(1, "chat", call)["attributes"])}
    assert summary([span(1, 2, [], events=[event])]) == [("go", (("a",),), ())]


def test_a_bad_span_has_its_place_and_spares_the_others(tmp_path):
    bad = span(5, 6, {"gen_ai.input.messages": '[{"role": "us'})
    spans = [asked(1, "chat"), bad, executed(3, 4, "a")]
    path = write_lines(
        tmp_path / "a.jsonl", [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}]
    )
    errors = []
    assert [trace.tools for trace in Log(path, on_error=errors.append)] == [("a",)]
    assert "a.jsonl:1: span 2: 'gen_ai.input.messages' is not valid JSON" in str(errors[0])


def mcp_span(start, end, name, kind, parent=None, **rest):
    row = executed(start, end, name, kind=kind, parent_id=parent, **rest)
    row["attributes"]["mcp.method.name"] = "tools/call"
    return row


def calling(*names):
    parts = [{"type": "tool_call", "name": name, "id": f"id-{name}"} for name in names]
    return {"role": "assistant", "parts": parts}


@pytest.mark.parametrize("in_messages", [False, True])
@pytest.mark.parametrize("status", ["OK", "ERROR"])
@pytest.mark.parametrize(
    "outer",
    [
        [executed(3, 8, "fs_read")],
        [mcp_span(3, 8, "fs_read", "SpanKind.CLIENT")],
        [executed(3, 9, "fs_read"), mcp_span(4, 8, "read", 3, "3-9")],
    ],
)
@pytest.mark.parametrize("parent", ["3-8", "a span of the transport"])
def test_an_mcp_call_is_learned_once_under_the_agents_name(outer, parent, status, in_messages):
    server = mcp_span(5, 6, "read", "SPAN_KIND_SERVER", parent, status=status)
    chat = asked(1, "chat", *[calling("fs_read")] * in_messages)
    assert summary([chat, *outer, server]) == [("go", (("fs_read",),), ())] * (status == "OK")


def test_a_servers_span_alone_is_matched_to_the_agents_call():
    rows = [asked(1, "chat", calling("fs__read")), mcp_span(5, 6, "read", 2)]
    assert summary(rows) == [("go", (("fs__read",),), ())]


@pytest.mark.parametrize(
    ("later", "chosen"),
    [([], "a"), ([executed(3, 4, "b")], "b"), ([asked(5, "chat", calling("b"))], "b")],
)
def test_two_choices_of_a_reply_are_not_two_calls(later, chosen):
    chat = asked(1, "chat")
    chat["attributes"]["gen_ai.output.messages"] = [calling("a"), calling("b")]
    assert summary([chat, *later]) == [("go", ((chosen,),), ())]


def test_numbered_choices_are_not_two_calls():
    choices = {f"gen_ai.completion.{at}.tool_calls.0.name": name for at, name in enumerate("ab")}
    assert summary([span(1, 2, {"gen_ai.prompt.0.content": "go", **choices})]) == [
        ("go", (("a",),), ())
    ]


@pytest.mark.parametrize("status", ["StatusCode.ERROR", "timed_out", 500, '{"code": 2}'])
def test_any_status_of_failure_counts(status):
    assert summary([asked(1, "chat"), executed(3, 4, "a", status=status)]) == []


def test_a_respelled_name_is_a_copy_and_a_later_call_is_not():
    agents = executed(3, 8, "gh_create_issue")
    rows = [
        asked(1, "chat"),
        agents,
        mcp_span(4, 7, "create-issue", 3),
        mcp_span(20, 21, "issue", 3),
    ]
    assert summary(rows) == [("go", (("gh_create_issue",), ("issue",)), ())]


def test_a_reply_in_two_messages_is_one_choice():
    chat, text = asked(1, "chat"), {"role": "assistant", "content": "One moment."}
    chat["attributes"]["gen_ai.output.messages"] = [text, calling("a")]
    assert summary([chat]) == [("go", (("a",),), ())]


def test_a_call_whose_status_is_not_understood_is_reported_and_not_learned():
    errors = []
    rows = [asked(1, "chat", calling("a")), executed(3, 4, "a", status="Fehler")]
    assert list(Log(rows, on_error=errors.append)) == []
    assert "does not say whether the call succeeded" in str(*errors)
