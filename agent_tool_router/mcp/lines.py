"""Sanitise a server's output for the SDK, which has no line length limit and rejects bad Unicode.

`keeper.py` imports this, so it uses only the standard library.
"""

import io
import json
import re
import sys
from collections.abc import Iterator

MAX_MESSAGE_BYTES = 64 * 2**20
_CHUNK_BYTES, _END_BYTES = 2**20, 200
_INTERNAL_ERROR = -32603
_SURROGATE = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_ID, _VERSION = rb'"id"\s*:\s*(0|[1-9]\d*|"[\w -]*")\s*', rb'\s*"jsonrpc"\s*:\s*"2\.0"\s*'
_ID_FIRST = re.compile(
    rb'\s*\{(?:%b,)?\s*%b,(?:%b,)?\s*"(?:result|error)"' % (_VERSION, _ID, _VERSION)
)
_ID_LAST = re.compile(rb"%b(?:,%b)?\}\s*$" % (_ID, _VERSION))


def mended(lines: bytes) -> bytes:
    """Replace bad UTF-8 and lone surrogates with U+FFFD, or the SDK rejects the whole reply."""
    if not lines.isascii():
        lines = lines.decode(errors="replace").encode()
    if not _SURROGATE.search(lines):
        return lines
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], lines)


def bounded_lines(source: io.BufferedIOBase, server: str) -> Iterator[bytes]:
    """Each line, mended. An oversized reply becomes an error; other oversized lines are dropped."""
    while line := source.readline(MAX_MESSAGE_BYTES + 1):
        if len(line) <= MAX_MESSAGE_BYTES:
            yield mended(line)
            continue
        start, line = line[:_END_BYTES], line[-_END_BYTES:]
        while not line.endswith(b"\n") and (chunk := source.readline(_CHUNK_BYTES)):
            line = (line + chunk)[-_END_BYTES:]
        problem = f"server {server!r} sent a message of over {MAX_MESSAGE_BYTES:,} bytes"
        print(f"warning: {problem}, which is dropped", file=sys.stderr, flush=True)
        if found := _ID_FIRST.match(start) or (b'"method"' not in start and _ID_LAST.search(line)):
            error = {"code": _INTERNAL_ERROR, "message": problem}
            reply = {"jsonrpc": "2.0", "id": json.loads(found[1]), "error": error}
            yield json.dumps(reply).encode() + b"\n"
