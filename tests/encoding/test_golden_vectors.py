"""The bundled encoder gives known vectors, whatever the runtime, tokenizer version or CPU.

Saved models hold tool vectors, so a drift would make their queries and tools disagree. Renew the
vectors only after retraining the encoder: `python tests/encoding/test_golden_vectors.py`.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from agent_tool_router import Router

GOLDEN = Path(__file__).with_name("golden_vectors.json")
TEXTS = {
    "request": "Will it rain in Oslo tomorrow?",
    "tool": "create pull request (github): Open a pull request. owner, repo, title, head, base",
    "code": "SELECT count(*) FROM users WHERE id_2 >= 0x1F; -- /tmp/a.sql",
    "accents": "Réserve une table à Zürich, dziękuję",
    "other scripts": "明日の天気は? Привет 🙂",
    "empty": "",
    "truncated": "Read the file and count its lines. " * 15 + "Then book a flight to Lima. " * 40,
}
# Another CPU can round an int8 activation the other way. Between AVX-512 VNNI and AVX2, the lowest
# cosine over 196 requests was 0.9985.
MIN_COSINE = 0.995


@pytest.fixture(scope="module")
def encoder():
    return Router.from_tools([]).encoder


@pytest.fixture(scope="module")
def golden():
    return json.loads(GOLDEN.read_bytes())


def test_the_golden_vectors_are_of_the_bundled_encoder(encoder, golden):
    assert golden["encoder"] == encoder.identity, f"the encoder changed: run `python {__file__}`"
    assert list(golden["vectors"]) == list(TEXTS)


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_has_its_golden_vector_however_it_is_encoded(encoder, golden, name):
    text, others = TEXTS[name], [f"another text, number {number}" for number in range(20)]
    vectors = [encoder.embed_tools([text])[0], encoder.encode([*others, text])[-1]]
    if name != "truncated":  # A message is read to its end.
        vectors.append(encoder.embed_message(text)[0])
    for vector in vectors:
        assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-3)
        assert vector @ golden["vectors"][name] > MIN_COSINE


def renew():
    bundled = Router.from_tools([]).encoder
    vectors = bundled.encode(list(TEXTS.values())).astype(float).round(4).tolist()
    record = {"encoder": bundled.identity, "vectors": dict(zip(TEXTS, vectors, strict=True))}
    GOLDEN.write_text(json.dumps(record).replace("], ", "],\n") + "\n", encoding="utf-8")


if __name__ == "__main__":
    renew()
