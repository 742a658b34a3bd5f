"""Read the user's files: rows of JSON, JSON Lines, CSV and Parquet, and files of tools."""

import contextlib
import csv
import gzip
import io
import json
import logging
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, filterfalse, islice, zip_longest
from pathlib import Path
from typing import IO, Any

from agent_tool_router.errors import ToolError, TraceError, import_extra
from agent_tool_router.tool_dialects import read_tool, read_tools
from agent_tool_router.tools import Tool

Rows = Iterator[tuple[str, Any]]
"""Each row after its place, which is like `runs.jsonl:12`."""
OnError = Callable[[TraceError], object]

_JSON, _LINES, _TABLES = (".json",), (".jsonl", ".ndjson"), (".csv", ".tsv")
_SUFFIXES = (*_JSON, *_LINES, *_TABLES, ".parquet")
_DELIMITERS = ",;\t|"
_MAX_CELL_CHARS = 2**27
_PARQUET_BATCH, _SAMPLE_LINES = 512, 100
_READ_ERRORS = (OSError, EOFError, UnicodeError, zlib.error)
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_AROUND_A_LETTER = re.compile(rb".{0,8}[\x80-\xff].{0,16}")
_MOST_GARBLED = 0.7  # Lets a row of prices pass for Windows-1252, but not another script.
_SPACE = re.compile(r"[ \t\r\n]*")
_NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8 (in Excel, as 'CSV UTF-8')"
_log = logging.getLogger(__name__)


def stop(error: TraceError) -> None:
    """What a bad row does unless the caller says otherwise."""
    raise error from None


def read_rows(path: str | os.PathLike[str], on_error: OnError | None = None) -> Rows:
    """The rows of a file, or of a folder's files. Only a JSON document is held in memory whole.

    A CSV row is a dict of texts, under its column's name in lower case with `_` for spaces.
    A row that cannot be parsed goes to `on_error`; a file that cannot be opened always raises.
    """
    path = Path(os.path.expanduser(path))
    for file in _files_in(path, "**/*") if os.path.isdir(path) else [path]:
        yield from _file_rows(file, on_error or stop, split_array=True)


def read_tools_file(path: str | os.PathLike[str]) -> list[Tool]:
    """The tools of a file, or of a folder in which each file is named after its server."""
    path = Path(os.path.expanduser(path))
    try:
        if not os.path.isdir(path):
            return _file_tools(path, None)
        servers = {file: Path(file.name.removesuffix(".gz")).stem for file in _files_in(path, "*")}
    except TraceError as error:
        raise ToolError(str(error)) from None
    return _distinct((str(file), _file_tools(file, server)) for file, server in servers.items())


def _file_tools(path: Path, server: str | None) -> list[Tool]:
    try:
        rows = list(_file_rows(path, stop, split_array=False))
    except TraceError as error:
        raise ToolError(str(error)) from None
    if not rows:
        raise ToolError(f"{path}: the file is empty")
    return _distinct((place, _row_tools(place, row, server, len(rows) > 1)) for place, row in rows)


def _row_tools(place: str, row: Any, server: str | None, one_of_many: bool) -> list[Tool]:
    if isinstance(row, dict):
        if isinstance(row.get("name"), str) or row.get("type") in ("function", "custom"):
            row = [_with_schema(place, row)]
    elif one_of_many and isinstance(row, list) and row and isinstance(row[0], str):
        row = [row]  # A name and its description.
    try:
        tools = read_tools(row)
        return tools if server is None else [read_tool(tool, server) for tool in tools]
    except ToolError as error:
        raise ToolError(f"{place}: {error}") from None


def _with_schema(place: str, row: dict[str, Any]) -> dict[str, Any]:
    """A table holds a tool's schema as text."""
    if not isinstance(text := row.get("parameters"), str) or not text:
        return row
    if isinstance(schema := _parse_line(text), TraceError):
        raise ToolError(f"{place}: 'parameters' is {schema}")
    return row | {"parameters": schema}


def _distinct(parts: Iterable[tuple[str, list[Tool]]]) -> list[Tool]:
    by_name: dict[str, Tool] = {}
    for place, tools in parts:
        for tool in tools:
            if by_name.setdefault(tool.name, tool) is not tool:
                raise ToolError(f"{place}: duplicate tool name {tool.name!r}")
    return list(by_name.values())


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _files_in(folder: Path, pattern: str) -> list[Path]:
    visible = [
        file
        for file in sorted(folder.glob(pattern))
        if not file.is_dir() and not any(p.startswith(".") for p in file.relative_to(folder).parts)
    ]
    files = [file for file in visible if _suffix(file) in _SUFFIXES]
    if not files:
        raise TraceError(f"{folder}: the folder has no file that ends in {', '.join(_SUFFIXES)}")
    if others := [file.name for file in visible if _suffix(file) not in _SUFFIXES]:
        _log.warning(
            "%s: %d files of other kinds were not read: %s", folder, len(others), others[:5]
        )
    return files


def _file_rows(path: Path, on_error: OnError, *, split_array: bool) -> Rows:
    # Errors are yielded up to here, so that what `on_error` raises is not taken for the file's.
    for place, row in _rows_and_errors(path, split_array):
        if type(row) is TraceError:
            on_error(TraceError(f"{place}: {row}"))
        else:
            yield place, row


def _rows_and_errors(path: Path, split_array: bool) -> Rows:
    suffix, name = _suffix(path), str(path)
    if suffix in (".xlsx", ".xls"):
        raise TraceError(f"{path}: a workbook cannot be read; save the sheet as 'CSV UTF-8'")
    try:
        stream = _open(path)
    except (OSError, ValueError) as error:
        raise TraceError(f"{path}: {getattr(error, 'strerror', error)}") from None
    with stream:
        try:
            if suffix == ".parquet":
                yield from _parquet_rows(name, stream)
                return
            head = stream.peek(4)
            encoding = _encoding(path, head)
            # Excel gives this name to a sheet that it saves as "Text" or "Unicode Text".
            is_sheet = suffix == ".txt" and head.decode(encoding, "ignore").lstrip()[:1] not in "[{"
            with io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
                if suffix in _TABLES or is_sheet:
                    yield from _table_rows(name, text)
                else:
                    yield from _json_rows(name, text, suffix in _LINES, split_array)
        except _READ_ERRORS as error:
            yield name, TraceError(f"the file cannot be read to its end: {error}")


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _encoding(path: Path, head: bytes) -> str:
    """Unicode, unless no line outside ASCII is UTF-8: one damaged row must not garble the rest."""
    encoding = json.detect_encoding(head[:4])
    lines: list[bytes] = []
    if encoding == "utf-8" and path.is_file():  # A pipe can be read only once.
        with contextlib.suppress(*_READ_ERRORS), _open(path) as stream:
            lines += islice(filterfalse(bytes.isascii, stream), _SAMPLE_LINES)
    if not lines or not all(_has_bad_bytes(x.decode(errors="surrogateescape")) for x in lines):
        return encoding
    from charset_normalizer import from_bytes

    # Offered more code pages, it takes the ñ or è of a short file for a letter of another.
    sample = b"\n".join(_AROUND_A_LETTER.findall(b"".join(lines)))
    if not from_bytes(sample, cp_isolation=["cp1252"], threshold=_MOST_GARBLED):
        return encoding
    _log.warning("%s: read as Windows-1252; if it is not Western European, save it as UTF-8", path)
    return "cp1252"


def _has_bad_bytes(text: str) -> bool:
    return not text.isascii() and _BAD_BYTE.search(text) is not None


def _line_rows(name: str, lines: Iterable[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        # Files that were joined have a byte-order mark at the start of each.
        if line := line.lstrip("\ufeff").strip():
            yield f"{name}:{number}", _parse_line(line)


def _parse_line(line: str) -> Any:
    if _has_bad_bytes(line):
        return TraceError(_NOT_UTF8)
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        return _json_error(error)


def _json_error(error: Exception) -> TraceError:
    if isinstance(error, json.JSONDecodeError):
        return TraceError(
            f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        )
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
    return TraceError(f"not valid JSON: {cause}")


def _json_rows(name: str, stream: IO[str], named_lines: bool, split_array: bool) -> Rows:
    """Exporters write JSON and JSON Lines under either name, so the first lines decide."""
    head: list[str] = []
    filled: list[str] = []
    while len(filled) < 2 and (line := stream.readline()):
        head.append(line)
        filled += [line] if line.strip() else []
    opening = filled[0].strip() if filled else ""
    has_lines = len(filled) == 2 and not isinstance(_parse_line(opening), TraceError)
    if has_lines or (named_lines and opening not in ("[", "{")):
        yield from _line_rows(name, chain(head, stream))
        return
    text = "".join(head) + stream.read()
    if bad := _BAD_BYTE.search(text):
        yield f"{name}:{_line_at(text, bad.start())}", TraceError(_NOT_UTF8)
        return
    line_number, counted, one_line = 1, 0, len(filled) == 1
    try:
        for item, (start, row) in enumerate(_documents(text, split_array), 1):
            line_number, counted = line_number + text.count("\n", counted, start), start
            in_array = one_line and split_array and start > _skip(text, 0)
            yield f"{name}:{line_number}" + (f" (item {item})" if in_array else ""), row
    except (ValueError, RecursionError) as error:
        place = f"{name}:{getattr(error, 'lineno', line_number)}"
        yield place, TraceError(f"{_json_error(error)}; the file cannot be read past it")


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _documents(text: str, split_array: bool) -> Iterator[tuple[int, Any]]:
    """Each value with its start: the items of an opening array, then any values that follow."""
    decode, position = json.JSONDecoder().raw_decode, _skip(text, 0)
    if split_array and text.startswith("[", position):
        position = _skip(text, position + 1)
        while not text.startswith("]", position):
            row, end = decode(text, position)
            yield position, row
            position = _skip(text, end)
            if text.startswith(",", position):
                position = _skip(text, position + 1)
            elif not text.startswith("]", position):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
        position = _skip(text, position + 1)
    while position < len(text):
        row, end = decode(text, position)
        yield position, row
        position = _skip(text, end)


def _table_rows(name: str, stream: IO[str]) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARS))
    header, delimiter, above = _find_header(name, stream)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        first = above + reader.line_num + 1
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            cause = f"not valid CSV up to line {above + reader.line_num}: {error}"
            yield f"{name}:{first}", TraceError(cause)
            continue
        # Files that were joined repeat the header.
        if any(cells) and not _is_header(cells, header):
            yield f"{name}:{first}", _table_row(header, cells, delimiter)


def _is_header(cells: list[str], header: list[str]) -> bool:
    pairs = zip_longest(cells, header, fillvalue="")
    return all(_column(cell) == column for cell, column in pairs)


def _find_header(name: str, stream: IO[str]) -> tuple[list[str], str, int]:
    """The first line with two cells or more; a title or Excel's `sep=` line may stand above it."""
    number = 0
    for number, line in enumerate(stream, 1):
        splits = {mark: next(csv.reader([line], delimiter=mark), []) for mark in _DELIMITERS}
        delimiter = max(splits, key=lambda mark: len(splits[mark]))
        header = [_column(cell) for cell in splits[delimiter]]
        named = [column for column in header if column]
        is_comment = line.startswith("#") and header[0] != "#"
        if len(named) > 1 and not is_comment:
            if len(set(named)) < len(named):
                raise TraceError(f"{name}:{number}: two columns have the same name: {named}")
            return header, delimiter, number
    if number:
        raise TraceError(f"{name}: found no header line with two columns or more")
    return [], ",", 0


def _column(cell: str) -> str:
    return "_".join(cell.strip(' "\ufeff').lower().split())


def _table_row(header: list[str], cells: list[str], delimiter: str) -> dict[str, str] | TraceError:
    if _has_bad_bytes("".join(cells)):
        return TraceError(_NOT_UTF8)
    if any(cells[len(header) :]) or (not header[-1] and any(cells[len(header) - 1 :])):
        return TraceError(f"more cells than columns; put quotes around text that has {delimiter!r}")
    return {column: cell for column, cell in zip(header, cells, strict=False) if column}


def _parquet_rows(name: str, stream: IO[bytes]) -> Rows:
    arrow, parquet = import_extra("pyarrow", "logs"), import_extra("pyarrow.parquet", "logs")
    try:
        file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        batches = file.iter_batches(_PARQUET_BATCH, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"{name}:{number}", row
    except (arrow.ArrowException, ValueError) as error:
        yield name, TraceError(f"not valid Parquet: {error}")
