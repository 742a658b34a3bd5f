"""A failed call is never learned, however the log says that it failed."""

import json

import pytest

from agent_tool_router import TraceError
from agent_tool_router.logs import Log
from tests.support.messages import calls, result, user

FAILED = {
    "is_error": ["t", "TRUE", "Y", "WAHR", "1.0"],
    "success": ["FALSCH", "f", "Faux", "0", "ЛОЖЬ"],
    "status": ["500", "404.0", "HTTP 429", "errored", "timed_out", "Not Found", "TimeoutError"],
    "Status Code": ["503"],
    "errorMessage": ["boom"],
    "is-error": ["true"],
    "error": ["no such order"],
}
SUCCEEDED = {
    "is_error": ["f", "FALSCH", "", r"\N"],
    "success": ["t", "VRAI", "NULL"],
    "status": ["200 OK", "completed successfully", "Success", r"\N"],
    "error": [r"\N", "f", "None"],
}


def cells(table):
    return [(column, value) for column, values in table.items() for value in values]


def read(tmp_path, text):
    (tmp_path / "log.csv").write_text(text, "utf-8")
    return [(t.query, t.tools, t.context, t.history, t.task) for t in Log(tmp_path / "log.csv")]


@pytest.mark.parametrize(("column", "value"), cells(FAILED))
def test_a_row_that_failed_gives_no_trace(tmp_path, column, value):
    assert read(tmp_path, f"query,tool,{column}\ngo,a,{value}\n") == []
    assert list(Log([{"query": "go", "calls": [{"name": "a", column: value}]}])) == []


@pytest.mark.parametrize(("column", "value"), cells(SUCCEEDED))
def test_a_row_that_succeeded_gives_one(tmp_path, column, value):
    assert read(tmp_path, f"query,tool,{column}\ngo,a,{value}\n") == [("go", ("a",), (), (), None)]


@pytest.mark.parametrize(
    ("column", "value"), [("status", "blue"), ("status", "0"), ("is_error", "2"), ("success", "eh")]
)
def test_a_value_that_is_not_understood_is_a_bad_row(tmp_path, column, value):
    with pytest.raises(TraceError, match=f"log.csv:2: '{column}' is '{value}', which does not say"):
        read(tmp_path, f"query,tool,{column}\ngo,a,{value}\n")


@pytest.mark.parametrize("null", [r"\N", "NULL"])
def test_a_databases_null_is_empty(tmp_path, null):
    text = f"query,tool,context,history,task\nnone,{null},{null},{null},{null}\n"
    assert read(tmp_path, text) == [("none", (), (), (), None)]


@pytest.mark.parametrize(
    "last", [",Total,2", "Total,,", "TOTAL:,2,2", ",Gesamt,2 calls", ",Total,", ",Total (2 rows),"]
)
def test_a_row_of_totals_is_no_trace(tmp_path, last):
    traces = read(tmp_path, f"day,query,tool\n1,Total,add_up\n{last}\n")
    assert [trace[:2] for trace in traces] == [("Total", ("add_up",))]
    assert list(Log([{"query": "Total", "tool": None, "seconds": 4.5}])) == []


@pytest.mark.parametrize(
    ("fields", "learned"),
    [
        ({"status": "timed_out"}, False),
        ({"error": "denied"}, False),
        ({"isError": True}, False),
        ({"is_error": "no such order"}, False),
        ({"status": {"code": 200, "error": None}}, True),
        ({"content": '{"status": 503, "message": "busy"}'}, False),
        ({"content": '{"tool_call_id": "1", "name": "a", "error": "denied"}'}, False),
        ({"is_error": "false"}, True),
    ],
)
def test_a_results_own_fields(fields, learned):
    assert len(list(Log([[user("go"), calls(c1="a"), result("c1") | fields]]))) == learned


@pytest.mark.parametrize(
    ("response", "fields", "learned"),
    [
        ({"tool_call_id": "c1", "name": "a", "error": "denied"}, {}, False),
        ({"tool_call_id": "c1", "name": "a", "content": {"error": "denied"}}, {}, False),
        ({"tool_call_id": "c1", "error": {"code": 7}, "seconds": 3}, {}, False),
        ({"error": "denied"}, {"tool_call_id": "c1"}, False),
        ({"name": "a", "content": "x"}, {"is_error": True}, False),
        ({"tool_call_id": "c1", "name": "a", "content": "x", "error": None}, {}, True),
        ({"name": "backup", "error": "disk full", "day": "Monday"}, {}, True),
    ],
)
@pytest.mark.parametrize("written", [json.dumps, repr])
def test_hermes_results(response, fields, learned, written):
    turns = [
        {"from": "human", "value": "go"},
        {"from": "gpt", "value": '<tool_call>{"name": "a", "arguments": {}}</tool_call>'},
        {"from": "tool", "value": f"<tool_response>{written(response)}</tool_response>", **fields},
    ]
    assert len(list(Log([{"conversations": turns}]))) == learned


def test_a_tool_called_sum_is_no_total(tmp_path):
    assert [trace[:2] for trace in read(tmp_path, "query,tool\n2+2,Sum\n")] == [("2+2", ("Sum",))]


def test_a_call_whose_result_is_a_bad_row_is_not_learned():
    errors, rows = [], [user("go"), calls(c1="a"), result("c1") | {"status": "blue"}]
    assert list(Log(rows, on_error=errors.append)) == []
    assert len(errors) == 1


def test_a_labelled_row_or_a_responses_item_can_have_failed_too():
    assert list(Log([{"query": "go", "gold": ["a"], "status": 500}])) == []
    items = [
        {"type": "function_call", "name": "a"},
        {"type": "function_call_output", "status": 500},
    ]
    assert list(Log([[user("go"), *items]])) == []
