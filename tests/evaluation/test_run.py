from collections import Counter

import pytest

from agent_tool_router import Router, Tool, Trace
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.dataset import Dataset, read_dataset
from agent_tool_router.evaluation.metrics import METRICS
from agent_tool_router.evaluation.mistakes import Confusion, WeakTool, confusions, worst_tools
from agent_tool_router.evaluation.results import FITTED, ROUTER, Evaluation, MethodResult
from agent_tool_router.evaluation.run import evaluate, with_logged_tools
from agent_tool_router.files import read_tools_file
from agent_tool_router.tools import estimate_tokens
from tests.support.command_line import LABELLED, TOOLS, TRACES


@pytest.fixture(scope="module")
def router():
    return Router.from_tools(read_tools_file(TOOLS))


@pytest.fixture(scope="module")
def on_logs(router):
    return evaluate(router, read_dataset([str(TRACES)]), max_steps=120)


def test_fitting_on_the_example_logs_gains(on_logs):
    assert (on_logs.folds, on_logs.traces, on_logs.warnings) == (3, 148, [])
    assert on_logs.gain(FITTED, ROUTER, "top-1").low > 0


def test_the_figures_are_those_of_route(router, on_logs):
    result, cases = on_logs.results[ROUTER], on_logs.cases
    routed = [router.route(c.query, 10, c.history, context=c.context) for c in cases]
    for name, metric in METRICS.items():
        values = [metric(ranking, case.gold) for ranking, case in zip(routed, cases, strict=True)]
        assert result.figure(name) == pytest.approx(sum(values) / len(cases))
    spent = sum(estimate_tokens(router.find(name)) for ranking in routed for name in ranking[:3])
    assert result.tokens[2] == pytest.approx(spent / len(cases))
    assert result.recall[-1] == pytest.approx(1)


def test_answers_that_can_only_be_memorised_gain_nothing():
    """Each request has a tool of its own, and is logged again under other tasks and spellings."""
    fruits = "apple banana cherry grape lemon mango melon olive peach plum".split()  # noqa: SIM905
    traces = [
        Trace(spell(f"{fruit} please"), ((f"tool_{number}",),) * (copy + 1), task=f"{fruit}{copy}")
        for number, fruit in enumerate(fruits)
        for copy, spell in enumerate([str.lower, str.upper, str.title])
    ]
    dataset = Dataset(traces=traces)
    router = with_logged_tools(Router.from_tools([]), dataset)
    honest = evaluate(router, dataset, max_steps=10).by_kind(FITTED, "top-1")
    leaked = evaluate(router.fit(traces), dataset, max_steps=10, fit=False).by_kind(ROUTER, "top-1")
    assert honest["first call"] < 0.5 < leaked["first call"]


def test_no_tool_auc_is_that_of_the_routers_confidence(router):
    dataset = read_dataset([str(LABELLED)])
    rows = [(router.rank(case.query).confidence, case.gold) for case in dataset.cases]
    wins = [a > b for a, gold in rows if gold for b, other in rows if not other]
    results = evaluate(router, dataset).results
    assert results[ROUTER].no_tool_auc.mean == pytest.approx(sum(wins) / len(wins))
    assert results["BM25"].no_tool_auc is None


def test_kinds_add_up_to_the_whole(router):
    evaluation = evaluate(router, read_dataset([str(LABELLED)]))
    assert evaluation.kinds() == {"plain": 10, "multi": 3}
    kinds = evaluation.by_kind("BM25", "recall@5")
    whole = (10 * kinds["plain"] + 3 * kinds["multi"]) / 13
    assert evaluation.results["BM25"].figure("recall@5") == pytest.approx(whole)


def test_a_bare_name_is_the_tool_of_its_server():
    router = Router.from_tools({"git": [("commit", "Record changes."), ("push", "Upload.")]})
    cases = [Case("commit", ((name,),)) for name in ("commit", "git__commit")]
    evaluation = evaluate(router, Dataset(cases=cases))
    assert (evaluation.results[ROUTER].figure("top-1"), evaluation.duplicates) == (1, 1)
    assert not evaluation.missing


def test_one_task_cannot_be_split(router):
    evaluation = evaluate(router, Dataset(traces=[Trace("where is it", (("get_order",),))]))
    assert evaluation.routers == [ROUTER]
    assert "no router was fitted" in evaluation.warnings[0]


def test_logged_tools_outside_the_catalog_are_misses_after_fitting_too(router):
    traces = [Trace(query, (("retired",),)) for query in ("one thing", "another")]
    evaluation = evaluate(router, Dataset(traces=traces))
    assert evaluation.missing == {"retired": 2}
    assert evaluation.results[FITTED].recall[-1] == 0


def test_mistakes_blame_only_a_tool_that_was_not_needed():
    rows = [
        (Case("both", (("a",), ("b",))), "bac"),
        (Case("either", (("a", "b"),)), "bca"),
        (Case("one", (("a",),)), "cab"),
        (Case("two", (("a",), ("b",))), "bca"),
        (Case("three", (("b",),)), "abc"),
        (Case("unknown", (("gone",),)), "abc"),
        (Case("in two steps", (("c",),)), "bca"),
        (Case("in two steps", (("b",),), history=("c",)), "cba"),
    ]
    cases = [case for case, _ in rows]
    results = {ROUTER: MethodResult([list(ranking) for _, ranking in rows], {}, [], [])}
    tools = {name: Tool(name) for name in "abc"}
    evaluation = Evaluation(tools, {}, cases, 0, 0, 0, 0, results, Counter(), [])
    assert worst_tools(evaluation) == [
        WeakTool("a", 4, {ROUTER: 2}, "c"),
        WeakTool("b", 4, {ROUTER: 1}, "a"),
    ]
    assert confusions(evaluation) == [
        Confusion("a", "c", {ROUTER: 2}, cases[2:4]),
        Confusion("b", "a", {ROUTER: 1}, [cases[4]]),
    ]
