"""What the readers of text files share."""

import re
from collections.abc import Iterator
from typing import Any

Rows = Iterator[tuple[str, Any]]
"""Each row after its place, which is like `runs.jsonl:12`."""

BAD_BYTE = re.compile("[\udc80-\udcff]")
NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8 (in Excel, as 'CSV UTF-8')"
FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[^`~,;\t|]*")
"""A line of Markdown that opens or closes code, which comes along with a copy from a chat."""


def has_bad_bytes(text: str) -> bool:
    return not text.isascii() and BAD_BYTE.search(text) is not None
