"""Shorten a long text to the sentences that are most likely to ask for something."""

import re
from collections.abc import Callable
from itertools import chain

from agent_tool_router.text.clauses import SENTENCE_END

# JSON and tables have no sentences, so a long run of text is cut too, at a space if it has one.
_PIECE = re.compile(r"\S.{0,238}(?=\s|$)|\S.{0,238}")


def excerpt(text: str, chars: int, relevance: Callable[[str], float]) -> str:
    """At most `chars` of the text: its first and last sentences, and the most relevant others.

    `relevance` gives a sentence's best lexical cosine with a tool.
    """
    if len(text) <= chars:
        return text
    pieces = (piece for part in re.split(SENTENCE_END, text) for piece in _PIECE.findall(part))
    sentences = list(dict.fromkeys(pieces))
    scores = {sentence: relevance(sentence) for sentence in sentences[1:-1]}
    # A cosine finds an ask that stands alone. One that runs on from pasted text is diluted by it,
    # so every other pick undoes the cosine's division by length.
    alone = sorted(scores, key=lambda sentence: -scores[sentence])
    diluted = sorted(scores, key=lambda sentence: -scores[sentence] * len(sentence.split()) ** 0.5)
    kept = set()
    for sentence in chain(sentences[:1], sentences[-1:], *zip(alone, diluted, strict=True)):
        if len(sentence) < chars and sentence not in kept:
            kept.add(sentence)
            chars -= len(sentence) + 1
    return "\n".join(sentence for sentence in sentences if sentence in kept)
