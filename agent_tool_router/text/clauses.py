"""Split a message into the parts that may each need a tool."""

import re

from agent_tool_router.text.words import UNSPACED_RUN

Span = tuple[int, int]
"""Where a part of a text starts and ends."""

FINAL_MARKS = ".?!\u3002\uff1f\uff01\u061f\u0964"
SENTENCE_END = r"(?<=[.!?;\u061b\u061f\u06d4\u0964])\s+|[\u3002\uff01\uff1f\uff1b\n]+"
# Words that English text may also hold, such as "y", "dan" and "ET", are left out.
_CONJUNCTIONS = (
    "(?i:and then|and also|then|after that|afterwards|as well as|and)"
    "|und dann|und|danach|et puis|et(?! al| cetera)|puis|ensuite|y luego|y después|luego"
    "|e depois|depois|e poi|en daarna|oraz|a potem|ve sonra|lalu|kemudian|và|rồi"
    "|и потом|и|затем|потом|ثم|وبعدين|और फिर|और|फिर|এবং|그리고|แล้วก็"
)
_CONJUNCTION = rf",? (?:{_CONJUNCTIONS}) |\uff0c|(?<=[\u3041-\u3096])\u3001"
_COMMA = "[,\u060c] "
_BREAKS = [
    re.compile("|".join(kinds))
    for kinds in (
        [SENTENCE_END, _CONJUNCTION, _COMMA],
        [SENTENCE_END, _CONJUNCTION],
        [SENTENCE_END],
    )
]
_LONG_REQUEST_WORDS = 16
MAX_CLAUSES = 12


def clause_spans(text: str) -> tuple[Span, ...]:
    """A text's clauses, or none if it has only one.

    There are at most `MAX_CLAUSES`, or one for each 100 characters if that is more.
    """
    most = max(MAX_CLAUSES, len(text) // 100)
    # Commas split only a long text. If there are too many parts, use fewer kinds of separator.
    for breaks in _BREAKS[len(text.split()) < _LONG_REQUEST_WORDS :]:
        if len(spans := _split(text, breaks)) <= most:
            break
    while len(spans) > most:
        at = min(range(len(spans) - 1), key=lambda at: spans[at + 1][1] - spans[at][0])
        spans[at : at + 2] = [(spans[at][0], spans[at + 1][1])]
    return tuple(spans) if len(spans) > 1 else ()


def _split(text: str, breaks: re.Pattern[str]) -> list[Span]:
    """Split at `breaks`, and join a fragment such as "please" or "Paris" to its neighbour."""
    edges = [0, *(edge for found in breaks.finditer(text) for edge in found.span()), len(text)]
    spans: list[Span] = []
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        piece = text[start:end].strip()
        if len(piece.split(maxsplit=1)) > 1 or (len(piece) > 5 and UNSPACED_RUN.search(piece)):
            spans.append((start if spans else 0, end))
        elif piece and spans:
            spans[-1] = (spans[-1][0], end)
    return spans
