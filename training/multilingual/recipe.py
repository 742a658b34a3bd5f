"""The stages that teach an English model other languages."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from agent_tool_router import storage
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.multilingual import MultilingualEncoder
from agent_tool_router.encoding.onnx_encoder import OnnxEncoder
from agent_tool_router.model.model import Model
from training.corpora.translations import Translation
from training.export import export_encoder
from training.finetune import load_base
from training.material import Data
from training.multilingual.detector import learn_detector
from training.multilingual.distil import Distillation, Student
from training.multilingual.pairs import PairMaker
from training.multilingual.scenarios import MULTILINGUAL_MAKERS, translated
from training.multilingual.vocabulary import trimmed_vocabulary
from training.ranker import train_ranker
from training.recipe import code_of, code_of_features, digest, read_encoder
from training.shortlists import Shortlist, multilingual_shortlist, shortlists

STUDENT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
STUDENT_COMMIT = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
# English examples keep up what no translated scenario has, such as padded tools and large logs.
_ENGLISH_SHARE = 0.3
# With the English ranker's weight, twice as many dev requests are wrongly refused as in English.
_NO_TOOL_WEIGHT = 1.5


def distil_encoder(
    english: Encoder, data: Data, translations: Sequence[Translation], work: Path
) -> OnnxEncoder:
    """An encoder for other languages, in the vector space of `english`."""
    work /= f"student-{digest(english.identity, data, translations, code_of(Student, PairMaker))}"
    work.mkdir(parents=True, exist_ok=True)
    student = Student(load_base(STUDENT, STUDENT_COMMIT))
    Distillation(student, english, data).run(translations, work / "checkpoint.pt")
    return export_student(student, translations, work / "onnx")


def saved_student(folder: Path | None) -> OnnxEncoder | None:
    encoder = folder and storage.load_base(folder).encoder
    return encoder.other if isinstance(encoder, MultilingualEncoder) else None


def export_student(
    student: Student, translations: Sequence[Translation], folder: Path
) -> OnnxEncoder:
    texts = (text for one in translations for pair in one.texts.items() for text in pair)
    head = student.head.detach().cpu().numpy()
    export_encoder(student.model, folder, head, trimmed_vocabulary(student.model, texts))
    return read_encoder(folder)


def add_encoder(
    model: Model, other: OnnxEncoder, data: Data, translations: Sequence[Translation]
) -> Model:
    """The model, which has no tools yet, with `other` for the text that is not English."""
    assert isinstance(model.encoder, OnnxEncoder)
    encoder = MultilingualEncoder(model.encoder, other, learn_detector(data, translations))
    ranker = dataclasses.replace(model.ranker, tuned_for=encoder.identity)
    sources = (*model.sources, _source(translations, "encoder"))
    return dataclasses.replace(model, encoder=encoder, ranker=ranker, sources=sources)


def add_ranker(
    model: Model,
    data: Data,
    translations: Sequence[Translation],
    english_lists: Sequence[Shortlist],
    work: Path,
) -> Model:
    """The model with a copy of its ranker that is fine-tuned on translated scenarios."""
    data = translated(data, translations)
    makers = [kind(model, data) for kind in MULTILINGUAL_MAKERS]
    make = functools.partial(multilingual_shortlist, columns=model.ranker.columns)
    key = digest(model.encoder.identity, data, code_of_features())
    lists = shortlists(makers, make, work / f"multilingual-{key}")
    lists += english_lists[:: int(len(english_lists) / (_ENGLISH_SHARE * len(lists))) + 1]
    sources = (*model.sources, _source(translations, "ranker"))
    ranker = train_ranker(model.ranker, lists, no_tool_weight=_NO_TOOL_WEIGHT)
    return dataclasses.replace(model, multilingual_ranker=ranker, sources=sources)


def _source(translations: Sequence[Translation], part: str) -> dict[str, object]:
    count = sum(len(translation.texts) for translation in translations)
    return {"name": "translations", "part": part, "count": count}
