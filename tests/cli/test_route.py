import io
import json

import pytest

from agent_tool_router import Router
from agent_tool_router.files import read_tools_file
from tests.support.command_line import TOOLS, run, write_rows


@pytest.fixture(scope="module")
def router():
    return Router.from_tools(read_tools_file(TOOLS))


def test_lists_the_best_tools_with_scores(router):
    outcome = run("route", "cancel my order", "--tools", TOOLS, "-k", "2")
    header, first, _ = outcome.out.splitlines()
    assert header.split() == ["score", "tool", "signals"]
    score = router.rank("cancel my order")[0].score
    assert first.split()[:2] == [f"{score:.3f}", "cancel_order"]
    assert (outcome.status, outcome.err) == (0, "")


def test_the_bundled_catalog_is_the_default():
    query = "I want to add a checked bag to my reservation"
    answer = run("route", query, "--history", "update_reservation_flights", "--json").json
    assert "update_reservation_baggages" in [tool["name"] for tool in answer["tools"]]


@pytest.mark.parametrize("classic", [{}, {"markov_alpha": 0.3, "markov_rerank_n": 7}])
def test_every_option_reaches_the_router(router, classic):
    history, context = ["find_customer", "get_order"], ["my parcel, please", "it is late"]
    options = [f"--history={name}" for name in history] + [f"--context={c}" for c in context]
    options += [f"--{name.replace('_', '-')}={value}" for name, value in classic.items()]
    ranking = router.rank("and now?", 5, history, context=context, **classic)
    assert run("route", "and now?", "--tools", TOOLS, "-k5", "--json", *options).json == {
        "tools": [{"name": m.name, "score": m.score, "signals": m.signals} for m in ranking],
        "confidence": ranking.confidence,
        "no_tool_fits": ranking.no_tool_fits,
    }


def test_says_when_no_tool_fits(router):
    queries = ["cancel_order", " ", "Tell me a joke", "What is the capital of Peru?"]
    said = ["No tool fits" in run("route", query, "--tools", TOOLS).out for query in queries]
    assert said == [False, True, *(router.rank(query).no_tool_fits for query in queries[2:])]


def test_warns_of_an_unknown_name_in_history():
    outcome = run("route", "hello", "--tools", TOOLS, "--history", "get_ordr", "--json")
    assert "warning: --history: there is no single tool named 'get_ordr'" in outcome.err
    assert len(outcome.json["tools"]) == 3


def test_a_query_past_the_limit_on_stdin_is_refused(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a" * 1_000_000)))
    assert "limit of 100,000" in run("route", "-", "--tools", TOOLS).error()


def test_tools_replace_the_catalog_of_a_model(router, tmp_path):
    router.save(tmp_path / "model")
    kept = json.loads(TOOLS.read_text())[0]
    tools = write_rows(tmp_path / "tools.jsonl", [kept, {"name": "order_pizza"}])
    answer = run("route", "hi", "--model", tmp_path / "model", "--tools", tools, "--json").json
    assert {tool["name"] for tool in answer["tools"]} == {kept["name"], "order_pizza"}


def test_bad_input_names_its_cause(tmp_path):
    twice = write_rows(tmp_path / "twice.jsonl", [{"name": "ping"}, {"name": "ping"}])
    for options, cause in [
        (["--tools", tmp_path / "gone.json"], "gone.json"),
        (["--tools", twice], "'ping'"),
        (["--model", tmp_path], "is not a saved router"),
        (["--model", tmp_path, "--encoder", tmp_path], "cannot be used with --model"),
        (["--encoder", tmp_path], "--encoder needs --tools"),
        (["--tools", TOOLS, "--encoder", tmp_path / "gone"], "there is no folder"),
    ]:
        assert cause in run("route", "hello", *options).error()
