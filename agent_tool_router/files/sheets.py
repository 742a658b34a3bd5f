"""Read rows from CSV and similar files, skipping titles, rules, notes and totals."""

import csv
import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import IO, Any

from agent_tool_router.errors import TraceError
from agent_tool_router.files.text import FENCE, NOT_UTF8, Rows, has_bad_bytes

_DELIMITERS = ",;\t|"
_MAX_CELL_CHARS = 2**27
_NULL = "\\N"  # As PostgreSQL and MySQL export it.
_RULE = re.compile(r"[-=+: ]*")
_NOTE = re.compile(r"#+ .*|\(\d+ rows?\)")
_TOTAL = re.compile(
    r"(?:(?:grand |sub-? ?)?tota(?:ls?|le|al)"
    r"(?: g[eé]n[eé]ral| geral| calls| requests| rows| tools)?"
    r"|summ?[ea]?|gesamt(?:ergebnis|summe)?|ergebnis|razem|итого|всего|[合总總][计計]|합계)"
    r"\W*(?:\d+(?: \w+)?\W*)?",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[\W\d_]*|\d[\d.,]* \w+|=.*|None|nan|OK")


def is_total(cells: Iterable[Any]) -> bool:
    """Whether a row is a totals line: a word such as "Total", followed only by figures."""
    texts = (text for cell in cells if cell is not None and (text := str(cell).strip()))
    if not _TOTAL.fullmatch(label := next(texts, "")):
        return False
    rest = list(texts)
    # With no number beside it, `sum` or `total` may be a tool's name.
    is_name = label.islower() or label.casefold() == "sum"
    return all(map(_FIGURE.fullmatch, rest)) and (
        not is_name or bool(re.search(r"\d", "".join(rest)))
    )


def sheet_rows(name: str, stream: IO[str]) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARS))
    header, delimiter, above, fenced = _find_header(name, stream)
    outside = False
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
        if cells and FENCE.fullmatch(cells[0]) and not any(cells[1:]):
            outside = fenced and not outside
        # Concatenated files repeat the header.
        elif not (outside or _is_decoration(cells) or _is_header(cells, header)):
            yield f"{name}:{first}", _table_row(header, cells, delimiter)


def _is_decoration(cells: list[str]) -> bool:
    is_note = len(cells) == 1 and _NOTE.fullmatch(cells[0])
    return bool(is_note) or all(map(_RULE.fullmatch, cells)) or is_total(cells)


def _is_header(cells: list[str], header: list[str]) -> bool:
    pairs = zip_longest(cells, header, fillvalue="")
    return all(_column(cell) == column for cell, column in pairs)


def _find_header(name: str, stream: IO[str]) -> tuple[list[str], str, int, bool]:
    """The first line with two cells or more; a title or Excel's `sep=` line may stand above it.

    Returns the header, the delimiter, the line number, and whether it is inside a code fence.
    """
    number, fenced = 0, False
    for number, line in enumerate(stream, 1):
        fenced ^= bool(FENCE.fullmatch(line))
        splits = {mark: next(csv.reader([line], delimiter=mark), []) for mark in _DELIMITERS}
        delimiter = max(splits, key=lambda mark: len(splits[mark]))
        header = [_column(cell) for cell in splits[delimiter]]
        named = [column for column in header if column]
        is_comment = line.startswith("#") and header[0] != "#"
        if len(named) > 1 and not is_comment:
            if len(set(named)) < len(named):
                raise TraceError(f"{name}:{number}: two columns have the same name: {named}")
            return header, delimiter, number, fenced
    if number:
        raise TraceError(f"{name}: found no header line with two columns or more")
    return [], ",", 0, False


def _column(cell: str) -> str:
    return "_".join(cell.strip(' "\ufeff').lower().split())


def _table_row(header: list[str], cells: list[str], delimiter: str) -> dict[str, str] | TraceError:
    if has_bad_bytes("".join(cells)):
        return TraceError(NOT_UTF8)
    if any(cells[len(header) :]) or (not header[-1] and any(cells[len(header) - 1 :])):
        return TraceError(f"more cells than columns; put quotes around text that has {delimiter!r}")
    pairs = zip(header, cells, strict=False)
    return {column: "" if cell == _NULL else cell for column, cell in pairs if column}
