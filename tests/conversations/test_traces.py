import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Trace, TraceError
from agent_tool_router.conversations.traces import read_trace

names = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(tuple)


@given(
    st.builds(Trace, st.text(), st.lists(names).map(tuple), names, names, st.none() | st.just("t"))
)
def test_round_trip(trace):
    assert read_trace(trace.to_dict()) == trace


def test_a_trace_made_by_hand_is_read_like_a_row():
    assert Trace("q", ["search", []], ["hi"]) == Trace("q", (("search",),), ("hi",))


def test_parallel_calls_are_one_step_and_repeats_are_kept():
    steps = list(read_trace({"query": "q", "calls": ["a", "a", ["b", "c"], "d"]}).steps())
    assert [(s.history, s.previous, s.tools) for s in steps] == [
        ((), (), ("a",)),
        (("a",), ("a",), ("a",)),
        (("a", "a"), ("a",), ("b", "c")),
        (("a", "a", "b", "c"), ("b", "c"), ("d",)),
    ]
    assert steps[0].later == ("b", "c", "d")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"calls": []}, "'query' must be text"),
        ({"query": "q", "calls": "a"}, "'calls' must be a list"),
        ({"query": "q", "calls": [1]}, "'calls' must hold tool names"),
        ({"query": "q", "calls": [], "history": "a"}, "'history' must hold tool names"),
        ({"query": "q", "calls": [], "context": [None]}, "'context' must be a list of texts"),
    ],
)
def test_bad_rows(row, message):
    with pytest.raises(TraceError, match=message):
        read_trace(row)
