"""Learn the weights with which `Detector` tells English text from any other."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from agent_tool_router.encoding.detector import BUCKETS, detector_file, word_features
from agent_tool_router.text import passages
from agent_tool_router.text.words import plain_tokens
from training.augment import with_typos
from training.corpora.translations import Translation
from training.material import Data

# Log-odds. They favour English, since one mistake loads the other encoder for good.
TEXT_THRESHOLD, RUN_THRESHOLD = 1.0, 12.0
_LOOSENESS = 0.3
_FRAGMENT_WORDS, _MISLABELLED = 3, 2.0


def learn_detector(data: Data, translations: Sequence[Translation]) -> bytes:
    """A logistic regression on whole texts and on fragments, since many requests are short."""
    rng = random.Random(0)
    cases = [case for material in data.materials for case in material.cases]
    english = [case.query for case in cases if case.kind != "foreign"] + list(data.pastes)
    turns = [turn.trace for catalog in data.catalogs for turn in catalog.turns]
    english += [trace.query for trace in turns]
    english += [text for t in turns for s in t.states for text in (s.assistant, *s.results)]
    english += [text for one in translations for text in one.texts]
    english += [with_typos(text, rng) for text in english[::8]]
    other = [case.query for case in cases if case.kind == "foreign"]
    other += [text for one in translations for en, text in one.texts.items() if text != en]
    # Some of these and of the real tools are not English after all. A first model says which.
    weights, bias = _fit(english[::2], other, rng)
    english += map(passages.tool_text, data.tools)
    odds = _counts(list(map(plain_tokens, english))) @ weights + bias
    weights, bias = _fit(list(compress(english, odds < _MISLABELLED)), other, rng)
    return detector_file(weights, TEXT_THRESHOLD - bias, RUN_THRESHOLD)


def _fit(
    english: Sequence[str], other: Sequence[str], rng: random.Random
) -> tuple[np.ndarray, float]:
    known = {word.casefold() for text in english for word in plain_tokens(text)}
    rows = list(_with_fragments(english, rng))
    # A fragment of another language's text may be nothing but English names.
    others = [s for s in _with_fragments(other, rng) if not known >= set(map(str.casefold, s))]
    labels = [False] * len(rows) + [True] * len(others)
    model = LogisticRegression(C=_LOOSENESS, solver="liblinear", tol=1e-3)
    model.fit(_counts(rows + others), labels)
    return model.coef_[0], float(model.intercept_[0])


def _with_fragments(texts: Sequence[str], rng: random.Random) -> Iterator[list[str]]:
    for said in filter(None, map(plain_tokens, dict.fromkeys(texts))):
        yield said
        start = rng.randrange(len(said))
        yield said[start : start + rng.randint(1, _FRAGMENT_WORDS)]


def _counts(texts: Sequence[Sequence[str]]) -> sparse.csr_matrix:
    """For each text, how often its words have each feature."""
    numbers = {word: at for at, word in enumerate({word: 1 for said in texts for word in said})}
    said = _matrix([Counter(map(numbers.__getitem__, words)) for words in texts], len(numbers))
    return said @ _matrix([Counter(word_features(word)) for word in numbers], BUCKETS)


def _matrix(rows: Sequence[Counter[int]], width: int) -> sparse.csr_matrix:
    ends = np.cumsum([0, *map(len, rows)])
    columns, counts = [c for row in rows for c in row], [n for row in rows for n in row.values()]
    return sparse.csr_matrix((counts, columns, ends), (len(rows), width), np.float64)
