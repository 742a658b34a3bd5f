import itertools
import re
import sys
import tracemalloc
from pathlib import Path

import pytest

from agent_tool_router import MissingExtraError, Router, Trace, TraceError
from agent_tool_router.logs import Log
from tests.support.messages import calls, result, user, write_lines

DOCS = Path(__file__).parents[2] / "docs" / "logs.md"


def row(query):
    return {"query": query, "calls": ["a"]}


def queries(source):
    return [trace.query for trace in Log(source)]


def test_a_list_of_sources_and_rows(tmp_path):
    one, two = (write_lines(tmp_path / f"{name}.jsonl", [row(name)]) for name in ("1", "2"))
    log = Log([one, str(two), row("3"), Trace("4", ()), [row("5")], [user("6"), calls(a="f")]])
    assert [trace.query for trace in log] == list("123456")
    assert list(log) == list(log)
    assert queries(row("alone")) == ["alone"]


@pytest.mark.parametrize("source", [None, 3, b"a.jsonl", ""])
def test_what_is_no_source(source):
    with pytest.raises(TraceError, match=r"^traces: "):
        queries(source)


def test_a_row_in_memory_has_its_position():
    with pytest.raises(TraceError, match=r"^traces\[1\]: 'calls' must"):
        queries([row("a"), {"query": "b", "calls": [None]}])


def test_traces_come_as_they_are_read():
    endless = (row(str(number)) for number in itertools.count())
    counts = []
    first = list(itertools.islice(Log(endless, on_progress=counts.append), 1200))
    assert (first[-1].query, counts) == ("1199", [500, 1000])


def test_rows_inside_one_document_count_as_progress():
    counts = []
    list(Log({"data": [row("a")] * 600}, on_progress=counts.append))
    assert counts == [500]


def test_what_the_callback_raises_comes_through_once(tmp_path):
    def give_up(error):
        seen.append(error)
        raise error

    for source in [{"traces": [3]}], write_lines(tmp_path / "a.jsonl", [3]):
        seen = []
        with pytest.raises(TraceError):
            list(Log(source, on_error=give_up))
        assert len(seen) == 1


def test_conversations_are_not_held_in_memory():
    rows = ([user(f"{number} " + "x" * 20_000), calls(a="f")] for number in range(300))
    tracemalloc.start()
    try:
        assert sum(1 for _ in Log(rows)) == 300
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    """`datasets`, offline, in a folder where it finds the data set acme/logs."""
    import datasets

    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE"):
        monkeypatch.setattr(datasets.config, name, True, raising=False)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False, raising=False)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "acme" / "logs"
    card = "---\nconfigs:\n"
    for config in ("default", "shop"):
        card += f"- config_name: {config}\n  data_dir: {config}\n"
        (folder / config).mkdir(parents=True)
        for split in ("train", "test"):
            messages = [user(f"{config} {split}"), calls(a="f"), result("a")]
            write_lines(folder / config / f"{split}.jsonl", [{"messages": messages}])
    (folder / "README.md").write_text(card + "---\n")
    return datasets


@pytest.mark.parametrize(
    ("address", "query"),
    [
        ("hf://acme/logs", "default train"),
        (Path("hf://datasets/acme/logs?split=test"), "default test"),
        ("hf://acme/logs?config=shop&split=test", "shop test"),
    ],
)
def test_a_hub_address(datasets, address, query):
    assert queries(address) == [query]


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("hf://acme/logs?config=gone", "gone"),
        ("hf://acme/logs?split=gone", "gone"),
        ("hf://acme/logs?spilt=test", "write a hub data set as"),
        ("hf://acme", "write a hub data set as"),
    ],
)
def test_a_bad_hub_address(datasets, address, cause):
    with pytest.raises(TraceError, match=f"^hf://acme.*{cause}"):
        queries(address)


def test_data_set_objects(datasets):
    one, two = (datasets.Dataset.from_list([row(query)]) for query in "12")
    assert queries([one.with_format("numpy"), two.to_iterable_dataset()]) == ["1", "2"]
    assert queries(datasets.DatasetDict(test=one, train=two)) == ["2"]
    with pytest.raises(TraceError, match="choose one of the splits"):
        queries(datasets.DatasetDict(a=one, b=two))


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(MissingExtraError, match="'logs' extra"):
        queries("hf://acme/logs")


def test_a_router_learns_from_a_file_alone(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("query,tool\n" + "will it rain today,t1\nrefund my order,t2\n" * 10)
    router = Router.from_tools([]).fit(path)
    assert router.route("I want a refund for my order", k=1) == ["t2"]


def test_the_examples_in_the_docs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = DOCS.read_text("utf-8")
    Path("runs.jsonl").write_text(re.search(r"```jsonl\n(.*?)```", page, re.DOTALL)[1])
    examples = re.findall(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.DOTALL)
    assert len(examples) == page.count("```python") > 0
    for code, printed in examples:
        exec(code, {})
        assert capsys.readouterr().out == printed
