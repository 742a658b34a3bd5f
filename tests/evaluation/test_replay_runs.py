"""Which conversations of a log are replayed, and what they hold."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Router, Trace
from agent_tool_router.conversations import Call, Conversation, Turn
from agent_tool_router.evaluation.bare_traces import conversations_of
from agent_tool_router.evaluation.cases import position
from agent_tool_router.evaluation.dataset import Dataset, read_dataset
from agent_tool_router.evaluation.folds import make_folds
from agent_tool_router.evaluation.replay_runs import LONGEST_RUN, runs_to_replay
from agent_tool_router.evaluation.sample import Run, TaskSample
from tests.support.messages import calls, reply, result, user, write_lines


@pytest.fixture(scope="module")
def router():
    return Router.from_tools({"git": [("commit", "Record changes."), ("push", "Upload.")]})


@pytest.fixture
def read(tmp_path):
    def dataset(rows, **options):
        return read_dataset([str(write_lines(tmp_path / "log.jsonl", rows))], **options)

    return dataset


def messages_of(query, *names):
    messages = [{"role": "system", "content": "Be brief."}, user(query)]
    for number, name in enumerate(names):
        call_id = f"call_{position(f'{query}{number}') * 2**48:015.0f}"
        messages += [calls(**{call_id: name}), result(call_id, f"{name} is done")]
    return [*messages, reply()]


def outline(conversation):
    return [(turn.query, " ".join(map("+".join, turn.answers))) for turn in conversation.turns]


def test_a_run_logged_at_each_request_is_replayed_once_and_whole(read, router):
    messages = messages_of("ship it", "commit", "git__push", "retired")
    dataset = read({"messages": messages[:end]} for end in range(2, len(messages) + 1))
    (run,) = runs_to_replay(router, dataset, 100)
    assert outline(run) == [("ship it", "git__commit git__push retired")]
    assert (run.turns[0].system, run.calls[0].result) == ("Be brief.", "commit is done")


def test_trimmed_histories_do_not_replay_the_same_calls_again(read, router):
    system, query, *steps, _ = messages_of("ship it", *["commit", "push"] * 5)
    rows = ({"messages": [system, query, *steps[at : at + 8]]} for at in range(0, 14, 2))
    assert [len(run.calls) for run in runs_to_replay(router, read(rows), 100)] == [4]


def test_a_large_log_keeps_a_sample_that_has_the_scored_steps(read, router):
    runs = [messages_of(f"request {number}", "commit", "push") for number in range(100)]
    copies = [{"messages": run, "task": f"copy {at}"} for at, run in enumerate(runs * 3)]
    dataset = read([*({"messages": run} for run in runs), *copies], max_steps=10)
    assert (len(dataset.traces), len(dataset.runs)) == (100, 10)
    (fold,) = make_folds(dataset.traces, 10)
    assert [(case.state.system, case.state.results) for case in fold.cases] == [
        ("Be brief.", ()),
        ("Be brief.", ("commit is done",)),
    ] * 5
    replayed = runs_to_replay(router, dataset, 10)
    assert [run.query for run in replayed] == [case.query for case in fold.cases[::2]]


def test_conversations_and_bare_traces_mix(read, router):
    rows = [{"messages": messages_of("save", "commit")}, {"query": "upload", "calls": ["push"]}]
    runs = runs_to_replay(router, read([*rows, {"query": "hello", "calls": []}]), 100)
    assert {r.query: r.calls[0].result for r in runs} == {"save": "commit is done", "upload": None}


def test_an_endless_conversation_is_cut(router):
    turns = tuple(Turn("again", [[Call("push")]] * 6) for _ in range(LONGEST_RUN))
    (run,) = runs_to_replay(router, Dataset(runs=[Run("task", Conversation(turns))]), 10)
    assert sum(len(turn.groups) + 1 for turn in run.turns) == LONGEST_RUN


@given(st.lists(st.tuples(st.sampled_from("abcdefgh"), st.integers(1, 4))), st.integers(1, 12))
def test_the_sample_is_the_shortest_start_that_has_the_steps(sizes, steps):
    runs = [
        Run(task, Conversation((Turn(str(at), [[Call("a")]] * size),)))
        for at, (task, size) in enumerate(sizes)
    ]
    sample, expected = TaskSample(steps), []
    for run in runs:
        sample.add(run, run.task, run.answered_steps)
    for run in sorted(runs, key=lambda run: position(run.task)):
        if sum(kept.answered_steps for kept in expected) < steps:
            expected.append(run)
    assert sample.items() == expected


ONE = Trace("one", ("a", ("b", "c")))


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (Trace("two", ("d",), ("one",), tuple("acb")), [[("one", "a b+c"), ("two", "d")]]),
        (Trace("two", ("d",), ("one",)), [[("one", "a b+c"), ("two", "d")]]),
        (Trace("one", ("d",), (), tuple("abc")), [[("one", "a b+c d")]]),
        (Trace("two", (), ("one", "hm")), [[("one", "a b+c"), ("hm", ""), ("two", "")]]),
        (Trace("one", ("d",)), [[("one", "a b+c")], [("one", "d")]]),
        (Trace("two", ("d",), (), ("z",)), [[("one", "a b+c")], [("two", "z d")]]),
        (
            Trace("two", ("d",), ("one",), ("z",)),
            [[("one", "a b+c")], [("one", "z"), ("two", "d")]],
        ),
    ],
)
def test_bare_traces_join_if_one_takes_up_where_the_other_ended(after, expected):
    assert list(map(outline, conversations_of([ONE, after]))) == expected
