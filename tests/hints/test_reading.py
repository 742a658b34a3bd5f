import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import InputError
from agent_tool_router.hints import read_hints, reading
from agent_tool_router.teaching.hints_file import as_text

HINTS = {
    "tools": {
        "refund_order": {
            "examples": ["rembourse la crème brûlée, s'il te plaît", "undo that charge // now"],
            "needs": ["find_order"],
        }
    },
    "tasks": [{"query": "Sort it out", "calls": ["find_order", ["refund_order", "send_email"]]}],
}
TEXT = json.dumps(HINTS, indent=2, ensure_ascii=False)


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode("cp1252"),
        f"```json\n{TEXT}\n```\n".encode(),
        TEXT.replace('now"', 'now", // From a ticket.').encode(),
    ],
    ids=["plain", "marked", "utf-16", "windows", "from a chat", "comment and comma"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, data):
    (path := tmp_path / "hints.json").write_bytes(data)
    assert read_hints(path).to_dict() == read_hints(str(path)).to_dict() == HINTS


def test_a_pasted_entry_adds_to_the_one_that_is_there(tmp_path):
    (path := tmp_path / "hints.json").write_text(
        '{"tools": {"a": {"examples": ["x"], "needs": ["b"]}, "a": {"examples": ["y", "x"]},}}'
    )
    assert read_hints(path).to_dict()["tools"] == {"a": {"examples": ["x", "y"], "needs": ["b"]}}


@pytest.mark.parametrize(
    ("document", "place"),
    [
        ([], "the top level must be an object"),
        ({"refund": {"examples": ["x"]}}, "the top level has the unknown key 'refund'"),
        ({"tools": []}, "tools must be an object"),
        ({"tools": {"a": ["x"]}}, "tools['a'] must be an object with 'examples' and 'needs'"),
        ({"tools": {"a": {"example": ["x"]}}}, "tools['a'] has the unknown key 'example'"),
        ({"tools": {"a": {"examples": "x"}}}, "tools['a'].examples must be a list, got text"),
        ({"tools": {"a": {"examples": ["x", 3]}}}, "tools['a'].examples[1] must be text"),
        ({"tools": {"a": {"needs": [" "]}}}, "tools['a'].needs[0] is blank"),
        ({"tools": {"a": {"needs": list(map(str, range(21)))}}}, "the limit is 20"),
        ({"tools": {"a": {"examples": ["x" * 100_001]}}}, "examples[0] has 100,001 characters"),
        ({"tasks": {}}, "tasks must be a list"),
        ({"tasks": [{"query": "x", "calls": ["a"]}, {"query": "x"}]}, "tasks[1] has no 'calls'"),
        ({"tasks": [{"query": "x", "calls": []}]}, "tasks[0].calls is empty"),
        ({"tasks": [{"query": "x", "calls": "a"}]}, "tasks[0]: 'calls' must be a list"),
        ({"tasks": [{"query": "", "calls": ["a"]}]}, "tasks[0].query is blank"),
        ({"tasks": [{"query": "x", "call": ["a"]}]}, "tasks[0] has the unknown key 'call'"),
    ],
)
def test_an_error_names_the_file_and_the_place(tmp_path, document, place):
    (path := tmp_path / "hints.json").write_text(json.dumps(document))
    with pytest.raises(InputError) as error:
        read_hints(path)
    assert str(error.value).startswith(f"{path}: ")
    assert place in str(error.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        (" ", "the file is empty"),
        ('{"tools": {\n"a": {}\n"b": {}}}', "not valid JSON at line 3"),
        ('// Ours\n{"tools": {"a": {}, "b": {"needs": [1 2]}}}', "after 'b'"),
        ('{"tasks": [{"query": "a", "query": "b"}]}', "'query' appears twice"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["absent", "empty", "no comma", "after a comment", "two queries", "deep"],
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, text, cause):
    path = tmp_path / "hints.json"
    if text is not None:
        path.write_text(text)
    with pytest.raises(InputError, match=cause):
        read_hints(path)


@pytest.mark.parametrize("source", [None, 3, [], "", b"hints.json"])
def test_hints_are_a_mapping_or_a_path(source):
    with pytest.raises(InputError, match="a mapping or the path of a file"):
        read_hints(source)


def test_too_many_requests_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_REQUESTS", 2)
    with pytest.raises(InputError, match="more than 2 examples and tasks"):
        read_hints(HINTS)


texts = st.text(st.characters(), min_size=1).filter(str.strip)
lists = st.lists(texts, max_size=3)


@given(
    st.dictionaries(texts, st.fixed_dictionaries({"examples": lists, "needs": lists}), max_size=3),
    st.lists(st.fixed_dictionaries({"query": texts, "calls": lists.filter(len)}), max_size=3),
)
def test_any_hints_come_back_from_the_file_that_teach_writes(tmp_path_factory, tools, tasks):
    hints = read_hints({"tools": tools, "tasks": tasks})
    path = tmp_path_factory.mktemp("hints") / "hints.json"
    path.write_bytes(as_text(hints, {}).encode(errors="backslashreplace"))
    assert read_hints(path) == hints
