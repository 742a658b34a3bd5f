import pickle
from itertools import pairwise
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Router, Selector
from agent_tool_router.evaluation.cases import read_case
from agent_tool_router.evaluation.metrics import recall
from agent_tool_router.files import read_tools_file
from agent_tool_router.hints.hints import example_key
from tests.support import command_line
from tests.support.core_tools import NAMES, REQUESTS, TOOLS
from training.corpora.sources import read_lines

JARGON = "do a blue sheet for the Henley account"
REWORDED = "please do the blue sheet for Henley"
HINTS = {"tools": {"refund_order": {"examples": [JARGON], "needs": ["run_sql"]}}}
ROUTINE = {"query": "close out the day", "calls": ["run_sql", "take_screenshot", "git_commit"]}


@pytest.fixture(scope="module")
def plain():
    return Router.from_tools(TOOLS)


@pytest.fixture(scope="module")
def hinted(plain):
    return plain.with_hints(HINTS)


def scores(router, query, history=()):
    return {match.name: match.score for match in router.rank(query, len(NAMES), history)}


def test_an_example_teaches_its_wording_and_ones_like_it(plain, hinted):
    assert "refund_order" not in plain.route(JARGON, 2) + plain.route(REWORDED, 2)
    assert hinted.route(f" {JARGON.upper()}! ", 1) == ["refund_order"]
    assert "refund_order" in hinted.route(REWORDED, 2)
    ranking = hinted.rank(JARGON)
    assert not ranking.no_tool_fits
    assert max(ranking[0].signals, key=ranking[0].signals.get) == "hints"
    assert plain.hints == {"tools": {}, "tasks": []}
    assert hinted.hints == HINTS | {"tasks": []}


@given(
    st.one_of(st.text(min_size=1).filter(str.strip), st.sampled_from([*REQUESTS, *NAMES])),
    st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True),
)
def test_any_example_ranks_the_tools_that_have_it_first(plain, example, names):
    hinted = plain.with_hints({"tools": {name: {"examples": [example]} for name in names}})
    ranking = hinted.rank(example, len(NAMES), signals=False)
    assert {match.name for match in ranking[: len(names)]} == set(names)
    assert all(0 <= match.score <= 1 for match in ranking)


def test_an_example_from_a_word_processor_equals_the_typed_request():
    assert example_key("Cafe\u0301\u2019s\xa0table") == example_key("café's table?")
    assert example_key("run c++") != example_key("run c#")


def test_an_example_wins_over_logs_and_in_a_large_catalog(plain):
    logs = [{"query": JARGON, "calls": ["play_song"]}] * 50
    assert plain.fit(logs).with_hints(HINTS).route(JARGON, 1) == ["refund_order"]
    large = Router.from_pretrained().with_tools(TOOLS).with_hints(HINTS)
    assert large.route(JARGON, 2) == ["refund_order", "run_sql"]
    assert "refund_order" in large.route(REWORDED, 3)


def test_a_needed_tool_comes_with_the_tool_until_it_is_called(plain, hinted):
    query = "refund order 4412"
    assert "run_sql" not in plain.route(query, 3)
    assert {"refund_order", "run_sql"} <= set(hinted.route(query, 3))
    assert hinted.route(query, 1, ["run_sql"]) == ["refund_order"]
    assert "run_sql" not in hinted.route("will it rain in Oslo tomorrow?", 2)


def test_needs_are_followed_through_a_chain_and_a_cycle(plain):
    chain = ["refund_order", "play_song", "git_commit", "refund_order"]
    needs = {name: {"needs": [need, name]} for name, need in pairwise(chain)}
    assert set(chain) <= set(plain.with_hints({"tools": needs}).route("refund order 4412", 4))


def test_a_task_teaches_its_tools_and_their_order(plain):
    hinted, query = plain.with_hints({"tasks": [ROUTINE]}), "time to close out the day"
    assert not set(ROUTINE["calls"]) <= set(plain.route(query, 4))
    assert set(ROUTINE["calls"]) <= set(hinted.route(query, 4))
    assert hinted.route(query, 1, ["run_sql"]) == ["take_screenshot"]


def test_hints_yield_to_logs_as_those_grow(plain):
    hinted = plain.with_hints({"tasks": [ROUTINE]} | HINTS)

    def fitted(count):
        logs = [
            {"query": query, "calls": calls, "task": str(number)}
            for number in range(count)
            for query, calls in (
                (ROUTINE["query"], ["run_sql", "send_email"]),
                (REWORDED, ["create_event"]),
            )
        ]
        return hinted.fit(logs)

    def lead_of_the_hint(router):
        after = scores(router, ROUTINE["query"], ["run_sql"])
        return after["take_screenshot"] / after["send_email"]

    few, many = fitted(1), fitted(60)
    assert lead_of_the_hint(hinted) > lead_of_the_hint(few) > lead_of_the_hint(many)
    assert many.route(ROUTINE["query"], 1, ["run_sql"]) == ["send_email"]
    assert many.route(REWORDED, 1) == ["create_event"]
    assert many.hints == hinted.hints


@pytest.mark.parametrize(("query", "name"), REQUESTS.items())
def test_tools_without_hints_keep_their_scores(plain, hinted, query, name):
    before, after = scores(plain, query), scores(hinted, query)
    assert hinted.route(query, 1) == [name]
    for other in set(NAMES) - {"refund_order", "run_sql"}:
        assert after[other] == pytest.approx(before[other], rel=0.01)


def test_a_result_gains_nothing_from_being_an_example(hinted):
    state = {"results": [JARGON]}
    query = "will it rain in Oslo tomorrow?"
    assert hinted.route(query, 1, ["read_file"], state=state) == ["get_weather"]


def test_later_hints_replace_earlier_ones(plain, hinted):
    assert scores(hinted.with_hints({}), REWORDED) == scores(plain, REWORDED)
    assert hinted.with_hints({"tasks": [ROUTINE]}).hints == {"tools": {}, "tasks": [ROUTINE]}


def test_hints_follow_the_router_everywhere(hinted, tmp_path):
    hinted.save(tmp_path)
    for router in (Router.from_pretrained(tmp_path), pickle.loads(pickle.dumps(hinted))):
        assert router.hints == hinted.hints
        assert scores(router, REWORDED) == scores(hinted, REWORDED)
    without = hinted.with_tools(remove=["refund_order"])
    assert "refund_order" not in without.route(JARGON, len(NAMES))
    for router in (without.for_tools(TOOLS), hinted.for_tools(TOOLS[9:]), hinted.fit([ROUTINE])):
        assert router.route(JARGON, 1) == ["refund_order"]


def test_saving_without_hints_leaves_none_of_their_text(plain, hinted, tmp_path):
    hinted.save(tmp_path)
    plain.save(tmp_path)
    assert not any(b"Henley" in path.read_bytes() for path in tmp_path.iterdir())


def test_the_selector_uses_hints_and_returns_the_tools_as_they_were(caplog):
    tools = [{"name": name, "description": text, "input_schema": {}} for name, text in TOOLS]
    selector = Selector(Router.from_tools([]).with_hints(HINTS), max_tools=3)
    chosen = selector.select([{"role": "user", "content": JARGON}], tools)
    assert {"refund_order", "run_sql"} <= {tool["name"] for tool in chosen}
    assert all(any(tool is own for own in tools) for tool in chosen)
    assert "Henley" not in repr(tools)
    assert not caplog.records


def test_a_bare_name_means_the_only_such_tool_or_a_sibling(caplog):
    router = Router.from_tools({"shop": TOOLS, "lab": TOOLS[9:10]}).with_hints(HINTS)
    assert router.route(JARGON, 2) == ["shop__refund_order", "shop__run_sql"]
    assert not caplog.records


def test_hints_follow_a_tool_that_gains_a_server_or_a_namesake(hinted):
    prefixed = hinted.for_tools({"shop": TOOLS})
    assert prefixed.route(JARGON, 2) == ["shop__refund_order", "shop__run_sql"]
    crowded = prefixed.with_hints(HINTS).with_tools({"bank": TOOLS})
    assert crowded.route(JARGON, 2) == ["shop__refund_order", "shop__run_sql"]


def test_hints_do_not_pass_to_a_tool_that_they_were_not_meant_for(plain):
    both = plain.with_tools({"bank": TOOLS}).with_hints(HINTS)
    other = both.for_tools({"bank": TOOLS})
    assert scores(other, JARGON) == scores(other.with_hints({}), JARGON)


def test_an_unknown_name_is_a_warning_with_the_nearest_and_the_rest_still_count(plain, caplog):
    hints = {
        "tools": {"refund_ordr": {}, "play_song": {"examples": [JARGON], "needs": ["findOrder"]}},
        "tasks": [{"query": "zap it", "calls": ["zzz"]}],
    }
    assert plain.with_hints(hints).route(JARGON, 1) == ["play_song"]
    first, second, third = caplog.messages
    assert "'refund_ordr'. The nearest names: refund_order" in first
    assert "'findOrder'. The nearest names: find_order" in second
    assert third.endswith("'zzz'")


def test_many_unknown_names_give_few_warnings(plain, caplog):
    plain.with_hints({"tools": {f"gone_{number}": {} for number in range(500)}})
    assert len(caplog.messages) == 11
    assert "490 more" in caplog.messages[-1]


def test_the_shops_hints_help_on_its_labelled_requests(caplog):
    plain = Router.from_tools(read_tools_file(command_line.TOOLS))
    hinted = plain.with_hints(command_line.TOOLS.with_name("hints.json"))
    assert not caplog.records
    cases = [case for case in map(read_case, read_lines(command_line.LABELLED)) if case.gold]
    before, after = (
        mean(recall(r.route(c.query, 3, c.history, context=c.context), c.gold, 3) for c in cases)
        for r in (plain, hinted)
    )
    assert after > before
