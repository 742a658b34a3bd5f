"""Cache the embeddings of requests' own tools in memory, since the disk cache is unbounded."""

import hashlib
from collections.abc import Sequence

import numpy as np

from agent_tool_router.common.shared_cache import SharedCache
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.server.worker_pool import stop_if_client_left
from agent_tool_router.text.clauses import Span

_REMEMBERED_TOOLS = 20_000
_CHUNK = 32


class MemoryEncoder(Encoder):
    """Wraps an encoder with a bounded in-memory cache."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder.identity)
        self._encoder = encoder
        self._vectors: SharedCache[bytes, Vectors] = SharedCache(_REMEMBERED_TOOLS)

    def reads_as_english(self, text: str) -> bool:
        return self._encoder.reads_as_english(text)

    def _load(self) -> None:
        """Nothing to load: the wrapped encoder holds the model."""

    def _encode(self, texts: Sequence[str]) -> Vectors:
        stop_if_client_left()
        return self._encoder.encode(texts)

    def _encode_spans(self, text: str, spans: Sequence[Span]) -> Vectors:
        stop_if_client_left()
        return self._encoder.encode_spans(text, spans)

    def embed_tools(self, texts: Sequence[str]) -> Vectors:
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        vectors = {key: self._vectors.get(key) for key in keys}
        missing = {key: text for key, text in zip(keys, texts, strict=True) if vectors[key] is None}
        new_keys, new_texts = list(missing), list(missing.values())
        for start in range(0, len(missing), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            for key, vector in zip(new_keys[chunk], self.encode(new_texts[chunk]), strict=True):
                vectors[key] = self._vectors[key] = vector.copy()  # A view would keep its chunk.
        # Round to float16 like the disk cache, so that scores match the library's.
        return np.array([vectors[key] for key in keys], np.float16).astype(np.float32)
