"""`train` checks a router before it replaces another."""

import json
import shutil

import pytest

from agent_tool_router import Router
from agent_tool_router.evaluation import fit_check, sampled_log
from agent_tool_router.evaluation.metrics import Estimate
from tests.support.command_line import TOOLS, TRACES, contents, run, write_rows

SHOP = json.loads(TOOLS.read_text())
OPENINGS = [
    row
    for row in map(json.loads, TRACES.read_text().splitlines())
    if row["calls"] and "context" not in row
]
EARLIER, LATER = OPENINGS[:45], OPENINGS[45:]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    Router.from_tools(SHOP).fit(EARLIER).save(folder)
    return folder


@pytest.fixture
def old(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "old")


@pytest.fixture
def train(old, tmp_path):
    def trained(rows, *options, tools=SHOP):
        catalog = ["--tools", write_rows(tmp_path / "tools.jsonl", tools)] if tools else []
        log = write_rows(tmp_path / "log.jsonl", rows)
        return run("train", *catalog, "--traces", log, "--out", old, *options)

    return trained


def test_the_same_logs_again_are_compared_on_equal_terms(train):
    outcome = train(EARLIER, "--json")
    replacing = outcome.json["replacing"]
    assert (replacing["held_out"], replacing["tasks"], replacing["gain"]["mean"]) == (False, 45, 0)
    # Held-out scores are so much lower that a naive comparison would have refused.
    assert outcome.json["fitting"]["after"] < replacing["before"] - 0.15
    assert (outcome.json["saved"], outcome.warnings) == (True, [])


@pytest.mark.parametrize(("added", "held_out", "tasks"), [(5, False, 45), (30, True, 30)])
def test_a_log_that_has_grown_replaces_its_router(train, added, held_out, tasks):
    answer = train(EARLIER + LATER[:added], "--json").json
    assert (answer["replacing"]["held_out"], answer["replacing"]["tasks"]) == (held_out, tasks)
    assert answer["saved"]


def test_tasks_that_a_model_has_learned_are_not_held_out(train, old):
    answer = train(EARLIER + LATER[:3], "--model", old, "--json", tools=None).json
    assert (answer["fitting"]["verdict"], answer["fitting"]["tasks"]) == ("too few tasks", 3)


@pytest.mark.parametrize("rows", [EARLIER, LATER], ids=["the same logs", "other logs"])
def test_a_router_that_lacks_needed_tools_takes_force(train, old, rows):
    before, few = contents(old), [tool for tool in SHOP if tool["name"] == "search_products"]
    outcome = train(rows, tools=few)
    assert outcome.status == 3
    assert outcome.out.startswith("Did not save a router of 1 tool")
    assert "It is clearly worse than the old router" in outcome.out
    assert any("lacks 29 tools of the old one: 'find_customer'" in w for w in outcome.warnings)
    assert outcome.err.endswith("pass --force\n")
    assert contents(old) == before
    answer = train(rows, "--force", "--json", tools=few).json
    assert (answer["saved"], answer["replacing"]["verdict"]) == (True, "worse")
    assert len(Router.from_pretrained(old).tools) == 1


def test_a_router_that_only_ranks_worse_is_refused(train, old):
    """The logs call each tool once, so only the descriptions can find it."""
    tools = [{"name": f"t{n}", "description": tool["description"]} for n, tool in enumerate(SHOP)]
    Router.from_tools(tools).save(old)
    rows = [{"query": f"Please: {tool['description']}", "calls": [tool["name"]]} for tool in tools]
    outcome = train(rows, "--json", tools=None)
    answer = json.loads(outcome.out)
    assert (outcome.status, answer["saved"], answer["replacing"]["held_out"]) == (3, False, True)
    assert outcome.warnings == ["the new router lacks the old one's descriptions of 30 tools"]


def test_requests_in_the_old_routers_hints_do_not_count_for_it(train, old):
    Router.from_tools(SHOP).with_hints({"tasks": LATER[:25]}).save(old)
    replacing = train(LATER[:28], "--json", "--force").json["replacing"]
    assert (replacing["verdict"], replacing["tasks"]) == ("too few tasks", 3)


def test_too_few_tasks_are_said_to_be_so(train):
    assert train(LATER[:4]).out.splitlines()[1:] == [
        "There are too few tasks to compare it with the old router "
        "(4 could be held out, and it takes 20).",
        "There are too few tasks to tell whether fitting helped "
        "(4 could be held out, and it takes 20).",
    ]


def test_a_damaged_router_is_replaced(train, old):
    next(old.glob("learned-*.json")).write_text("{}")
    outcome = train(LATER[:4], "--json")
    assert outcome.json["replacing"] is None
    assert "cannot be loaded" in outcome.warnings[0]
    assert Router.from_pretrained(old).sources[-1]["count"] == 4


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(-0.3, -0.03, "worse"), (-0.3, -0.01, "unclear"), (0, 0.3, "unclear"), (0.01, 0.3, "better")],
)
def test_worse_takes_a_margin(low, high, verdict):
    assert fit_check.Difference(50, gain=Estimate((low + high) / 2, low, high)).verdict == verdict


def test_a_large_log_is_sampled_and_split_once():
    rows = [{"query": "the same all day", "calls": ["a"] * 5}] * 10_000
    rows += [{"query": f"task {number}", "calls": ["a", "b"] * 5} for number in range(9000)]
    log = sampled_log.SampledLog(rows)
    assert sum(1 for _ in log) == len(rows)
    assert sum(len(trace.calls) for trace in log.sample) == pytest.approx(30_000, abs=10)
    (fold,) = fit_check._folds(log.sample)
    assert len({case.task for case in fold.cases}) == 300
    assert len(fold.cases) <= 1200
    repeated = sampled_log.SampledLog(rows[:10_010])
    assert len(list(repeated)) == 10_010
    assert len(repeated.sample) == 200 + 10


def test_with_nothing_to_measure_on_a_router_that_lost_much_takes_force(train, old, tmp_path):
    before, hints = contents(old), TOOLS.with_name("hints.json")
    assert run("train", "--tools", TOOLS, "--hints", hints, "--out", old).status == 3
    assert train(LATER[:4], tools=None).status == 3
    assert contents(old) == before
    assert run("train", "--model", old, "--hints", hints, "--out", old).status == 0
