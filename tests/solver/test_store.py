import json
import os
import pkgutil
from datetime import timedelta
from multiprocessing import get_context

import pytest

from agent_tool_router import Router
from agent_tool_router.solver.errors import StoreError
from agent_tool_router.solver.store import ToolStore
from agent_tool_router.solver.written import WrittenTool
from tests.support.written_tools import PRIMES, tool_doing

TOOL = WrittenTool.from_code("count_primes", PRIMES)
VERSION_1 = """{"format": "agent-tool-router-store", "version": 1, "tools": [
  {"name": "count_primes_2", "description": "Count primes.", "function": "count_primes",
   "network": true, "packages": ["sympy"], "keys": ["A_KEY"],
   "last_used": "2020-01-02T03:04:05+00:00"}]}"""


@pytest.fixture
def store(tmp_path):
    return ToolStore(tmp_path / "tools")


@pytest.fixture
def old_store(tmp_path):
    (tmp_path / "index.json").write_text(VERSION_1)
    (tmp_path / "count-primes-2.tool.py").write_text(PRIMES)
    return ToolStore(tmp_path)


def names(store):
    return [tool.name for tool in store]


def test_a_tool_is_a_readable_file_and_a_row(store):
    assert (list(store), store.prune(), store.folder.exists()) == ([], [], False)
    assert store.add(TOOL) == TOOL
    assert (store.folder / "count-primes.tool.py").read_text() == PRIMES
    [row] = json.loads((store.folder / "index.json").read_text())["tools"]
    assert (row["name"], row["function"]) == ("count_primes", "count_primes")
    assert row["description"] == "Count the prime numbers below a limit."
    assert list(ToolStore(store.folder)) == [TOOL]


def test_neither_python_nor_pytest_picks_a_stored_tool_up(store, pytestconfig):
    for name in ("calendar", "conftest", "t_test", "test_primality"):
        store.add(tool_doing("return 1", name))
    assert not list(pkgutil.iter_modules([str(store.folder)]))
    for pattern in ("conftest.py", *pytestconfig.getini("python_files")):
        assert not list(store.folder.glob(pattern))


def test_version_1_opens(old_store):
    wants = True, ("sympy",), ("A_KEY",)
    expected = WrittenTool("count_primes_2", "Count primes.", "count_primes", PRIMES, {}, *wants)
    assert list(old_store) == [expected]


def test_files_saved_on_windows_read_the_same(old_store):
    before = list(old_store)
    for path in old_store.folder.iterdir():
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert list(old_store) == before


def test_its_tools_are_routable(store):
    store.add(TOOL)
    router = Router.from_tools([("send_email", "Send an email.")]).with_tools(store)
    assert router.route("how many primes are there below 500?", k=1) == ["count_primes"]
    assert Router.from_tools(store).tools[0].parameters == TOOL.parameters


def test_nothing_is_overwritten(store):
    first, second = tool_doing("return 1"), tool_doing("return 2")
    store.add(first)
    store.path("probe_2").write_text("mine")
    assert [store.add(tool).name for tool in (first, second, second)] == ["probe", *["probe_3"] * 2]
    assert store.add(TOOL, taken=["count_primes"]).name == "count_primes_2"
    assert store.path("probe").read_text() == first.code
    assert store.path("probe_2").read_text() == "mine"


def test_prune_by_name_age_and_missing_file(old_store):
    for name in "abc":
        old_store.add(tool_doing("return 1", name))
    with pytest.raises(StoreError, match="no tool named 'z'"):
        old_store.prune(["a", "z"])
    assert old_store.prune(["a"]) == ["a"]
    assert old_store.prune(unused_for=timedelta(days=30)) == ["count_primes_2"]
    old_store.path("b").unlink()
    assert old_store.prune() == ["b"]
    assert (list(old_store.folder.glob("*.py")), names(old_store)) == ([old_store.path("c")], ["c"])


def test_use_keeps_a_tool_from_being_pruned(old_store):
    old_store.mark_used(["count_primes_2", "pruned_meanwhile"])
    assert old_store.prune(unused_for=timedelta(days=30)) == []


def test_a_broken_file_is_reported_and_kept(old_store, caplog):
    old_store.add(TOOL)
    old_store.path("count_primes_2").write_text("def half(")
    assert names(old_store) == ["count_primes"]
    assert "count-primes-2.tool.py: the code is not valid Python" in caplog.text
    assert old_store.prune() == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1[:80], "damaged"),
        ("[]", "not a tool index"),
        (VERSION_1.replace('"version": 1', '"version": 2'), "upgrade"),
        (VERSION_1.replace('"count_primes_2"', '"../outside"'), "malformed"),
        (VERSION_1.replace("true", '"no"'), "malformed"),
    ],
)
def test_a_bad_index_is_refused_and_left_alone(tmp_path, text, message):
    (tmp_path / "index.json").write_text(text)
    for action in (list, ToolStore.prune, lambda store: store.add(TOOL)):
        with pytest.raises(StoreError, match=message):
            action(ToolStore(tmp_path))
    assert (tmp_path / "index.json").read_text() == text


def in_processes(*jobs):
    processes = [get_context("fork").Process(target=job) for job in jobs]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def test_processes_writing_at_once_lose_nothing(store):
    def writer(start):
        return lambda: [store.add(tool_doing(f"return {n}")) for n in range(start, start + 10)]

    assert in_processes(writer(0), writer(10), writer(20)) == [0, 0, 0]
    assert {tool.code for tool in store} == {tool_doing(f"return {n}").code for n in range(30)}


@pytest.mark.parametrize("writes_before_crash", [0, 1])
def test_a_crash_while_writing_leaves_the_store_whole_and_unlocked(store, writes_before_crash):
    def crash():
        outcomes = iter([int] * writes_before_crash + [lambda _: os._exit(9)])
        os.fsync = lambda file: next(outcomes)(file)
        store.add(tool_doing("return 1"))

    store.add(TOOL)
    assert in_processes(crash) == [9]
    assert list(store) == [TOOL]
    added = store.add(tool_doing("return 1"))
    assert list(store) == [TOOL, added]


def test_the_default_folder(monkeypatch, tmp_path):
    monkeypatch.delenv("AGENT_TOOL_ROUTER_STORE", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert ToolStore().folder == tmp_path / "agent-tool-router" / "tools"
    monkeypatch.setenv("AGENT_TOOL_ROUTER_STORE", str(tmp_path))
    assert ToolStore().folder == tmp_path
