import dataclasses
import json
import random

import numpy as np
import pytest
import torch

from agent_tool_router import Router
from agent_tool_router.encoding.detector import Detector
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.text.clauses import clause_spans
from agent_tool_router.tools import read_tools
from tests.support.core_tools import REQUESTS, TOOLS
from tests.support.tiny_bert import tiny_multilingual_bert
from training.corpora.apis import apis
from training.corpora.requests import requests
from training.corpora.runs import run_rows
from training.corpora.translations import Translation, translations
from training.export import export_encoder
from training.material import Data, Material
from training.multilingual import distil, vocabulary
from training.multilingual.detector import learn_detector
from training.multilingual.pairs import Pair, PairMaker
from training.multilingual.recipe import export_student
from training.ranker import train_ranker
from training.recipe import read_encoder
from training.shortlists import multilingual_shortlist

CASES = [Case(query, ((name,),)) for query, name in REQUESTS.items()]
DATA = Data([Material("test", read_tools(TOOLS), CASES)])
BACKWARDS = Translation("xx", {query: query[::-1] for query in REQUESTS})


def test_a_student_learns_the_teachers_embeddings_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(distil, "LEARNING_RATE", 5e-3)
    monkeypatch.setattr(distil, "EPOCHS", 1)
    monkeypatch.setattr(distil, "_ENGLISH_PER_EPOCH", 1)
    export_encoder(tiny_multilingual_bert(tmp_path / "bert", 1), tmp_path / "teacher", np.eye(32))
    teacher = read_encoder(tmp_path / "teacher")

    def similarity(passes):
        student = distil.Student(tiny_multilingual_bert(tmp_path / "bert"))
        distil.Distillation(student, teacher, DATA).run([BACKWARDS] * passes, tmp_path / "state.pt")
        ours = export_student(student, [BACKWARDS], tmp_path / "onnx").encode(
            [q[::-1] for q in REQUESTS]
        )
        return ours @ teacher.encode(list(REQUESTS)).T

    learned = similarity(1200)
    assert learned.argmax(axis=1).tolist() == list(range(len(REQUESTS)))
    monkeypatch.setattr(distil.Distillation, "_loss", None)
    assert np.allclose(similarity(0), learned, atol=0.01)


def test_the_trimmed_export_agrees_with_the_student(tmp_path, monkeypatch):
    monkeypatch.setattr(vocabulary, "TOKENS", 100)
    student, text = distil.Student(tiny_multilingual_bert(tmp_path / "bert")), "zz it now. fax quy"
    encoder = export_student(student, [Translation("xx", {"a": text})], tmp_path / "onnx")
    kept = [piece for piece, _ in json.loads(encoder.files["tokenizer.json"])["model"]["vocab"]]
    assert len(kept) == 100 and {"<s>", "q", "zz"} <= set(kept) and "zy" not in kept
    with torch.no_grad():
        trained = student([Pair(text, text, clause_spans(text))])[0].numpy()
    assert (encoder.encode_spans(text, clause_spans(text)) * trained).sum(axis=1).min() > 0.98


@pytest.mark.parametrize("seed", range(20))
def test_the_spans_of_a_pair_say_the_same(seed):
    shouted = Translation("xx", {query: query.upper() for query in REQUESTS})
    for pair in PairMaker(DATA, random.Random(seed)).of_language(shouted):
        for (start, end), (at, to) in zip(pair.spans, pair.english_spans, strict=True):
            assert pair.text[start:end].lower()[:1] == pair.english[at:to].lower()[:1]


def test_a_detector_tells_a_language_that_it_was_shown():
    german = next(one for one in translations("train") if one.language == "de")
    detector = Detector(learn_detector(DATA, [german]))
    assert detector.is_english("what is on my calendar for the rest of this week?")
    assert not detector.is_english("was steht diese Woche noch in meinem Kalender?")


def test_fine_tuning_a_ranker_starts_from_it_and_learns_from_other_languages(monkeypatch):
    model = Router.from_tools(TOOLS)._model
    asked = Case("明天杭州会下雨吗", (("send_email",),))
    english, other = (
        multilingual_shortlist(model, c, model.ranker.columns) for c in (CASES[0], asked)
    )
    assert english is None
    tuned = train_ranker(model.ranker, [other] * 2000)
    router = Router(dataclasses.replace(model, multilingual_ranker=tuned))
    assert router.route(asked.query, 1) == ["send_email"]
    assert router.route(CASES[0].query, 1) == ["get_weather"]
    monkeypatch.setattr("training.ranker._FINE_TUNING_RATE", 1e-12)
    for name, weights in train_ranker(model.ranker, [other] * 30).layers.items():
        assert np.allclose(weights, model.ranker.layers[name], atol=1e-3), name


def english_of(part):
    cases = [*requests(part), *(apis(part)[1] if part != "test" else ())]
    said = {text for case in cases for text in (case.query, *case.context)}
    said |= {tool.description for tool in apis(part)[0]} if part != "test" else set()
    for run in run_rows(part):
        said |= {run["task"], *(step.get(key) for step in run["steps"] for key in ("user", "say"))}
    return said


@pytest.mark.parametrize("part", ["ranker", "dev", "test"])
def test_every_translation_is_of_its_own_split(part):
    assert set() < {text for one in translations(part) for text in one.texts} <= english_of(part)
