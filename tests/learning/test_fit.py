import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Router, TraceError
from agent_tool_router.conversations import read_conversation
from agent_tool_router.conversations.traces import read_trace
from agent_tool_router.learning import sample, steps
from agent_tool_router.text.terms import word_terms
from tests.support.core_tools import REQUESTS, TOOLS
from tests.support.messages import calls, reply, result, user


def traces(query, calls, count=30, **more):
    return [{"query": f"{query} {n}", "calls": calls, **more} for n in range(count)]


HABIT = traces("the customer is unhappy about number", ["find_order", "refund_order"], 400)
JARGON = traces("do the Friday zorp for team", ["run_sql"])


@pytest.fixture(scope="module")
def router():
    return Router.from_tools(TOOLS)


@pytest.fixture(scope="module")
def habitual(router):
    return router.fit(iter(HABIT))


def test_learns_the_users_words_and_leaves_the_old_router_alone(router):
    assert router.fit(JARGON).route("Friday zorp please", k=1) == ["run_sql"]
    assert router.route("Friday zorp please", k=1) != ["run_sql"]


def test_learns_the_order_and_what_is_needed_together(habitual):
    query = "another customer is unhappy"
    assert habitual.route(query, k=2) == ["find_order", "refund_order"]
    assert habitual.route(query, 1, ["find_order"]) == ["refund_order"]
    assert habitual.route("go on", 1, ["find_order"]) == ["refund_order"]


@pytest.mark.parametrize("history", [[], ["find_order"]])
def test_an_explicit_request_beats_a_dominant_habit(router, habitual, history):
    thinly_covered = router.fit(HABIT + [{"query": "hm", "calls": [n]} for n in REQUESTS.values()])
    for fitted in (habitual, thinly_covered):
        assert [fitted.route(query, 1, history)[0] for query in REQUESTS] == list(REQUESTS.values())


def test_a_habit_beats_neither_an_indirect_request_nor_no_request(habitual):
    for query, name in (
        ("tell Dana I'm late", "send_email"),
        ("is it cold outside", "get_weather"),
    ):
        assert habitual.route(query, 1, ["find_order"]) == [name]
    assert habitual.rank("thanks, that's all for today!", 1, ["find_order"]).no_tool_fits


def test_the_call_before_the_last_counts(router):
    first, second = (
        ["read_file", "run_sql", "write_file"],
        ["search_inbox", "run_sql", "send_email"],
    )
    fitted = router.fit(traces("routine", first) + traces("routine", second))
    assert fitted.route("routine", 1, first[:2]) == first[2:]
    assert fitted.route("routine", 1, second[:2]) == second[2:]


def test_parallel_calls_are_not_a_sequence(router):
    fitted = router.fit(traces("plan", [["get_weather", "list_events"], "send_email"], 4))
    assert fitted._model.transitions.counts == {
        "get_weather": {"send_email": 2},
        "list_events": {"send_email": 2},
    }


def test_fit_adds_and_with_tools_keeps(habitual):
    twice = habitual.fit(JARGON).with_tools(add=[("mow", "Mow the lawn")], remove=["play_song"])
    assert twice.route("Friday zorp please", k=1) == ["run_sql"]
    assert twice.route("another customer is unhappy", k=2) == ["find_order", "refund_order"]
    assert twice.route("cut the grass", k=1) == ["mow"]
    without = twice.with_tools(remove=["refund_order"])
    assert "refund_order" not in without.route("go on", 30, ["find_order"])
    assert without.fit(JARGON).route("Friday zorp please", k=1) == ["run_sql"]


def test_logs_alone_are_enough():
    logs = traces("is it raining in town", ["t1"], 3) + traces("play the song", ["t2"], 3)
    fitted = Router.from_tools([]).fit(logs)
    assert fitted.route_batch(["will it be wet today", "some jazz"], k=1) == [["t1"], ["t2"]]
    assert fitted.fit(traces("mow the lawn", ["t3"], 3)).route("cut the grass", k=1) == ["t3"]


def test_a_second_fit_keeps_what_the_first_logs_declared():
    tool = {"name": "t1", "description": "Pay a bill."}
    fitted = Router.from_tools([]).fit(traces("settle up", ["t1"], 1, tools=[tool]))
    again = fitted.fit(traces("settle up", ["t1"], 1))
    assert [tool.description for tool in again.tools] == ["Pay a bill."]


def test_for_tools_keeps_what_was_learned_even_of_a_tool_that_comes_back(router):
    few = router.fit(JARGON).for_tools([("mow", "Mow the lawn")])
    assert few.route("Friday zorp please") == ["mow"]
    assert few.for_tools(TOOLS).route("Friday zorp please", k=1) == ["run_sql"]


def test_tools_that_the_catalog_lacks_are_reported_and_never_offered(router, caplog):
    fitted = router.fit(traces("old way", ["retired", "run_sql"], 3))
    assert fitted.tools == router.tools
    assert "3 calls were not learned from" in caplog.text
    with pytest.raises(
        TraceError, match=r"none of the tools called is in the catalog \('retired'\)"
    ):
        router.fit(traces("old way", ["retired"]))


def test_no_logs_change_nothing(router):
    assert router.fit([]).rank("rain") == router.rank("rain")


def test_a_saved_model_holds_no_text_and_no_hash_of_a_rare_word(router, tmp_path):
    secret = {"query": "refund Quillfeather", "context": ["pin is 4471"], "calls": ["refund_order"]}
    fitted = router.fit([*JARGON, secret, {**secret, "context": ["pin is 4471", "hello"]}])
    fitted.save(tmp_path)
    saved = b"".join(path.read_bytes() for path in tmp_path.iterdir()).lower()
    assert not any(word in saved for word in (b"quillfeather", b"zorp", b"pin is"))
    known = set(fitted._model.usage.text.terms.tolist())
    assert set(word_terms(["zorp"])) <= known
    assert not set(word_terms(["quillfeather"])) & known


def agreed(number, offer, tool, found="ok"):
    """A conversation in which only the agent's words tell which tool comes next."""
    opening = [user(f"look at case {number}"), calls(a="find_order"), result("a", found)]
    opening += [calls(c="read_file"), result("c", found)]
    return {"messages": [*opening, reply(offer), user("yes"), calls(b=tool), result("b")]}


def test_learns_from_what_the_agent_wrote(router):
    offers = {"Shall I do a zorp?": "run_sql", "Shall I do a blix?": "send_email"}
    fitted = router.fit(agreed(n, *pair) for n, pair in enumerate([*offers.items()] * 40))
    for offer, tool in offers.items():
        asked = {"context": ["look at case 99"], "state": {"assistant": offer}}
        assert fitted.route("yes", 1, ["find_order", "read_file"], **asked) == [tool]


def test_a_saved_model_is_the_same_whatever_the_results_were(router, tmp_path):
    def saved(found):
        logs = (agreed(number, "Shall I?", "run_sql", found) for number in range(9))
        traces = [t for row in logs for t in read_conversation(row["messages"]).traces()]
        assert traces[0].states[1].results == (found,)
        router.fit(traces).save(tmp_path / found)
        return {path.name: path.read_bytes() for path in (tmp_path / found).iterdir()}

    assert saved("Quillfeather owes 40") == saved("nothing")


def test_classic_rerank(habitual):
    query, history = "will it rain in Oslo tomorrow?", ["find_order"]
    assert habitual.route(query, 20, history, markov_alpha=1.0) == habitual.route(query, 20)
    assert habitual.route(query, 2, history, markov_alpha=0.1) == ["refund_order", "get_weather"]
    [prior] = habitual.rank(query, 1, history, markov_alpha=0.0, markov_rerank_n=1)
    assert (prior.name, prior.score, prior.signals["transitions"]) == ("refund_order", 1, 1)
    assert len(habitual.route(query, 9, history, markov_rerank_n=2)) == 9


def test_sampling_bounds_the_steps_and_spares_rare_tools(router, monkeypatch):
    monkeypatch.setattr(sample, "MAX_STEPS", 60)
    monkeypatch.setattr(steps, "MAX_STEPS", 60)
    fitted = router.fit(HABIT + JARGON[:5]).fit(HABIT)
    replay = fitted._model.replay
    assert len(replay.stands_for) <= 60
    assert replay.stands_for.sum() == pytest.approx(1605)
    assert fitted._model.transitions.after("find_order") == {"refund_order": 800}
    assert fitted.route("Friday zorp please", k=1) == ["run_sql"]


def test_the_sample_spans_the_whole_log(monkeypatch):
    monkeypatch.setattr(sample, "MAX_STEPS", 200)
    sampler = sample.Sampler()
    for row in traces("q", ["a"], 5000):
        sampler.add(read_trace(row))
    assert 2200 < np.mean([int(item.step.query[2:]) for item in sampler.sample()]) < 2800


@given(st.lists(st.integers(1, 200), min_size=1, max_size=20), st.integers(40, 500))
def test_the_cap_is_the_largest_that_fits(sizes, budget):
    cap = sample.cap_for(sizes, budget)
    assert np.minimum(sizes, cap).sum() <= budget
    assert cap >= max(sizes) or np.minimum(sizes, cap + 1).sum() > budget
