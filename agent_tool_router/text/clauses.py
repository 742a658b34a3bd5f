"""Split a request into the parts that may each need a tool."""

import re

from agent_tool_router.text.words import UNSPACED

_SENTENCE_END = r"(?<=[.!?;])\s+|[\u3002\uff01\uff1f\uff1b\n]+"
_CONJUNCTION = r"(?i:,? (?:and then|and also|then|after that|afterwards|as well as|and) )"
_LONG_REQUEST_WORDS = 16
MAX_CLAUSES = 8


def clauses(query: str) -> list[str]:
    """Split a query into at most `MAX_CLAUSES` clauses. Empty if it has only one clause."""
    breaks = [_SENTENCE_END, _CONJUNCTION]
    if len(query.split()) >= _LONG_REQUEST_WORDS:
        breaks.append(", ")
    # If there are too many parts, split again with fewer kinds of separator.
    while len(parts := _split(query, "|".join(breaks))) > MAX_CLAUSES and len(breaks) > 1:
        breaks.pop()
    if len(parts) > MAX_CLAUSES:
        # Keep the first and last sentences, and merge those in between to fit the limit.
        middle, size = parts[1:-1], -(-(len(parts) - 2) // (MAX_CLAUSES - 2))
        joined = [" ".join(middle[at : at + size]) for at in range(0, len(middle), size)]
        parts = [parts[0], *joined, parts[-1]]
    return parts if len(parts) > 1 else []


def _split(text: str, breaks: str) -> list[str]:
    """Split at `breaks`, and join a fragment such as "please" or "Paris" to its neighbour."""
    parts: list[str] = []
    fragments: list[str] = []
    for piece in filter(None, map(str.strip, re.split(breaks, text))):
        if len(piece.split()) >= 2 or (len(piece) > 5 and re.match(f"[{UNSPACED}]", piece)):
            parts.append(" ".join([*fragments, piece]))
            fragments = []
        elif parts:
            parts[-1] += " " + piece
        else:
            fragments.append(piece)
    return parts
