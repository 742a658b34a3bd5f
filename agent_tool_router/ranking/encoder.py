"""Sentence encoders: the int8 ONNX one that we ship, and any of sentence-transformers."""

import functools
import hashlib
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from agent_tool_router.ranking.cache import Vectors, cached_embeddings
from agent_tool_router.ranking.cores import cores
from agent_tool_router.ranking.probes import PROBES
from agent_tool_router.ranking.runtime import abandon_inherited_sessions, open_session
from agent_tool_router.ranking.text import NO_TOOL_TEXT

_REMEMBERED_MESSAGES = 4096
_BULK = 16


@dataclass(frozen=True)
class Calibration:
    """What puts different encoders on one scale: 0 for unrelated texts, 1 for a typical match."""

    unrelated: float
    matched: float
    no_tool: Vectors

    def scale(self, cosines: Any) -> Vectors:
        return np.asarray((cosines - self.unrelated) / (self.matched - self.unrelated), np.float32)


class Encoder(ABC):
    """Turns texts into unit vectors. The model behind it is loaded once, on first use."""

    def __init__(self, identity: str) -> None:
        self.identity = identity
        self._model: Any = None
        self._loading = threading.Lock()
        # Each message of a conversation comes back as context, and each query at the next step.
        self.embed_message = functools.lru_cache(_REMEMBERED_MESSAGES)(self._embed_one)
        _encoders.add(self)

    def after_fork(self) -> None:
        """Called in the child, where no thread is left to release a lock or to do work."""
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

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Embed texts, keeping none of them."""
        # Tokenizers refuse the lone surrogates that JSON can carry.
        return self._encode([text.encode(errors="replace").decode() for text in texts])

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

    def _embed_one(self, text: str) -> Vectors:
        return np.asarray(self.encode([text])[0])


class OnnxEncoder(Encoder):
    """`files` holds `model.onnx` and `tokenizer.json`.

    Texts go through one at a time. Activations are quantised over a whole batch, so in one a text's
    vector would depend on its neighbours.
    """

    def __init__(self, files: Mapping[str, bytes], identity: str) -> None:
        super().__init__(identity)
        self.files = files

    def __reduce__(self) -> tuple[Any, ...]:
        return onnx_encoder, (self.files,)

    def after_fork(self) -> None:
        super().after_fork()
        self._model = None

    def _load(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(self.files["tokenizer.json"])
        return tokenizer, open_session(self.files["model.onnx"], threads=2)

    def _encode(self, texts: Sequence[str]) -> Vectors:
        tokenizer, session = self.model

        def embed(text: str) -> Any:
            return session.run(None, {"ids": np.array([tokenizer.encode(text).ids], np.int64)})[0]

        if len(texts) < _BULK:
            return np.concatenate([embed(text) for text in texts])
        with ThreadPoolExecutor(cores()) as pool:
            return np.concatenate(list(pool.map(embed, texts)))


_encoders: weakref.WeakSet[Encoder] = weakref.WeakSet()
_open_encoders: weakref.WeakValueDictionary[str, OnnxEncoder] = weakref.WeakValueDictionary()


def onnx_encoder(files: Mapping[str, bytes]) -> OnnxEncoder:
    """The encoder of these files. Routers that have the same files share one."""
    identity = identity_of({name: hashlib.sha256(data).hexdigest() for name, data in files.items()})
    return _open_encoders.setdefault(identity, OnnxEncoder(files, identity))


def identity_of(checksums: Mapping[str, str]) -> str:
    return "sha256:" + hashlib.sha256(repr(sorted(checksums.items())).encode()).hexdigest()


def _after_fork() -> None:
    abandon_inherited_sessions()
    for encoder in _encoders:
        encoder.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
