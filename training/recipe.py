"""The stages that build a model, from a base encoder to a saved folder."""

import dataclasses
import functools
import hashlib
import inspect
from pathlib import Path
from typing import Any

import numpy as np

from agent_tool_router import storage
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.multilingual import MultilingualEncoder
from agent_tool_router.encoding.onnx_encoder import OnnxEncoder, onnx_encoder
from agent_tool_router.encoding.vectors import unit
from agent_tool_router.model.model import Model
from agent_tool_router.model.ranker import HintRanker, Ranker
from agent_tool_router.text.passages import tool_text
from training.augment import buried
from training.batches import BatchMaker
from training.examples import ExampleMaker
from training.export import export_encoder
from training.finetune import blend, finetune, load_base
from training.material import Data
from training.priors import learn_priors
from training.ranker import train_hint_ranker, train_ranker
from training.scenarios import MAKERS
from training.scenarios.with_hints import HINT_MAKERS
from training.shortlists import Shortlist, feature_names, hint_shortlist, shortlist, shortlists
from training.term_weights import learn_term_weights
from training.weak_encoder import WeakEncoder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_COMMIT = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
TUNED_SHARE = 0.85
# The ranker also sees some of its requests scored with no priors, as by a model of an earlier
# format, and by the base encoder and a useless one, for users who bring their own.
_NO_PRIORS_SHARE, _UNTUNED_SHARE, _WEAK_SHARE = 0.15, 0.2, 0.1
_UNTUNED_HINTS_SHARE = 0.12
# The ranker's features that the hint ranker also reads. None is of results, which anyone may write.
_READ_WITH_HINTS = (
    *("request.words", "request.clauses", "request.has_id", "request.no_tool", "request.tools"),
    *("request.is_step", "request.within_turn", "request.calls", "request.messages"),
    *("request.search", "request.looks_up", "request.tuned", "tool.reads", "tool.finds"),
    *("encoder.query", "encoder.query_gap", "encoder.query_server", "encoder.clause"),
    *("lexical.text", "lexical.covered", "context.situation", "assistant.dense"),
    *("history.is_any", "history.is_last", "history.with_any"),
    *("usage.count", "usage.dense_gap", "usage.familiar", "transitions.total"),
    *("next_tool.log_chance", "next_tool.peak", "next_tool.density"),
)
_AXES_SAMPLE = 8000
_FINE_TUNING: tuple[Any, ...] = (finetune, BatchMaker, ExampleMaker, buried, tool_text)


def read_encoder(folder: Path) -> OnnxEncoder:
    return onnx_encoder({path.name: path.read_bytes() for path in folder.iterdir()})


def build_encoders(name: str, data: Data, epochs: int, work: Path) -> tuple[Encoder, Encoder]:
    """The tuned encoder and its base, both exported."""
    base = _base(name)
    # Key the checkpoint by the data and the code, so that only an identical run resumes from it.
    work /= digest(name, epochs, data, code_of(*_FINE_TUNING))
    work.mkdir(parents=True, exist_ok=True)
    tuned = finetune(base, data, epochs, work / "checkpoint.pt")
    tuned = blend(tuned, base, TUNED_SHARE)
    export_encoder(tuned, work / "tuned", principal_axes(tuned, data))
    export_encoder(base, work / "base")
    return read_encoder(work / "tuned"), read_encoder(work / "base")


def digest(*inputs: object) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:12]


def code_of(*parts: Any) -> list[str]:
    """The source of the modules that define these."""
    return [inspect.getsource(inspect.getmodule(part) or part) for part in parts]


def code_of_features() -> list[bytes]:
    """All our code but the ranker's training, which may change without new features."""
    here = Path(__file__).parent
    files = sorted([*here.rglob("*.py"), *Path(storage.__file__).parents[1].rglob("*.py")])
    return [file.read_bytes() for file in files if file != here / "ranker.py"]


def principal_axes(model: Any, data: Data) -> Any:
    """The directions in which the tools' embeddings vary, the most first. Cosines stay the same."""
    tools = data.tools
    vectors = model.encode(list(map(tool_text, tools[:: len(tools) // _AXES_SAMPLE + 1])))
    return np.linalg.eigh(unit(vectors).T @ unit(vectors))[1][:, ::-1]


def keep_encoder(folder: Path, name: str, work: Path) -> tuple[Encoder, Encoder]:
    """The English encoder of a saved model, and the base that it was tuned from."""
    export_encoder(_base(name), work / "base")
    kept = storage.load_base(folder).encoder
    english = kept.english if isinstance(kept, MultilingualEncoder) else kept
    return english, read_encoder(work / "base")


def _base(name: str) -> Any:
    return load_base(name, MINILM_COMMIT if name == MINILM else None)


def build_base(
    tuned: Encoder, untuned: Encoder, for_encoder: Data, for_ranker: Data, work: Path
) -> tuple[Model, list[Shortlist]]:
    """A model with no tools: the tuned encoder, its priors, and a ranker trained for both.

    Also returns the ranker's examples.
    """
    term_weights = learn_term_weights(for_encoder.materials)
    blank = Ranker((), {}, {}, np.zeros(0, np.float32), term_weights, tuned.identity)
    encoders = (tuned, untuned, WeakEncoder())
    plain, general, weak = (Model.without_tools(e, e.calibrate(), blank) for e in encoders)
    model = dataclasses.replace(plain, priors=learn_priors(tuned, for_encoder))
    blank = dataclasses.replace(blank, features=feature_names(model))
    bases = (
        (model, 1.0),
        (general, _UNTUNED_SHARE),
        (plain, _NO_PRIORS_SHARE),
        (weak, _WEAK_SHARE),
    )
    makers = [kind(base, for_ranker, share) for base, share in bases for kind in MAKERS]
    key = digest(tuned.identity, untuned.identity, for_encoder, for_ranker, code_of_features())
    make = functools.partial(shortlist, columns=blank.columns)
    lists = shortlists(makers, make, work / f"features-{key}")
    sources = (*for_encoder.sources("encoder"), *for_ranker.sources("ranker"))
    return dataclasses.replace(model, ranker=train_ranker(blank, lists), sources=sources), lists


def add_hint_ranker(model: Model, untuned: Encoder, data: Data, work: Path) -> Model:
    """The model with a hint ranker, which is trained on the logits of its ranker."""
    own = sorted(feature_names(model, "hints"), key=lambda name: name != "hints.hinted")
    blank = HintRanker((*own, *_READ_WITH_HINTS), {})
    general = Model.without_tools(untuned, untuned.calibrate(), model.ranker)
    bases = ((model, 1.0), (general, _UNTUNED_HINTS_SHARE))
    makers = [kind(base, data, share) for base, share in bases for kind in HINT_MAKERS]
    weights = [layer.tobytes() for layer in model.ranker.layers.values()]
    key = digest(model.encoder.identity, untuned.identity, data, weights, code_of_features())
    make = functools.partial(hint_shortlist, columns=blank.columns)
    hint_ranker = train_hint_ranker(blank, shortlists(makers, make, work / f"hints-{key}"))
    count = sum(len(t.hints.examples) + len(t.hints.tasks) for t in data.taught)
    source = {"name": "hints", "part": "ranker", "count": count}
    return dataclasses.replace(model, hint_ranker=hint_ranker, sources=(*model.sources, source))
