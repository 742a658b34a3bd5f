"""Rows of JSON, JSON Lines, CSV and Parquet."""

import contextlib
import gzip
import io
import json
import logging
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

from agent_tool_router.errors import TraceError, import_extra
from agent_tool_router.files.sheets import sheet_rows
from agent_tool_router.files.text import BAD_BYTE, FENCE, NOT_UTF8, Rows, encoding_of, has_bad_bytes

OnError = Callable[[TraceError], object]

_JSON, _LINES, _TABLES = (".json",), (".jsonl", ".ndjson"), (".csv", ".tsv")
_SUFFIXES = (*_JSON, *_LINES, *_TABLES, ".parquet")
_PARQUET_BATCH = 512
_READ_ERRORS = (OSError, EOFError, UnicodeError, zlib.error)
_VALUE_START, _ITEM_START = re.compile(r"\S"), re.compile(r"[^\s,]")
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
    for file in files_in(path, "**/*") if os.path.isdir(path) else [path]:
        yield from file_rows(file, on_error or stop, split_array=True)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table(path: Path) -> bool:
    return _suffix(path) in (*_TABLES, ".parquet")


def files_in(folder: Path, pattern: str) -> list[Path]:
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


def file_rows(path: Path, on_error: OnError, *, split_array: bool) -> Rows:
    # Errors are yielded up to here, so that what `on_error` raises is not taken for the file's.
    for location, row in _rows_and_errors(path, split_array):
        if type(row) is TraceError:
            on_error(TraceError(f"{location}: {row}"))
        else:
            yield location, row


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
            # A pipe can be read only once, so it is judged by what has arrived.
            encoding = encoding_of(head, _byte_lines(path) if path.is_file() else io.BytesIO(head))
            if not encoding.startswith("utf"):
                _log.warning("%s: read as %s; if that is wrong, save it as UTF-8", path, encoding)
            with io.TextIOWrapper(stream, encoding, "surrogateescape") as text:
                if _is_sheet(suffix, head.decode(encoding, "ignore")):
                    yield from sheet_rows(name, text)
                else:
                    lines = ("\n" if FENCE.fullmatch(line) else line for line in text)
                    yield from _json_rows(name, lines, suffix in _LINES, split_array)
        except _READ_ERRORS as error:
            yield name, TraceError(f"the file cannot be read to its end: {error}")


def _is_sheet(suffix: str, start: str) -> bool:
    # Excel gives the name .txt to a sheet that it saves as "Text" or "Unicode Text".
    lines = (line.strip() for line in start.splitlines() if not FENCE.fullmatch(line))
    return suffix in _TABLES or (suffix == ".txt" and next(filter(None, lines), "")[:1] not in "[{")


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _byte_lines(path: Path) -> Iterator[bytes]:
    # A cut-off archive is reported when its rows are read.
    with contextlib.suppress(*_READ_ERRORS), _open(path) as stream:
        yield from stream


def _line_rows(name: str, lines: Iterable[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        # Files that were joined have a byte-order mark at the start of each.
        if line := line.lstrip("\ufeff").strip():
            yield f"{name}:{number}", parse_line(line)


def parse_line(line: str) -> Any:
    if has_bad_bytes(line):
        return TraceError(NOT_UTF8)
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


def _json_rows(name: str, stream: Iterator[str], named_lines: bool, split_array: bool) -> Rows:
    """Exporters write JSON and JSON Lines under either name, so the first lines decide."""
    head: list[str] = []
    filled: list[str] = []
    while len(filled) < 2 and (line := next(stream, "")):
        head.append(line)
        filled += [line] if line.strip() else []
    opening = filled[0].strip() if filled else ""
    has_lines = len(filled) == 2 and not isinstance(parse_line(opening), TraceError)
    if has_lines or (named_lines and opening not in ("[", "{")):
        yield from _line_rows(name, chain(head, stream))
        return
    text = "".join(chain(head, stream))
    if bad := BAD_BYTE.search(text):
        number = text.count("\n", 0, bad.start()) + 1
        yield f"{name}:{number}", TraceError(NOT_UTF8)
    else:
        yield from _document_rows(name, text, split_array)


def _document_rows(name: str, text: str, split_array: bool) -> Rows:
    """Each JSON value in the text, or with `split_array`, each item of an opening array.

    Items are decoded one at a time, so a file that was cut off gives the rows that it has.
    """
    decode, line, start, item = json.JSONDecoder().raw_decode, 1, 0, 0
    in_array, one_line = split_array and text.lstrip().startswith("["), "\n" not in text.strip()
    end = text.index("[") + 1 if in_array else 0
    while found := (_ITEM_START if in_array else _VALUE_START).search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        if in_array and found[0] == "]":
            in_array, end = False, found.end()
            continue
        try:
            value, end = decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = f"{_json_error(error)}; the file cannot be read past it"
            yield f"{name}:{getattr(error, 'lineno', line)}", TraceError(cause)
            return
        item += 1
        yield f"{name}:{line}" + (f" (item {item})" if in_array and one_line else ""), value
    if in_array:
        line += text.count("\n", start)
        yield f"{name}:{line}", TraceError("not valid JSON: the file ends before its array does")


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
