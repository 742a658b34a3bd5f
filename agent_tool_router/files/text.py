"""What the readers of text files share."""

import json
import re
from collections.abc import Iterator
from itertools import chain, filterfalse, islice
from typing import Any

Rows = Iterator[tuple[str, Any]]
"""Each row after its location, which is like `runs.jsonl:12`."""

_LINES_READ = 200
_LATIN_CODE_PAGES = ("cp1250", "cp1252", "cp1254", "cp1257", "mac_roman")
_PRIOR: dict[str | None, float] = {"Windows-1252": 1.25}  # The commonest, so it wins a near tie.
BAD_BYTE = re.compile("[\udc80-\udcff]")
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8 (in Excel, as 'CSV UTF-8')"
FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[^`~,;\t|]*")
"""A line of Markdown that opens or closes code, which comes along with a copy from a chat."""


def encoding_of(head: bytes, lines: Iterator[bytes]) -> str:
    """The name of Python's codec for a file that starts with `head` and has these lines."""
    if (encoding := json.detect_encoding(head[:4])) != "utf-8":
        return encoding
    # A log may not fit in memory, and lines of plain ASCII say nothing of the encoding.
    header = next(lines, b"")
    telling = list(islice(filterfalse(bytes.isascii, chain([header], lines)), _LINES_READ))
    # One intact line shows that the file is UTF-8. Its damaged rows are then reported.
    if not telling or not all(has_bad_bytes(x.decode(errors="surrogateescape")) for x in telling):
        return encoding
    import chardet

    data = b"".join(dict.fromkeys([header, *telling]))
    # A non-Latin script has runs of high bytes. Without this, an Italian "è" is read as "и".
    is_latin = not re.search(rb"[\x80-\xff]{3}", data)
    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=len(data),
        encoding_era=chardet.EncodingEra.ALL if is_latin else chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        include_encodings=_LATIN_CODE_PAGES if is_latin else None,
    )
    best = max(guesses, key=lambda guess: guess["confidence"] * _PRIOR.get(guess["encoding"], 1))
    return best["encoding"] or encoding


def has_bad_bytes(text: str) -> bool:
    return not text.isascii() and BAD_BYTE.search(text) is not None
