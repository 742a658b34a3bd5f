"""The encoder for int8 ONNX models, such as the bundled one. It needs no torch."""

import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from agent_tool_router.common.cores import cores
from agent_tool_router.encoding.encoder import Encoder, checksums_of, identity_of
from agent_tool_router.encoding.runtime import open_session
from agent_tool_router.encoding.vectors import Vectors, unit
from agent_tool_router.text.clauses import Span

_MIN_TEXTS_FOR_THREADS = 16


class OnnxEncoder(Encoder):
    """Runs the `model.onnx` and `tokenizer.json` in `files`.

    Texts are encoded one at a time. Activations are quantised per batch, so batching would make a
    text's embedding depend on the other texts. A graph that takes `spans` embeds a text and all of
    its clauses in one pass.
    """

    def __init__(self, files: Mapping[str, bytes], identity: str) -> None:
        super().__init__(identity)
        self.files = files

    def __reduce__(self) -> tuple[Any, ...]:
        return onnx_encoder, (dict(self.files),)

    def after_fork(self) -> None:
        super().after_fork()
        self._model = None

    def _load(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(self.files["tokenizer.json"])
        session = open_session(self.files["model.onnx"], threads=2)
        return tokenizer, session, len(session.get_inputs()) > 1

    def _encode(self, texts: Sequence[str]) -> Vectors:
        if len(texts) < _MIN_TEXTS_FOR_THREADS:
            return np.concatenate(list(map(self._embed, texts)))
        with ThreadPoolExecutor(cores()) as pool:
            return np.concatenate(list(pool.map(self._embed, texts)))

    def _embed(self, text: str) -> Any:
        """Embed as much of a text as one window of tokens holds."""
        tokenizer, session, pools_spans = self.model
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        if not pools_spans:
            return session.run(None, {"ids": ids})[0]
        return unit(session.run(None, {"ids": ids, "spans": np.ones(ids.shape, np.float32)})[0])

    def _encode_spans(self, text: str, spans: Sequence[Span]) -> Vectors:
        """Read the text once, window by window, and sum the states of each span's tokens."""
        tokenizer, session, pools_spans = self.model
        if not pools_spans:
            return super()._encode_spans(text, spans)
        starts, stops = np.array([(-1, len(text)), *spans]).T[:, :, None]
        first, sums = tokenizer.encode(text), np.float32(0)
        for window in (first, *first.overflowing):
            ends = np.array([end for _, end in window.offsets])
            inside = ((starts < ends) & (ends <= stops)).astype(np.float32)
            sums += session.run(None, {"ids": np.array([window.ids], np.int64), "spans": inside})[0]
        return unit(np.asarray(sums))


_open_encoders: weakref.WeakValueDictionary[str, OnnxEncoder] = weakref.WeakValueDictionary()


def onnx_encoder(
    files: Mapping[str, bytes], checksums: Mapping[str, str] | None = None
) -> OnnxEncoder:
    """The encoder for these files. Routers with identical files share one instance."""
    identity = identity_of(checksums or checksums_of(files))
    return _open_encoders.setdefault(identity, OnnxEncoder(files, identity))
