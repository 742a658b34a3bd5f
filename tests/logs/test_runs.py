"""A run counts once, however it was logged."""

import hashlib
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.logs import Log
from tests.support.messages import calls, reply, result, user


def run(turns, seed=None):
    """`turns` maps a request to its tools; one that ends in "!" fails. A seed makes ids random."""
    messages = []
    for query, names in turns.items():
        messages.append(user(query))
        for name in names:
            random = hashlib.sha1(f"{seed} {len(messages)}".encode()).hexdigest()
            call_id = "call_0" if seed is None else f"call_{random}"
            text = "Error: no" if name.endswith("!") else "ok"
            messages += [calls(**{call_id: name}), result(call_id, text)]
        messages.append(reply())
    return messages


def at_each_message(messages):
    return [messages[:end] for end in range(1, len(messages) + 1)]


def steps(rows):
    return Counter((step.query, step.tools) for trace in Log(rows) for step in trace.steps())


TRIP = {"find a flight": ["search", "pay!", "price"], "book it": ["book"]}
TURNS = st.dictionaries(
    st.sampled_from("abc"), st.lists(st.sampled_from(["f", "g", "h!"]), max_size=3), min_size=1
)


@pytest.mark.parametrize("seed", [None, 1])
def test_a_growing_list_is_learned_once(seed):
    first, second = Log(at_each_message(run(TRIP, seed)))
    assert (first.calls, second.calls) == ((("search",), ("price",)), (("book",),))
    assert (second.context, second.history) == (("find a flight",), ("search", "price"))
    assert first.task == second.task is not None


@given(st.lists(TURNS, max_size=4), st.booleans(), st.randoms(use_true_random=False))
def test_steps_in_any_order_give_what_the_whole_runs_give(plans, has_ids, random):
    runs = [run(plan, number if has_ids else None) for number, plan in enumerate(plans)]
    rows = [row for messages in runs for row in at_each_message(messages)]
    random.shuffle(rows)
    made = ((query, name) for plan in plans for query in plan for name in plan[query])
    assert steps(rows) == Counter((query, (name,)) for query, name in made if "!" not in name)


def test_runs_that_look_alike_all_count():
    short, long = run({"pay": ["a"]}), run({"pay": ["a", "b"]})
    assert steps([short] * 3 + [long] * 2) == {("pay", ("a",)): 5, ("pay", ("b",)): 2}


def test_a_request_that_was_sent_again_counts_once():
    assert list(Log(at_each_message(run(TRIP, 1)) * 2)) == list(Log([run(TRIP, 1)]))


def test_a_trimmed_history():
    messages = run({f"request {number}": [f"tool{number}"] for number in range(6)}, seed=1)
    windows = [messages[start : start + 12] for start in range(0, 16, 4)]
    traces = list(Log(windows))
    assert [trace.tools for trace in traces] == [(f"tool{number}",) for number in range(6)]
    assert len({trace.task for trace in traces}) == 1


def test_an_answer_that_was_generated_again():
    shared = run({"pay": ["look_up"]}, seed=1)[:-1]
    rows = [[*shared, calls(call_aaaaaaaaaaaa="card")], [*shared, calls(call_bbbbbbbbbbbb="cash")]]
    assert [(trace.history, trace.tools) for trace in Log(rows)] == [
        ((), ("look_up", "card")),
        (("look_up",), ("cash",)),
    ]


def test_a_failure_that_only_a_trimmed_row_shows():
    messages = run({"one": ["a"], "two": ["b!"]}, seed=1)
    assert steps([messages[:6], messages[4:]]) == {("one", ("a",)): 1}


def test_tasks():
    greeted = [run({"hi": [], request: ["a"]}) for request in ("café", " Cafe\u0301", "refund")]
    first, copy, other = (trace.task for trace in Log(greeted))
    assert first == copy != other
    rows = [{"messages": run(TRIP), "thread_id": name} for name in (0, "b")]
    assert [trace.task for trace in Log(rows)] == ["0", "0", "b", "b"]


def test_each_step_keeps_what_the_agent_had_written():
    messages = run(TRIP, seed=1)
    for position in (1, 5):
        messages[position]["content"] = f"Step at {position}."
    # The second row repeats the first one's call, so its trace is cut.
    rows = [[*messages[:3], reply("Regenerated.")], messages]
    said = [(s.tools, s.state.assistant) for trace in Log(rows) for s in trace.steps()]
    assert said == [(("search",), ""), (("price",), "Step at 1."), (("book",), "Done.")]


def test_the_agents_words_are_kept_where_calls_are_written_as_text():
    written = '<think>Hm.</think>Looking.<tool_call>{"name": "%s"}</tool_call>'
    turns = [("human", "fly me"), ("gpt", written % "search"), ("tool", "ok")]
    turns += [("gpt", written % "price"), ("tool", "ok")]
    [trace] = Log([{"conversations": [{"from": f, "value": v} for f, v in turns]}])
    assert [state.assistant for state in trace.states] == ["", "Looking."]


def test_states_follow_the_calls_that_are_kept():
    [trace] = Log([run({"go": ["f", "g"]})])
    assert replace(trace, calls=((), ("g",))).states == trace.states[1:]
    assert [step.state for step in replace(trace, calls=("f", "g", "h")).steps()] == [None] * 3
