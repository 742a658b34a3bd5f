"""The `Encoder` base class: lazy loading, caching, calibration and fork safety."""

import functools
import hashlib
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from agent_tool_router.common.arguments import well_formed
from agent_tool_router.encoding.cache import cached_embeddings
from agent_tool_router.encoding.calibration import PROBES, Calibration
from agent_tool_router.encoding.runtime import abandon_inherited_sessions
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.text.clauses import Span
from agent_tool_router.text.passages import NO_TOOL_TEXT, passage

_CACHED_MESSAGES = 2048


class Encoder(ABC):
    """Turns texts into unit vectors. The model behind it is loaded once, on first use."""

    def __init__(self, identity: str) -> None:
        self.identity = identity
        self._model: Any = None
        self._loading = threading.Lock()
        # Cached, since a query is embedded again at each step and later as context.
        self.embed_message = functools.lru_cache(_CACHED_MESSAGES)(self.encode_spans)
        _encoders.add(self)

    def after_fork(self) -> None:
        """Reset state in a forked child, which inherits the parent's locks but not its threads."""
        self._loading = threading.Lock()

    @abstractmethod
    def _load(self) -> Any: ...

    @abstractmethod
    def _encode(self, texts: Sequence[str]) -> Vectors: ...

    @property
    def model(self) -> Any:
        with self._loading:
            if self._model is None:
                self._model = self._load()
        return self._model

    def reads_as_english(self, text: str) -> bool:
        """False if this encoder has another model for text in this language."""
        return True

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Embed texts without caching them."""
        return self._encode(list(map(well_formed, texts)))

    def encode_spans(self, text: str, spans: Sequence[Span] = ()) -> Vectors:
        """Embed a text, in the first row, and each of its spans. `embed_message` caches this."""
        return self._encode_spans(well_formed(text), spans)

    def _encode_spans(self, text: str, spans: Sequence[Span]) -> Vectors:
        parts = (text[start:end] for start, end in spans)
        return self._encode([passage(text) if spans else text, *parts])

    def embed_tools(self, texts: Sequence[str]) -> Vectors:
        """Embed texts through the cache on disk."""
        return cached_embeddings(self.identity, texts, self.encode)

    def calibrate(self) -> Calibration:
        requests, tools = zip(*PROBES, strict=True)
        vectors = self.embed_tools([*requests, *tools, NO_TOOL_TEXT])
        cosines = vectors[: len(PROBES)] @ vectors[len(PROBES) : -1].T
        unrelated = float(cosines[~np.eye(len(PROBES), dtype=bool)].mean())
        matched = max(float(cosines.diagonal().mean()), unrelated + 0.01)
        return Calibration(unrelated, matched, vectors[-1])


_encoders: weakref.WeakSet[Encoder] = weakref.WeakSet()


def checksums_of(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


def identity_of(checksums: Mapping[str, str]) -> str:
    return "sha256:" + hashlib.sha256(repr(sorted(checksums.items())).encode()).hexdigest()


def _after_fork() -> None:
    abandon_inherited_sessions()
    for encoder in _encoders:
        encoder.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
