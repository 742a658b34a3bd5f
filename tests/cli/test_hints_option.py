"""`--hints` on `route`, `bench` and `train`. The servers' tests are beside their others."""

import json

import pytest

from agent_tool_router import Router
from tests.support.command_line import TOOLS, run, write_rows

EXAMPLE = "find the nearest shop the walrus way"
LOG = [
    {"query": EXAMPLE, "calls": ["escalate"]},
    {"query": "use find_store for Leeds", "calls": ["find_store"]},
]


@pytest.fixture
def hints(tmp_path):
    path = tmp_path / "hints.json"
    path.write_text(json.dumps({"tools": {"escalate": {"examples": [EXAMPLE]}, "escalat": {}}}))
    return path


def unknown_names(outcome):
    return [warning.split("'")[1] for warning in outcome.warnings if warning.startswith("hints:")]


def test_route(hints):
    command = ["route", EXAMPLE, "--tools", TOOLS, "--json"]
    assert run(*command).json["tools"][0]["name"] != "escalate"
    outcome = run(*command, "--hints", hints)
    assert outcome.json["tools"][0]["name"] == "escalate"
    assert unknown_names(outcome) == ["escalat"]


@pytest.mark.parametrize(
    "command",
    [
        ["route", "hello"],
        ["bench", "--traces", "absent"],
        ["train", "--traces", "absent", "--out", "unused"],
        ["serve", "--port", "0"],
    ],
)
def test_a_bad_file_is_refused_before_anything_is_loaded(hints, command):
    hints.write_text('{"tools": {"a": {"examples": [7]}}}')
    error = run(*command, "--tools", "absent", "--hints", hints).error()
    assert "hints.json: tools['a'].examples[0]" in error


@pytest.mark.parametrize("catalog", [[], ["--tools", TOOLS]])
def test_bench_shows_the_router_without_hints_and_warns_that_they_flatter(hints, tmp_path, catalog):
    command = ["bench", *catalog, "--traces", write_rows(tmp_path / "log.jsonl", LOG), "--json"]
    outcome, plain = run(*command, "--hints", hints), run(*command).json
    methods = outcome.json["methods"]
    assert list(methods)[:3] == ["fitted router", "router", "without hints"]
    assert methods["without hints"] == plain["methods"]["router"]
    assert outcome.json["gain_from_hints"]["top-1"]["mean"] == 0.5
    assert unknown_names(outcome) == ["escalat"]
    assert sum("the hints hold 1 of the scored requests" in w for w in outcome.warnings) == 1
    assert (plain["gain_from_hints"], "without hints" in plain["methods"]) == ({}, False)


def test_bench_applies_hints_to_the_bundled_catalog(tmp_path):
    name = Router.from_pretrained().tools[0].name
    cases = write_rows(tmp_path / "cases.jsonl", [{"query": EXAMPLE, "gold": [name]}])
    hints = write_rows(tmp_path / "hints.json", [{"tools": {name: {"examples": [EXAMPLE]}}}])
    assert run("bench", "--cases", cases, "--hints", hints, "--fail-under", "top-1=100").status == 0


def test_bench_replays_and_advises_the_hinted_router(hints, tmp_path):
    shops = [{"name": f"find_shop_{n}", "description": "Find a shop. " * 80} for n in range(150)]
    tools = write_rows(tmp_path / "tools.jsonl", [{"name": "escalate"}, *shops])
    log = write_rows(tmp_path / "log.jsonl", LOG[:1])
    selection = run("bench", "--tools", tools, "--traces", log, "--hints", hints, "--json").json[
        "selection"
    ]
    assert selection["settings"]["max_tools=8"]["first_calls_on_offer"]["mean"] == 1
    assert selection["recommendation"]["selector"].startswith("Selector(router")


def test_train_checks_names_against_the_tools_that_the_logs_add(hints, tmp_path):
    tools = write_rows(tmp_path / "tools.jsonl", [{"name": "find_store"}])
    declaring = [LOG[0] | {"tools": [{"name": "escalate", "description": "Tier 2."}]}, LOG[1]]
    log = write_rows(tmp_path / "log.jsonl", declaring)
    for number, catalog in enumerate([[], ["--tools", tools]]):
        out = tmp_path / str(number)
        outcome = run("train", *catalog, "--traces", log, "--hints", hints, "--out", out)
        assert unknown_names(outcome) == ["escalat"]
        assert Router.from_pretrained(out).hints["tools"]["escalate"] == {"examples": [EXAMPLE]}


def test_train_needs_no_logs_to_save_hints(hints, tmp_path):
    out = tmp_path / "router"
    outcome = run("train", "--tools", TOOLS, "--hints", hints, "--out", out)
    assert outcome.out == f"Saved a router of 30 tools, with hints, to {out}.\n"
    assert Router.from_pretrained(out).route(EXAMPLE, 1) == ["escalate"]
    assert "--tools or --model" in run("train", "--hints", hints, "--out", out).error(2)
    assert "--traces" in run("train", "--tools", TOOLS, "--out", out).error(2)


def test_train_keeps_a_models_hints_and_warns_when_it_drops_them(hints, tmp_path):
    out, log = tmp_path / "router", write_rows(tmp_path / "log.jsonl", LOG)
    run("train", "--tools", TOOLS, "--hints", hints, "--out", out)
    assert run("train", "--model", out, "--traces", log, "--out", out).warnings == []
    assert Router.from_pretrained(out).hints["tools"]
    (warning,) = run("train", "--tools", TOOLS, "--traces", log, "--out", out).warnings
    assert warning.startswith("the old router has hints and the new one has none")
    warnings = run("train", "--tools", TOOLS, "--hints", hints, "--out", out).warnings
    assert warnings[-1].startswith("the old router was fitted on logs")
