"""Trim and quantise the student's vocabulary, which is four fifths of its weights."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer
from sklearn.cluster import KMeans

from agent_tool_router.text.words import UNSPACED_RUN
from training.export import Vocabulary

TOKENS = 128_000
_SPECIAL_TOKENS = 4
_CODEBOOK_SAMPLE = 200_000


def trimmed_vocabulary(model: SentenceTransformer, texts: Iterable[str]) -> Vocabulary:
    """Keep the tokens of `texts`, all single characters, and then the likeliest of the rest."""
    tokenizer = json.loads(model.tokenizer.backend_tokenizer.to_str())
    pieces = tokenizer["model"]["vocab"]
    used = {token for ids in model.tokenizer(list(texts)).input_ids for token in ids}

    def priority(number: int) -> tuple[bool, float]:
        piece, likelihood = pieces[number]
        # Words of a script with no spaces are each rare, and are poorly made up of characters.
        needed = number in used or len(piece) == 1 or bool(UNSPACED_RUN.search(piece))
        return needed or number < _SPECIAL_TOKENS, likelihood

    # The special tokens that are used come first, so they keep their ids. The mask token is last.
    kept = sorted(sorted(range(len(pieces) - 1), key=priority)[-TOKENS:])
    tokenizer["model"]["vocab"] = [[pieces[n][0], round(pieces[n][1], 3)] for n in kept]
    tokenizer["added_tokens"] = tokenizer["added_tokens"][:_SPECIAL_TOKENS]
    bert: Any = model[0].auto_model
    table = bert.embeddings.word_embeddings.weight.detach().cpu().numpy()[kept]
    return Vocabulary(json.dumps(tokenizer), *_quantised(table))


def _quantised(table: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Scale the rows alike, and replace each pair of numbers by the nearest of 256 pairs."""
    scales = table.std(axis=1, keepdims=True).clip(1e-8)
    pairs = (table / scales).reshape(-1, 2)
    sample = np.random.default_rng(0).choice(pairs, _CODEBOOK_SAMPLE)
    clusters = KMeans(256, n_init=1, random_state=0).fit(sample)
    codes = clusters.predict(pairs).astype(np.uint8).reshape(len(table), -1)
    return codes, clusters.cluster_centers_.astype(np.float32), scales
