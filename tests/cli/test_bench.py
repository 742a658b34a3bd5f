import json
import re
import resource

import pytest

from agent_tool_router import Router
from agent_tool_router.cli.gates import Gate, read_gate
from agent_tool_router.evaluation.metrics import METRICS
from tests.support.command_line import LABELLED, TOOLS, run, start, write_rows
from tests.support.messages import calls, reply, result, user

BASELINES = ["BM25", "TF-IDF alone", "encoder alone"]
TRACES = [
    {"query": "get me a manager", "calls": ["escalate"]},
    {"query": "where is my parcel", "calls": ["get_order", "track_shipment"]},
]


@pytest.fixture
def three_of_four(tmp_path):
    """An exact name comes first in any model, so three are right and the last cannot be."""
    names = ["get_order", "cancel_order", "find_store", "fly_kite"]
    rows = [{"query": name, "gold": [name]} for name in [*names, "get_order"]]
    return ["bench", "--tools", TOOLS, "--cases", write_rows(tmp_path / "cases.jsonl", rows)]


def test_the_table_has_every_metric_and_method():
    outcome = run("bench", "--tools", TOOLS, "--cases", LABELLED)
    summary, table, _ = outcome.out.split("\n\n")
    assert summary == "13 requests, against 30 tools. 3 other requests needed no tool."
    header, *rows = table.splitlines()
    assert header.split() == " ".join(["router", *BASELINES]).split()
    labels = [row.split("  ")[0] for row in rows]
    assert labels == [*METRICS, "no-tool AUC", "k for 95%", "its tokens"]
    assert all(row.count("(") == 4 for row in rows[: len(METRICS)])


def test_a_missing_tool_is_a_miss_and_a_duplicate_counts_once(three_of_four):
    outcome = run(*three_of_four, "--json")
    answer = outcome.json
    assert (answer["cases"], answer["duplicates"]) == (4, 1)
    assert answer["missing_tools"] == {"fly_kite": 1}
    assert "count as misses: 'fly_kite' (1)" in outcome.err
    router = answer["methods"]["router"]
    assert {metric["mean"] for metric in router["metrics"].values()} == {0.75}
    assert (router["k_for_95"], router["no_tool_auc"]) == (None, None)
    assert answer["selection"] is None


def test_a_gate_sets_the_status_and_the_report_is_still_written(three_of_four, tmp_path):
    assert run(*three_of_four, "--fail-under", "75").status == 0
    report = tmp_path / "new" / "report.html"
    gates = ["--fail-under", "top-1=0.76", "--fail-under", "recall@40=70"]
    outcome = run(*three_of_four, *gates, "--report", report, "--json")
    assert outcome.status == 3
    assert outcome.err.endswith("failed: the router's top-1 is 75.00%, under 76%\n")
    assert [gate["passed"] for gate in json.loads(outcome.out)["gates"]] == [False, True]
    assert "fly_kite" in report.read_text("utf-8")


@pytest.mark.parametrize("text", ["90", "0.9", ".9", "90%", "Recall@5 = 90.0"])
def test_a_gate_is_a_share_or_per_cent(text):
    assert read_gate(text) == Gate("recall@5", 0.9)


@pytest.mark.parametrize("text", ["high", "nan", "-5", "101", "top-2=90", "recall@0=9", "top-1="])
def test_a_bad_gate_is_refused_first(text):
    assert "--fail-under" in run("bench", "--cases", "absent", "--fail-under", text).error(2)


def test_logs_alone_give_a_catalog_and_a_fitted_router(tmp_path):
    log = write_rows(tmp_path / "log.jsonl", TRACES)
    outcome = run("bench", "--traces", log, "--json")
    answer = outcome.json
    assert list(answer["methods"]) == ["fitted router", "router", *BASELINES]
    assert (answer["tools"], answer["folds"], answer["cases"]) == (3, 2, 3)
    assert list(answer["gain_from_fitting"]) == list(METRICS)
    assert "where is my parcel" not in outcome.out + outcome.err
    assert "itself fitted" not in outcome.err


def test_a_failed_call_is_not_a_request_that_needs_no_tool(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("query,tool,status\nwhere is it,get_order,ok\ncancel it,cancel_order,error\n")
    answer = run("bench", "--tools", TOOLS, "--traces", log, "--json").json
    assert (answer["cases"], answer["no_tool_cases"]) == (1, 0)


def test_warns_that_a_model_was_fitted_on_logs(tmp_path):
    Router.from_tools([]).fit(TRACES).save(tmp_path / "model")
    log = write_rows(tmp_path / "log.jsonl", TRACES)
    outcome = run("bench", "--model", tmp_path / "model", "--traces", log, "--no-fit", "--json")
    assert list(outcome.json["methods"]) == ["router", *BASELINES]
    assert "warning: the model was itself fitted on logs" in outcome.err


def test_a_small_catalog_needs_no_selection(tmp_path):
    out = run("bench", "--traces", write_rows(tmp_path / "log.jsonl", TRACES), "--no-fit").out
    *_, about, table, advice = out.split("\n\n")
    assert about.startswith("2 conversations replayed")
    assert "no results for them, so their length is understated" in about
    assert "no descriptions" in about
    assert [re.split("  +", row) for row in table.splitlines()] == [
        ["setting", "default", "deferred loading"],
        ["bill against all tools", "1.00", "1.00"],
        ["first calls on offer", "100% (100-100)", "100% (100-100)"],
        ["runs with no miss", "100%", "100%"],
        ["list changes a run", "0.0", "0.0"],
        ["tools on offer", "3.0", "3.0"],
    ]
    assert advice.endswith("\nYou do not need selection.\n")


def conversation_log(result_chars):
    """The request names its tool, so any model has it on offer."""
    messages = [user("get_order for Mrs Quill"), calls(a="get_order")]
    return [{"messages": [*messages, result("a", "x" * result_chars), reply()]}]


def test_long_results_leave_less_to_save(tmp_path):
    def limited(result_chars):
        log = write_rows(tmp_path / "log.jsonl", conversation_log(result_chars))
        outcome = run("bench", "--tools", TOOLS, "--traces", log, "--json")
        assert "Quill" not in outcome.out + outcome.err
        selection = outcome.json["selection"]
        assert (selection["runs"], selection["runs_without_results"]) == (1, 0)
        return selection["settings"]["max_tools=4"]["bill"], selection["recommendation"]

    (short, _), (long, advice) = limited(10), limited(400_000)
    assert short < 0.9 < long
    assert (advice["headline"], advice["selector"]) == ("You do not need selection.", None)


def test_a_piped_log_is_replayed():
    process = start("bench", "--tools", TOOLS, "--traces", "/dev/stdin")
    out, err = process.communicate(json.dumps(conversation_log(10)[0]).encode())
    assert process.returncode == 0, err
    assert b"1 conversation replayed" in out
    assert b"understated" not in out
    assert b"Quill" not in out + err


def test_a_saved_router_is_named_in_the_advice(tmp_path):
    others = [(f"tool_{n}", f"Set dial {n}. {'Mind the limits. ' * 50}") for n in range(150)]
    Router.from_tools([("get_order", "Read an order."), *others]).save(tmp_path / "model")
    log = write_rows(tmp_path / "log.jsonl", conversation_log(10))
    out = run("bench", "--model", tmp_path / "model", "--traces", log).out
    assert out.splitlines()[-1].startswith("Use Selector(router")


def test_labelled_rows_alone_are_scored_against_the_bundled_catalog(tmp_path):
    rows = [
        {"query": "add a checked bag to my reservation", "gold": ["update_reservation_baggages"]}
    ]
    answer = run("bench", "--cases", write_rows(tmp_path / "cases.jsonl", rows), "--json").json
    assert answer["tools"] == len(Router.from_pretrained().tools)
    assert answer["methods"]["router"]["metrics"]["recall@10"]["mean"] == 1


def test_a_bad_row_stops_it_unless_skipped(tmp_path):
    rows = [{"query": "hi", "gold": ["get_order"]}, {"query": "hi", "gold": 7}]
    command = ["bench", "--tools", TOOLS, "--cases", write_rows(tmp_path / "cases.jsonl", rows)]
    assert "cases.jsonl:2: 'gold' must be a list" in run(*command).error()
    outcome = run(*command, "--skip-bad-rows", "--json")
    assert outcome.err.startswith("Reading...\nskipped: ")
    assert "the figures leave out 1 bad row" in outcome.json["warnings"]


def test_bad_input_names_its_cause(tmp_path):
    chat = write_rows(tmp_path / "chat.jsonl", [{"query": "hi", "gold": []}])
    log = write_rows(tmp_path / "log.jsonl", TRACES)
    (tmp_path / "folder.html").mkdir()
    for options, cause in [
        (["--cases", tmp_path / "gone.jsonl"], "gone.jsonl"),
        (["--cases", write_rows(tmp_path / "empty.jsonl", [])], "empty.jsonl"),
        (["--cases", chat], "no request needs a tool"),
        (["--cases", chat, "--traces", log], "give one kind"),
        (["--traces", log, "--report", log], "must name an .html file"),
        (["--traces", log, "--report", tmp_path / "folder.html"], "is a folder"),
        (["--traces", log, "--report", log / "report.html"], "is not a folder"),
    ]:
        assert cause in run("bench", "--tools", TOOLS, *options).error()


def test_a_report_that_cannot_be_written_leaves_the_old_one(three_of_four, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would keep a truncated .pyc.

    def as_if_the_disk_were_full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    report = tmp_path / "reports" / "report.html"
    assert run(*three_of_four, "--report", report).status == 0
    before = report.read_bytes()
    process = start(*three_of_four, "--report", report, preexec_fn=as_if_the_disk_were_full)
    assert b"File too large" in process.communicate()[1]
    assert process.returncode == 1
    assert [path.read_bytes() for path in report.parent.iterdir()] == [before]
