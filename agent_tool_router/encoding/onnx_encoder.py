"""The encoder for int8 ONNX models, such as the bundled one. It needs no torch."""

import hashlib
import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from agent_tool_router.common.cores import cores
from agent_tool_router.encoding.encoder import Encoder, identity_of
from agent_tool_router.encoding.runtime import open_session
from agent_tool_router.encoding.vectors import Vectors

_MIN_TEXTS_FOR_THREADS = 16


class OnnxEncoder(Encoder):
    """Runs the `model.onnx` and `tokenizer.json` in `files`.

    Texts are encoded one at a time. Activations are quantised per batch, so batching would make a
    text's embedding depend on the other texts.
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

        if len(texts) < _MIN_TEXTS_FOR_THREADS:
            return np.concatenate([embed(text) for text in texts])
        with ThreadPoolExecutor(cores()) as pool:
            return np.concatenate(list(pool.map(embed, texts)))


_open_encoders: weakref.WeakValueDictionary[str, OnnxEncoder] = weakref.WeakValueDictionary()


def onnx_encoder(files: Mapping[str, bytes]) -> OnnxEncoder:
    """The encoder for these files. Routers with identical files share one instance."""
    identity = identity_of({name: hashlib.sha256(data).hexdigest() for name, data in files.items()})
    return _open_encoders.setdefault(identity, OnnxEncoder(files, identity))
