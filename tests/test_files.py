import gzip
import json
import os

import pytest

from agent_tool_router import ToolError, TraceError
from agent_tool_router.files import read_rows, read_tools_file

ROWS = [{"query": "café, please", "tool": "order"}, {"query": "a\u2028b", "tool": "pay"}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TEXTS = {
    "a.jsonl": LINES,
    "lines.json": LINES,
    "array.jsonl": json.dumps(ROWS, indent=1),
    "a.json": json.dumps(ROWS, indent=1, ensure_ascii=False),
    "joined.json": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "a.csv": 'query,tool\n"café, please",order\na\u2028b,pay\n',
    "excel.CSV": "sep=;\nMy log;;\n;;\n Query ;TOOL;\ncafé, please;order;\n;;\na\u2028b; pay ;\n",
    "a.tsv": "query\ttool\ncafé, please\torder\nquery\ttool\na\u2028b\tpay",
    "excel.txt": 'query\ttool\n"café, please"\torder\na\u2028b\tpay\n',
    "lines.txt": LINES,
    "indented.csv": ',,query,tool\n,,"café, please",order\n,,a\u2028b,pay\n',
}


def read(tmp_path, name, content):
    """The rows and the errors, each with its place."""
    path, errors = tmp_path / name, []
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    rows = [(place.removeprefix(f"{path}"), row) for place, row in read_rows(path, errors.append)]
    return rows, [str(error).removeprefix(f"{path}") for error in errors]


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_files_as_people_save_them(tmp_path, name, encoding, newline):
    content = TEXTS[name].replace("\n", newline).encode(encoding)
    for rows, errors in (
        read(tmp_path, name, content),
        read(tmp_path, name + ".gz", gzip.compress(content)),
    ):
        assert ([row for _, row in rows], errors) == (ROWS, [])


@pytest.mark.parametrize(
    "query",
    [
        *"éñü€’",
        "Book a café",
        "mañana",
        "Refund €20",
        "Refund £20",
        "Say “hello”",
        "è già arrivato",
        "naïve",
        "é ñ ü € “quoted”",
    ],
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_short_file_in_the_western_code_page(tmp_path, caplog, query, encoding):
    row = {"query": query, "tool": "pay"}
    texts = {
        "a.csv": f"query;tool\r\n{query};pay\r\n",
        "a.json": json.dumps(row, ensure_ascii=False),
    }
    for name, text in texts.items():
        rows, errors = read(tmp_path, name, text.encode(encoding))
        assert ([row for _, row in rows], errors) == ([row], [])
    assert caplog.text.count("read as Windows-1252") == (2 if encoding == "cp1252" else 0)


@pytest.mark.parametrize(
    ("query", "encoding"),
    [
        ("Gdzie jest moja przesyłka? Chcę zwrócić zamówienie", "cp1250"),
        ("Kde je moje zásilka? Chci vrátit zboží, děkuji", "cp1250"),
        ("Siparişim nerede? İade etmek istiyorum", "cp1254"),
        ("Kur yra mano siuntinys? Noriu grąžinti užsakymą", "cp1257"),
        ("Lunedì alle 9", "cp1252"),
        ("Où est mon café ? Je préfère être remboursé", "mac_roman"),
        ("Где моя посылка", "cp1251"),
        ("Πού είναι το δέμα μου", "cp1253"),
        ("我的包裹在哪里", "gbk"),
        ("내 택배 어디 있어요", "cp949"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 9000])
def test_other_code_pages(tmp_path, query, encoding, plain_rows):
    text = "query;tool\r\n" + "Refund my last order;refund\r\n" * plain_rows + f"{query};track\r\n"
    rows, errors = read(tmp_path, "a.csv", text.encode(encoding))
    assert (rows[-1][1], errors) == ({"query": query, "tool": "track"}, [])


def test_one_intact_row_shows_that_a_file_is_utf8(tmp_path):
    content = "a,b\nGrüße,1\n".encode() + "café,2\nMuñoz,3\n".encode("cp1252")
    rows, errors = read(tmp_path, "a.csv", content)
    assert ([row["a"] for _, row in rows], len(errors)) == (["Grüße"], 2)


def test_utf16_with_no_mark_and_a_short_first_line(tmp_path):
    rows, errors = read(tmp_path, "a.json", '[\n{"a": "é"}\n]'.encode("utf-16-le"))
    assert ([row for _, row in rows], errors) == ([{"a": "é"}], [])


def test_the_only_accent_may_come_late(tmp_path):
    content = ("a,b\n" + f"{'x' * 999},1\n" * 500 + "Muñoz,2\n").encode("cp1252")
    rows, errors = read(tmp_path, "a.csv.gz", gzip.compress(content))
    assert (rows[-1], errors) == ((":502", {"a": "Muñoz", "b": "2"}), [])


def test_a_pipe_is_read_once():
    reader, writer = os.pipe()
    os.write(writer, LINES.encode())
    os.close(writer)
    with open(reader):
        assert [row for _, row in read_rows(f"/dev/fd/{reader}")] == ROWS


def test_a_column_of_row_numbers_is_no_comment(tmp_path):
    rows, _ = read(tmp_path, "a.csv", "# by hand, in May\n#,a\n1,x\n")
    assert rows == [(":3", {"#": "1", "a": "x"})]


@pytest.mark.parametrize(
    ("name", "content", "places"),
    [
        ("a.jsonl", "{}\n\n[]\n", [":1", ":3"]),
        ("a.json", "[\n{\n},\n\n{}\n]", [":2", ":5"]),
        ("a.json", "[\n{},\n{},\n]", [":2", ":3"]),
        ("a.json", "[{}, {}]", [":1 (item 1)", ":1 (item 2)"]),
        ("a.json", "{\n}\n\n{\n}", [":1", ":4"]),
        ("a.csv", 'a,b\n"two\nlines",1\nx,2\n', [":2", ":4"]),
        ("a.csv", "", []),
    ],
)
def test_places(tmp_path, name, content, places):
    assert [place for place, _ in read(tmp_path, name, content)[0]] == places


@pytest.mark.parametrize(
    ("name", "content", "error", "good"),
    [
        ("a.jsonl", '{}\n{"query": \n{}', ":2: not valid JSON", 2),
        ("a.jsonl", "{}\n" + "[" * 100_000 + "\n{}", ":2: not valid JSON: it is nested", 2),
        ("a.jsonl", b'{}\n"\xff"\n"caf\xc3\xa9"', ":2: the text is not UTF-8", 2),
        ("a.jsonl", b'{}\n"caf\xc3\n{}', ":2: ", 2),
        ("a.json", "[\n{},\n{}, {]", ":3: not valid JSON", 2),
        ("a.json", "[\n{},\n", ":3: not valid JSON", 1),
        ("a.json", b'[\n"\xff",\n"caf\xc3\xa9"]', ":2: the text is not UTF-8", 0),
        ("a.csv", b"a,b\ncaf\xe9,1\ncaf\xc3\xa9,2", ":2: the text is not UTF-8", 1),
        ("a.csv", b"\xef\xbb\xbfa,b\ncaf\xe9,1\nx,2", ":2: the text is not UTF-8", 1),
        ("a.csv", "a,b\nyes, please,1\nx,2", ":2: more cells than columns", 1),
        ("a.csv", 'a,b\nx,1\n"open,2\ny,3\n', ":3: not valid CSV up to line 4", 1),
        (
            "a.jsonl.gz",
            gzip.compress(b"{}\n" * 9, mtime=0)[:12],
            ": the file cannot be read to its end",
            0,
        ),
        ("a.parquet", "text", ": not valid Parquet", 0),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_row_is_reported_and_the_rest_is_read(tmp_path, name, content, error, good):
    rows, errors = read(tmp_path, name, content)
    assert (len(rows), [found[: len(error)] for found in errors]) == (good, [error])
    with pytest.raises(TraceError, match=name):
        list(read_rows(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xlsx", "", "save the sheet as 'CSV UTF-8'"),
        ("a.csv", "query\nhello\n", "no header line"),
        ("a.csv", "tool,Tool\n", "the same name"),
    ],
)
def test_a_file_of_no_use_is_never_skipped(tmp_path, name, content, cause):
    with pytest.raises(TraceError, match=cause):
        read(tmp_path, name, content)


def test_a_missing_file_is_never_skipped(tmp_path):
    with pytest.raises(TraceError, match=r"gone\.jsonl: No such file"):
        list(read_rows(tmp_path / "gone.jsonl", print))


def test_a_long_cell(tmp_path):
    assert read(tmp_path, "a.csv", f"a,b\n{'x' * 200_000},1")[0][0][1]["a"] == "x" * 200_000


def test_parquet(tmp_path):
    import pyarrow.parquet

    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS * 400), path, row_group_size=300)
    rows = list(read_rows(path))
    assert [row for _, row in rows] == ROWS * 400
    assert rows[-1][0] == f"{path}:800"


def test_a_folder(tmp_path, caplog):
    with pytest.raises(TraceError, match="has no file"):
        list(read_rows(tmp_path))
    for name in ("b/2.jsonl", "a.json", ".git/x.json", "._a.json", "notes.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"name": name}))
    assert [row["name"] for _, row in read_rows(tmp_path)] == ["a.json", "b/2.jsonl"]
    assert "notes.md" in caplog.text


ADD, PAY = {"name": "add", "description": "Add."}, {"name": "pay", "description": "Pay."}


@pytest.mark.parametrize(
    ("name", "documents"),
    [
        ("t.json", [[ADD, PAY]]),
        ("t.json", [{"tools": [ADD, PAY], "nextCursor": None}]),
        ("t.json", [{"jsonrpc": "2.0", "id": 1, "result": {"tools": [ADD, PAY]}}]),
        ("t.json", [{"add": "Add.", "pay": "Pay."}]),
        ("t.json", [[["add", "Add."], ["pay", "Pay."]]]),
        ("t.jsonl", [ADD, {"type": "function", "function": PAY}]),
        ("t.jsonl", [{"tools": [ADD]}, ["pay", "Pay."]]),
    ],
)
def test_tool_files(tmp_path, name, documents):
    (tmp_path / name).write_text("\n".join(map(json.dumps, documents)), "utf-8-sig")
    tools = read_tools_file(tmp_path / name)
    assert [(tool.name, tool.description) for tool in tools] == [("add", "Add."), ("pay", "Pay.")]


def test_a_table_of_tools_may_have_schemas(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text('Name,Description,Parameters\nadd,Add.,"{""type"": ""object""}"\npay,Pay.,\n')
    assert [tool.parameters for tool in read_tools_file(path)] == [{"type": "object"}, {}]
    path.write_text("name,parameters\nadd,two numbers\n")
    with pytest.raises(ToolError, match=r"t\.csv:2: 'parameters' is not valid JSON"):
        read_tools_file(path)


def test_a_folder_has_a_server_in_each_file(tmp_path):
    (tmp_path / "shop.v2.json").write_text(json.dumps({"tools": [ADD]}))
    (tmp_path / "tools.jsonl").write_text(json.dumps(ADD))
    tools = read_tools_file(str(tmp_path))
    assert [(t.name, t.server) for t in tools] == [
        ("shop.v2__add", "shop.v2"),
        ("tools__add", "tools"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "t.json: the file is empty"),
        ("[\n{", "t.json:2: not valid JSON"),
        ('[{"description": "x"}]', r"t.json:1: tools\[0\]: .* no name"),
        ('["add", "pay"]', r"t.json:1: tools\[0\]: "),
        ('{"name": "a"}\n{"name": "a"}', "t.json:2: duplicate tool name '(t__)?a'"),
        ("3", "t.json:1: tools: expected a list"),
    ],
)
def test_errors_in_tool_files_name_the_file(tmp_path, content, cause):
    (tmp_path / "t.json").write_text(content)
    for path in tmp_path, tmp_path / "t.json":
        with pytest.raises(ToolError, match=cause):
            read_tools_file(path)


TWO = [{"name": "pay", "description": "Pay a bill"}, {"name": "sum", "description": "Add up"}]
SHEET = "pay,Pay a bill\nsum,Add up\n"
RENAMED = [{"tool": tool["name"], "description": tool["description"]} for tool in TWO]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps({"name": "shop", "description": "A shop", "tools": TWO})),
        ("a.json", json.dumps({"name": "shop", "tools": TWO, "prompts": [], "tags": ["a"]})),
        ("a.json", json.dumps({"version": "1", "tools": TWO, "resources": []})),
        ("a.json", json.dumps({"name": "shop", "capabilities": {"Tools": TWO}})),
        ("a.json", json.dumps({"title": "shop", "functionDeclarations": TWO})),
        ("a.json", json.dumps([TWO[0] | {"tools": []}, TWO[1] | {"tools": ["pay"]}])),
        ("a.csv", "Tool;What it does\n`pay`;Pay a bill\n**sum**;Add up\n"),
        ("a.json", json.dumps(RENAMED)),
        ("a.jsonl", "\n".join(map(json.dumps, RENAMED))),
        ("a.json", f"```json\n{json.dumps(TWO, indent=1)}\n```\n"),
        ("a.txt", f"```\n{json.dumps(TWO, indent=1)}\n```"),
        ("a.jsonl", "```jsonl\n" + "\n".join(map(json.dumps, TWO)) + "\n```"),
        ("a.csv", f"```csv\nname,description\n{SHEET}```\nAsk, if you need more.\n"),
        ("a.csv", f"tool,description\n{SHEET}"),
        ("a.csv", f"Tool Name,Summary\n# Money\n{SHEET}Total,2\n"),
        ("a.txt", "| Tool | Description |\n|:--|---|\n| pay | Pay a bill |\n| sum | Add up |\n"),
    ],
    ids=range(16),
)
def test_what_surrounds_tools_is_no_tool(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    tools = read_tools_file(tmp_path / name)
    assert [{"name": tool.name, "description": tool.description} for tool in tools] == TWO


@pytest.mark.parametrize("joined", [json.dumps, lambda rows: "\n".join(map(json.dumps, rows))])
def test_several_named_groups_are_servers(tmp_path, joined):
    groups = [{"name": name, "tools": TWO[:1]} for name in ("shop", "bank")]
    (tmp_path / "a.json").write_text(joined(groups))
    assert [t.name for t in read_tools_file(tmp_path / "a.json")] == ["shop__pay", "bank__pay"]


def test_a_fence_inside_a_cell_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text('name,description\nrun,"Use:\n```\nrun\n```\n"\nsum,\n')
    tools = read_tools_file(tmp_path / "a.csv")
    assert [(t.name, t.description) for t in tools] == [("run", "Use:\n```\nrun\n```"), ("sum", "")]


def test_a_table_without_a_column_of_names_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text(SHEET)
    with pytest.raises(ToolError, match="expected the columns 'name' and 'description'"):
        read_tools_file(tmp_path / "a.csv")


def test_a_server_column_tells_two_tools_of_one_name_apart(tmp_path):
    (tmp_path / "a.csv").write_text("server,tool,description\nhub,find,A\nlab,find,B\n")
    assert [t.name for t in read_tools_file(tmp_path / "a.csv")] == ["hub__find", "lab__find"]


def test_a_named_listing_that_is_empty_is_no_tool(tmp_path):
    (tmp_path / "a.json").write_text('{"name": "shop", "description": "A shop", "tools": []}')
    assert read_tools_file(tmp_path / "a.json") == []
