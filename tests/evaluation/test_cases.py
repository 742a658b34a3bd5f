import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Trace, TraceError
from agent_tool_router.evaluation.cases import (
    Case,
    position,
    read_case,
    request_cases,
    step_cases,
)
from agent_tool_router.evaluation.dataset import distinct, read_dataset, wording
from agent_tool_router.evaluation.folds import make_folds
from tests.support.command_line import write_rows

TRACE = Trace("Now  BOOK it", (("a",), ("b", "c")), ("Find a Flight",), ("z",))


def test_a_gold_entry_is_a_name_or_the_names_that_would_do():
    row = {"query": "q", "gold": ["a", ["b", "c"]], "history": ["z"], "kind": "multi", "task": 7}
    assert read_case(row) == Case("q", (("a",), ("b", "c")), (), ("z",), "multi", "7")


@pytest.mark.parametrize("gold", [None, "a", [7], [[""]]])
def test_bad_gold_is_named(gold):
    with pytest.raises(TraceError, match="'gold' must"):
        read_case({"query": "q", "gold": gold})


def test_a_request_needs_all_its_tools_and_a_step_only_the_next():
    (request,) = request_cases([TRACE, Trace("hello", ())])
    assert (request.gold, request.history) == ((("a",), ("b",), ("c",)), ("z",))
    assert [(case.history, case.gold) for case in step_cases([TRACE])] == [
        (("z",), (("a",),)),
        (("z", "a"), (("b",), ("c",))),
    ]


def test_the_turns_of_a_conversation_are_one_task():
    assert TRACE.conversation == Trace("find a  flight", ()).conversation == "find a flight"
    assert Trace("find a flight", (), task="7").conversation == "7"


def test_a_position_is_fixed():
    assert position("abc") == 0xBA7816BF8F01 / 2**48
    assert 0 <= position("\ud800") < 1


def test_duplicates_differ_only_in_case_spacing_task_and_parallel_order():
    copy = Trace("now book it", (("a",), ("c", "b")), ("find a flight",), ("z",), task="other")
    others = [
        Trace(TRACE.query, TRACE.calls[::-1], TRACE.context, TRACE.history),
        Trace(TRACE.query, TRACE.calls, (), TRACE.history),
        Trace(TRACE.query, TRACE.calls, TRACE.context),
    ]
    assert distinct([TRACE, copy, *others]) == ([TRACE, *others], 1)
    assert distinct([Trace("caf\xe9", ()), Trace("cafe\u0301", ())])[1] == 1


@given(
    st.lists(
        st.builds(
            Trace,
            query=st.sampled_from(["a", "A ", "b", "c", "d", "e"]),
            calls=st.lists(st.sampled_from([("x",), ("y",)]), max_size=3).map(tuple),
            context=st.sampled_from([(), ("a",), ("b",)]),
            task=st.sampled_from([None, *"1234567"]),
        )
    )
)
def test_folds_score_each_step_once_and_never_fit_on_it(traces):
    folds = make_folds(traces, 10_000)
    for fold in folds:
        assert {case.task for case in fold.cases}.isdisjoint(t.conversation for t in fold.training)
        assert set(map(wording, fold.cases)).isdisjoint(map(wording, fold.training))
    scored = [(wording(c), c.history, c.gold) for fold in folds for c in fold.cases if c.gold]
    assert sorted(scored) == sorted({(wording(c), c.history, c.gold) for c in step_cases(traces)})


def test_a_small_log_is_cross_validated_and_a_large_one_split_once():
    traces = [Trace(f"request {number}", (("x",),)) for number in range(100)]
    assert [(len(f.cases), len(f.training)) for f in make_folds(traces, 500)] == [(20, 80)] * 5
    (fold,) = make_folds(traces, 15)
    assert (len(fold.cases), len(fold.training)) == (15, 80)
    assert make_folds(traces[::-1], 15) == [fold]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
@pytest.mark.parametrize("source", ["~/cases.csv", "~"])
def test_labelled_rows_as_a_spreadsheet_saves_them(tmp_path, monkeypatch, encoding, source):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / "cases.csv"
    lines = [
        "Request;Gold;Kind;History;Task ID",
        "café;a, b;multi;z;7",
        'either;"[[""a"", ""b""]]";;;',
        "hello;;none;;",
    ]
    path.write_bytes("\r\n".join(lines).encode(encoding))
    assert read_dataset([source]).cases == [
        Case("café", (("a",), ("b",)), history=("z",), kind="multi", task="7"),
        Case("either", (("a", "b"),)),
        Case("hello", (), kind="none"),
    ]


@pytest.mark.parametrize(
    "row",
    [[], {"query": "q"}, {"gold": []}, {"query": " ", "gold": []}, {"query": "q", "gold": None}],
)
def test_a_bad_labelled_row_has_its_place(tmp_path, row):
    path = write_rows(tmp_path / "cases.jsonl", [{"query": "q", "gold": []}, row])
    with pytest.raises(TraceError, match=r"cases\.jsonl:2: "):
        read_dataset([str(path)])
