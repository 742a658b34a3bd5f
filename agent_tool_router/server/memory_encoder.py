"""Keep the tools that requests bring out of the embedding cache on disk, which only grows."""

import dataclasses
import hashlib
from collections.abc import Sequence

import numpy as np

from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.router import Router
from agent_tool_router.server.worker_pool import stop_if_client_left

_REMEMBERED_TOOLS = 20_000
_CHUNK = 32


class MemoryEncoder(Encoder):
    """Another encoder, with a cache of bounded size in memory."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder.identity)
        self._encoder = encoder
        self._vectors: dict[bytes, Vectors] = {}

    def _load(self) -> None:
        """The other encoder holds the model."""

    def _encode(self, texts: Sequence[str]) -> Vectors:
        stop_if_client_left()
        return self._encoder.encode(texts)

    def embed_tools(self, texts: Sequence[str]) -> Vectors:
        if len(self._vectors) > _REMEMBERED_TOOLS:
            self._vectors = {}  # Not cleared: another thread may be reading it.
        vectors = self._vectors
        keys = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        new_keys, new_texts = list(missing), list(missing.values())
        for start in range(0, len(missing), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            vectors.update(zip(new_keys[chunk], self.encode(new_texts[chunk]), strict=True))
        # Rounded as the cache on disk rounds, so that scores are the same as the library's.
        return np.array([vectors[key] for key in keys], np.float16).astype(np.float32)


def without_disk_cache(router: Router) -> Router:
    """The same router, whose `with_tools` neither reads nor writes the disk."""
    model = router._model
    return Router(dataclasses.replace(model, encoder=MemoryEncoder(model.encoder)))
