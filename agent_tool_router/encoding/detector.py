"""Tell English text from any other, by learned weights of its words' character n-grams."""

import functools
from collections.abc import Iterator

import numpy as np
import safetensors.numpy

from agent_tool_router.text.terms import hashed
from agent_tool_router.text.words import UNSPACED_RUN, plain_tokens

BUCKETS = 1 << 17
_GRAMS, _WORD_CHARS = (2, 3, 4), 24
_LAST_LATIN_LETTER = "\u024f"


def word_features(word: str) -> Iterator[int]:
    """The buckets of the word, its n-grams, and the Unicode blocks of its other letters."""
    word = word[:_WORD_CHARS]
    # Capitalised words have weights of their own, since many are names from any language.
    kind, padded = "A" if word[0].isupper() else "a", f" {word.casefold()} "
    features = [kind, padded, kind + padded]
    if not UNSPACED_RUN.match(word):
        features += (
            kind + padded[at : at + n] for n in _GRAMS for at in range(len(padded) - n + 1)
        )
    for letter in filter(lambda letter: not letter.isascii(), word):
        features += [f"{kind}{ord(letter) >> 7}", f"{kind}{letter > _LAST_LATIN_LETTER}"]
    return (hashed(feature) % BUCKETS for feature in features)


class Detector:
    """Each word adds to the log-odds that its text is not English."""

    def __init__(self, file: bytes) -> None:
        self.file = file
        arrays = safetensors.numpy.load(file)
        self._weights = arrays["weights"].data  # Indexing this is faster than the array.
        self._text_threshold, self._run_threshold = arrays["thresholds"].tolist()
        self._score = functools.lru_cache(1 << 14)(self._word_score)

    def _word_score(self, word: str) -> float:
        return sum(map(self._weights.__getitem__, word_features(word)))

    def scores(self, text: str) -> tuple[float, float]:
        """The sum over all of a text's words, and the highest over any run of them."""
        total = run = best = 0.0
        for score in map(self._score, plain_tokens(text)):
            total += score
            run = run + score if run > 0 else score
            if run > best:
                best = run
        return total, best

    def is_english(self, text: str) -> bool:
        """False also for English text with a sentence of another language in it."""
        total, run = self.scores(text)
        return bool(total < self._text_threshold and run < self._run_threshold)


def detector_file(weights: np.ndarray, text_threshold: float, run_threshold: float) -> bytes:
    thresholds = np.array([text_threshold, run_threshold], np.float32)
    return safetensors.numpy.save({"weights": weights.astype(np.float32), "thresholds": thresholds})
