import random
import re
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import InputError, Tool
from agent_tool_router.conversations import read_conversation
from benchmarks.agents.measures import as_messages, first_calls_on_offer
from benchmarks.agents.sets import DATA
from benchmarks.agents.systems import Job
from training.augment import buried, joined
from training.corpora.drafts import read_draft
from training.corpora.requests import PARTS, batch_of, requests
from training.corpora.runs import FOLDER, catalogs, pastes, run_rows, turns_of
from training.corpora.sources import is_present, read_json, read_lines

CATALOGS = read_json(FOLDER / "catalogs.json")
RECORDED = read_lines(DATA / "recorded-runs.jsonl")
NAMES = ("get_ticket", "search_payments", "create_refund", "reply_to_ticket")
SHOP = [Tool(f"shop__{name}") for name in NAMES]
(EXAMPLE,) = re.findall(r"```text\n(.*?)```", (FOLDER / "WRITING.md").read_text("utf-8"), re.DOTALL)


def used(part, kind):
    runs = (run for run in run_rows(part) if f"-{kind}-" in run["catalog"])
    return {name.partition("__")[0] for r in runs for step in r["steps"] for name in step["calls"]}


def test_the_corpus_is_as_large_and_varied_as_its_readme_says():
    runs = [run for part in PARTS for run in run_rows(part)]
    counts = [
        len(runs),
        *(len(set().union(*(used(part, kind) for part in PARTS))) for kind in ("mcp", "rest")),
        sum(any("user" in step for step in run["steps"]) for run in runs),
        sum("system" in run for run in runs),
        sum(any("absent" in step for step in run["steps"]) for run in runs),
    ]
    readme = (FOLDER / "README.md").read_text("utf-8")
    assert all(f" {count:,} " in readme for count in counts), counts
    assert len(RECORDED) >= 50


def test_splits_share_no_task_and_no_api():
    tasks = {part: {run["task"].casefold() for run in run_rows(part)} for part in PARTS}
    tasks["recorded"] = {run["task"].casefold() for run in RECORDED}
    for first, second in combinations(tasks.values(), 2):
        assert not first & second
    specs = [spec for catalog in CATALOGS.values() for spec in catalog.get("apis", {}).values()]
    assert len(specs) == len(set(specs))
    assert not {"slack.com.json", "atlassian.com/jira.json"} & set(specs)


def test_no_held_out_server_is_in_a_catalog_that_is_trained_on():
    held_out = (c for p in ("dev", "test") for c in requests(p) if batch_of(c).startswith(p))
    servers = {name.partition("__")[0] for c in held_out for need in c.gold for name in need}
    for name, catalog in CATALOGS.items():
        assert name.startswith("dev") or servers.isdisjoint(catalog.get("servers", ())), name


@pytest.mark.skipif(
    not is_present("toucan", "mcp-servers", "registry-servers", "openapi-directory"),
    reason="needs the corpora of servers and APIs",
)
@pytest.mark.parametrize("part", PARTS)
def test_every_call_is_of_a_tool_of_its_catalog(part):
    for catalog in catalogs(part):
        called = {name for turn in catalog.turns for name in turn.trace.tools}
        assert called and called <= {tool.name for tool in catalog.tools}, catalog.name


def test_the_example_draft_is_read():
    (refund, lights), searches = read_draft(EXAMPLE, SHOP)
    first, second, last = turns_of(refund)
    assert first.implied == first.trace.tools == ("shop__get_ticket", "shop__search_payments")
    assert second.trace.calls == (("shop__create_refund", "shop__reply_to_ticket"),)
    assert second.trace.states[0].assistant.startswith("They were charged twice.")
    assert (last.trace.query, last.kind) == ("thanks, bye", "none")
    assert [turn.kind for turn in turns_of(lights)] == ["absent"]
    assert [search["gold"] for search in searches] == [["shop__search_payments"]]
    with pytest.raises(InputError, match="no single tool named 'create_refund'"):
        read_draft(EXAMPLE, SHOP[:2])


def test_training_sees_at_each_step_what_the_selector_does():
    (run, _), _ = read_draft(EXAMPLE, SHOP)
    ours = [turn.trace for turn in turns_of(run) if turn.trace.calls]
    read = read_conversation(as_messages(run)).traces(run["task"])
    assert read == ours
    assert [trace.states for trace in read] == [trace.states for trace in ours]


def test_only_a_tools_first_call_is_scored():
    steps = [{"calls": calls} for calls in (["a"], ["a", "b"], ["c"])]
    job = Job([], runs=[as_messages({"task": "t", "steps": steps})])
    samples = first_calls_on_offer([job], lambda _: {"offers": [[["a", "b"], ["a"], ["c"]]]})
    assert [value for value, _ in samples] == [True, False, True]


@given(st.randoms(), st.integers(0, 3000))
def test_augmentation_says_where_each_request_went(rng: random.Random, chars):
    text, (start, end) = buried("send it.", pastes(), chars, rng)
    assert text[start:end] == "send it."
    text, spans = joined(["open a", "read b", "send c"], rng)
    assert [text[start:end] for start, end in spans] == ["open a", "read b", "send c"]
