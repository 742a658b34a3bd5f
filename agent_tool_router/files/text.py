"""What the readers of text files share."""

import json
import re
from collections.abc import Iterator
from itertools import chain, filterfalse, islice
from typing import Any

Rows = Iterator[tuple[str, Any]]
"""Each row after its location, which is like `runs.jsonl:12`."""

_LINES_READ = 200
_LATIN_CODE_PAGES = ("cp1250", "cp1252", "cp1254", "cp1257")
BAD_BYTE = re.compile("[\udc80-\udcff]")
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8 (in Excel, as 'CSV UTF-8')"
FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[^`~,;\t|]*")
"""A line of Markdown that opens or closes code, which comes along with a copy from a chat."""


def encoding_of(lines: Iterator[bytes]) -> str:
    """The name of Python's codec for a file that has these lines."""
    first = next(lines, b"")
    if (encoding := json.detect_encoding(first)) != "utf-8":
        return encoding
    # A log may not fit in memory, and lines of plain ASCII say nothing of the encoding.
    telling = list(islice(filterfalse(bytes.isascii, chain([first], lines)), _LINES_READ))
    # A few damaged rows are reported. Taken for a code page, they would garble all the others.
    if 2 * sum(has_bad_bytes(x.decode(errors="surrogateescape")) for x in telling) <= len(telling):
        return encoding
    import chardet

    data = b"".join(dict.fromkeys([first, *telling]))
    found = chardet.detect(
        data,
        max_bytes=len(data),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        # Other scripts fill whole words. Otherwise the Italian "è" passes for the Russian "и".
        include_encodings=None if re.search(rb"[\x80-\xff]{3}", data) else _LATIN_CODE_PAGES,
    )
    return found["encoding"] or encoding


def has_bad_bytes(text: str) -> bool:
    return not text.isascii() and BAD_BYTE.search(text) is not None
