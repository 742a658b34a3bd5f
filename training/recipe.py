"""The stages that build a model, from a base encoder to a saved folder."""

import dataclasses
import hashlib
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agent_tool_router import storage
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.onnx_encoder import onnx_encoder
from agent_tool_router.model.model import Model
from agent_tool_router.model.ranker import Ranker
from agent_tool_router.text.passages import tool_text
from training.batches import BatchMaker
from training.export import export_encoder
from training.feature_names import FEATURES
from training.finetune import blend, finetune, load_base
from training.material import Material
from training.ranker import shortlists, train_ranker
from training.scenarios import Scenarios
from training.term_weights import learn_term_weights

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_COMMIT = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
TUNED_SHARE = 0.85
# The share of the ranker's requests also scored by the base encoder, for users who bring their own.
_UNTUNED_SHARE = 0.3
_FINE_TUNING: tuple[Any, ...] = (finetune, BatchMaker, tool_text)


def read_encoder(folder: Path) -> Encoder:
    return onnx_encoder({path.name: path.read_bytes() for path in folder.iterdir()})


def build_encoders(
    name: str, materials: Sequence[Material], epochs: int, work: Path
) -> tuple[Encoder, Encoder]:
    """The tuned encoder and its base, both exported."""
    base = _base(name)
    # Key the checkpoint by the data and the code, so that only an identical run resumes from it.
    code = [inspect.getsource(inspect.getmodule(part) or part) for part in _FINE_TUNING]
    work /= hashlib.sha256(ascii((name, epochs, materials, code)).encode()).hexdigest()[:12]
    work.mkdir(parents=True, exist_ok=True)
    tuned = finetune(base, materials, epochs, work / "checkpoint.pt")
    export_encoder(blend(tuned, base, TUNED_SHARE), work / "tuned")
    export_encoder(base, work / "base")
    return read_encoder(work / "tuned"), read_encoder(work / "base")


def keep_encoder(folder: Path, name: str, work: Path) -> tuple[Encoder, Encoder]:
    """The encoder of a saved model, and the base that it was tuned from."""
    export_encoder(_base(name), work / "base")
    return storage.load_base(folder).encoder, read_encoder(work / "base")


def _base(name: str) -> Any:
    return load_base(name, MINILM_COMMIT if name == MINILM else None)


def build_base(
    tuned: Encoder,
    untuned: Encoder,
    for_encoder: Sequence[Material],
    for_ranker: Sequence[Material],
) -> Model:
    """A model with no tools: the tuned encoder and a ranker trained for it."""
    blank = Ranker(
        FEATURES, {}, np.zeros(0, np.float32), learn_term_weights(for_encoder), tuned.identity
    )
    model, general = (Model.without_tools(e, e.calibrate(), blank) for e in (tuned, untuned))
    lists = shortlists(Scenarios(model, for_ranker), FEATURES)
    lists += shortlists(Scenarios(general, for_ranker, _UNTUNED_SHARE), FEATURES)
    sources = (*_sources("encoder", for_encoder), *_sources("ranker", for_ranker))
    return dataclasses.replace(model, ranker=train_ranker(blank, lists), sources=sources)


def _sources(part: str, materials: Sequence[Material]) -> list[dict[str, Any]]:
    return [{"name": m.source, "part": part, "count": len(m.cases)} for m in materials]
