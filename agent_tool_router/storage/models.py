"""Save and load a model."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from agent_tool_router.encoding.calibration import Calibration
from agent_tool_router.errors import InputError, ModelError
from agent_tool_router.hints import read_hints
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.index.lexical import LexicalIndex
from agent_tool_router.index.signatures import signatures_of
from agent_tool_router.index.tool_index import ToolIndex
from agent_tool_router.model.encoded_hints import EncodedHints
from agent_tool_router.model.model import Model
from agent_tool_router.model.next_tool import NextTool
from agent_tool_router.model.priors import Priors
from agent_tool_router.model.ranker import HintRanker, Ranker, TermWeights
from agent_tool_router.model.replay_buffer import ReplayBuffer, Rows
from agent_tool_router.model.transitions import Transitions
from agent_tool_router.model.usage import UsageCentroids
from agent_tool_router.storage.card import model_card
from agent_tool_router.storage.encoders import encoder_record, read_encoder
from agent_tool_router.storage.folder import Manifest, bundled_folder, read_manifest, write_folder
from agent_tool_router.storage.records import pack, unpack
from agent_tool_router.tools import Tool

_BASE_PARTS = ("encoder", "ranker")
_INDEXES = ("dense", "text", "spelling", "traits", "signatures")


def save_model(model: Model, folder: Path) -> None:
    description, files = encoder_record(model.encoder)
    tool_index = model.tool_index
    files |= pack(
        "ranker",
        {
            "encoder": description,
            "calibration": model.calibration,
            "ranker": model.ranker,
            "multilingual_ranker": model.multilingual_ranker,
            "priors": model.priors,
            "hint_ranker": model.hint_ranker,
            "sources": [source for source in model.sources if source["part"] in _BASE_PARTS],
        },
    )
    indexes = {name: getattr(tool_index, name) for name in _INDEXES}
    files |= pack("catalog", {"tools": list(map(_tool_record, tool_index.tools)), **indexes})
    learned = {n: getattr(model, n) for n in ("usage", "transitions", "next_tool", "replay")}
    logs = [source for source in model.sources if source["part"] not in _BASE_PARTS]
    files |= pack("learned", {**learned, "sources": logs})
    if hints := model.hints:
        files |= pack("hints", vars(hints) | {"hints": hints.hints.to_dict()})
    write_folder(folder, files, model_card(model).encode(errors="replace"), model.loaded_from)


def load_base(folder: Path, local_files_only: bool = False) -> Model:
    """A model's encoder and ranker, with no tools."""
    return _load(folder, lambda manifest: _read_base(manifest, local_files_only))


def load_model(folder: Path, local_files_only: bool = False) -> Model:
    return _load(folder, lambda manifest: _read_all(manifest, local_files_only))


def _load(folder: Path, read: Callable[[Manifest], Model]) -> Model:
    while True:
        manifest = read_manifest(folder)
        try:
            return read(manifest)
        except ModelError:
            # If the manifest has changed, a concurrent save replaced the files, so try again.
            if read_manifest(folder) == manifest:
                raise
        except (KeyError, TypeError, ValueError, SafetensorError) as error:
            raise ModelError(f"{folder} is not a model that we wrote: {error!r}") from error


def _read_all(manifest: Manifest, local_files_only: bool) -> Model:
    base = _read_base(manifest, local_files_only)
    tool_index, learned = unpack("catalog", manifest), unpack("learned", manifest)
    next_tool, replay = learned["next_tool"], learned["replay"]
    tools = tuple(Tool(**record) for record in tool_index["tools"])
    if manifest.version < 3:
        tool_index["signatures"] = signatures_of(tools)
    return dataclasses.replace(
        base,
        tool_index=_build(
            ToolIndex,
            tool_index | {"tools": tools},
            dense=DenseIndex,
            text=LexicalIndex,
            spelling=LexicalIndex,
        ),
        usage=_build(UsageCentroids, learned["usage"], centroids=DenseIndex, text=LexicalIndex),
        transitions=Transitions(**learned["transitions"]),
        next_tool=next_tool and _build(NextTool, next_tool),
        replay=replay and _build(ReplayBuffer, replay, terms=Rows, called=Rows, targets=Rows),
        hints=_read_hints(manifest) if "hints.json" in manifest.checksums else None,
        sources=(*base.sources, *learned["sources"]),
        loaded_from={manifest.folder.resolve(): manifest.checksums},
    )


def _read_hints(manifest: Manifest) -> EncodedHints:
    saved = unpack("hints", manifest)
    indexes = {part: DenseIndex(**saved[part]) for part in ("examples", "tasks")}
    return EncodedHints(**saved | indexes | {"hints": read_hints(saved["hints"])})


def _build(kind: Any, fields: dict[str, Any], **nested: Any) -> Any:
    """Build a dataclass from saved fields. `nested` maps a field's name to its constructor."""

    def restore(name: str, value: Any) -> Any:
        if name in nested:
            return nested[name](**value) if isinstance(value, dict) else nested[name](value)
        return tuple(value) if isinstance(value, list) else value

    return kind(**{name: restore(name, value) for name, value in fields.items()})


def _read_base(manifest: Manifest, local_files_only: bool) -> Model:
    saved = unpack("ranker", manifest)
    encoder = read_encoder(saved["encoder"], manifest, local_files_only)
    if manifest.version < 3:
        saved = _with_bundled_ranker(saved)
    if manifest.version < 4:
        # It reads any ranker's logits, so it also serves one that it was not trained with.
        saved["hint_ranker"] = _bundled_rankers()["hint_ranker"]
    hint_ranker = saved["hint_ranker"] and _build(HintRanker, saved["hint_ranker"])
    ranker = _build(Ranker, saved["ranker"], term_weights=TermWeights)
    priors = saved["priors"] and Priors(**saved["priors"])
    calibration = Calibration(**saved["calibration"])
    sources = tuple(saved["sources"])
    model = Model.without_tools(encoder, calibration, ranker, sources, priors, hint_ranker)
    if multilingual := saved.get("multilingual_ranker"):
        multilingual = _build(Ranker, multilingual, term_weights=TermWeights)
    return dataclasses.replace(model, multilingual_ranker=multilingual)


def _bundled_rankers() -> Any:
    return unpack("ranker", read_manifest(bundled_folder()))


def _with_bundled_ranker(saved: dict[str, Any]) -> dict[str, Any]:
    """Replace the ranker of formats 1 and 2, whose features are gone. It held nothing from logs.

    The encoder stays, since all that the model learned is in that encoder's embeddings.
    """
    bundled = _bundled_rankers()
    return saved | {
        "ranker": bundled["ranker"] | {"tuned_for": saved["ranker"]["tuned_for"]},
        "priors": None,
        "sources": [
            *(source for source in saved["sources"] if source["part"] == "encoder"),
            *(source for source in bundled["sources"] if source["part"] == "ranker"),
        ],
    }


def _tool_record(tool: Tool) -> dict[str, Any]:
    record = {f.name: value for f in dataclasses.fields(tool) if (value := getattr(tool, f.name))}
    try:
        json.dumps(record)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"tool {tool.name!r} cannot be saved: parameters and metadata must be JSON ({error})"
        ) from None
    return record
