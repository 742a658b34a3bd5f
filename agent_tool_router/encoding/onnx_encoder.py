"""The bundled kind of encoder: an int8 ONNX model, which needs no torch."""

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

_BULK = 16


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


_open_encoders: weakref.WeakValueDictionary[str, OnnxEncoder] = weakref.WeakValueDictionary()


def onnx_encoder(files: Mapping[str, bytes]) -> OnnxEncoder:
    """The encoder of these files. Routers that have the same files share one."""
    identity = identity_of({name: hashlib.sha256(data).hexdigest() for name, data in files.items()})
    return _open_encoders.setdefault(identity, OnnxEncoder(files, identity))
