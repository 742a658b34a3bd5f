"""Shorten a long text to the sentences that are most likely to ask for something."""

import re
from collections.abc import Callable

from agent_tool_router.text.clauses import SENTENCE_END

# JSON and tables have no sentences, so a long run of text is cut too, at a space if it has one.
_PIECE = re.compile(r"\S.{0,238}(?=\s|$)|\S.{0,238}")


def excerpt(text: str, chars: int, relevance: Callable[[str], float]) -> str:
    """At most `chars` of the text: its first and last sentences, and the most relevant others."""
    if len(text) <= chars:
        return text
    pieces = (piece for part in re.split(SENTENCE_END, text) for piece in _PIECE.findall(part))
    sentences = list(dict.fromkeys(pieces))
    inner = sorted(sentences[1:-1], key=relevance, reverse=True)
    kept = set()
    for sentence in (*sentences[:1], *sentences[-1:], *inner):
        if len(sentence) < chars:
            kept.add(sentence)
            chars -= len(sentence) + 1
    return "\n".join(sentence for sentence in sentences if sentence in kept)
