"""Any sentence-transformers model as the encoder. Needs the `encoder` extra."""

import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from agent_tool_router.encoding.encoder import Encoder, checksums_of, identity_of
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.errors import ModelError, import_extra


class _SentenceEncoder(Encoder):
    def __init__(self, identity: str) -> None:
        super().__init__(identity)
        # The model reconfigures its tokenizer on each call, which is not thread-safe.
        self._encoding = threading.Lock()

    def after_fork(self) -> None:
        super().after_fork()
        self._encoding = threading.Lock()
        if self._model is not None:
            # With more than one thread, torch would hang waiting for the parent's thread pool.
            import_extra("torch", "encoder").set_num_threads(1)

    def _encode(self, texts: Sequence[str]) -> Vectors:
        with self._encoding:
            vectors = self.model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        return np.asarray(vectors, np.float32)


class HubEncoder(_SentenceEncoder):
    """A hub model, pinned to a commit."""

    def __init__(self, name: str, commit: str, local_files_only: bool = False) -> None:
        super().__init__(f"{name}@{commit}")
        self.name, self.commit, self._local_files_only = name, commit, local_files_only

    def __reduce__(self) -> tuple[Any, ...]:
        return HubEncoder, (self.name, self.commit, self._local_files_only)

    def _load(self) -> Any:
        return _open(self.name, revision=self.commit, local_files_only=self._local_files_only)


class FolderEncoder(_SentenceEncoder):
    """A local model. Its files are held in memory, since the folder may change or be deleted."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(identity_of(checksums_of(files)))
        self.files = files

    def __reduce__(self) -> tuple[Any, ...]:
        return FolderEncoder, (self.files,)

    @classmethod
    def read(cls, folder: Path) -> "FolderEncoder":
        with tempfile.TemporaryDirectory() as scratch:
            # Save a fresh copy, to leave out pickles and unrelated files in the folder.
            _open(str(folder)).save(scratch, create_model_card=False)
            paths = (path for path in Path(scratch).rglob("*") if path.is_file())
            return cls({path.relative_to(scratch).as_posix(): path.read_bytes() for path in paths})

    def _load(self) -> Any:
        # The folder must live as long as the model, which may memory-map its weights.
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        for name, data in self.files.items():
            path = Path(self._folder.name, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return _open(self._folder.name)


def _open(name: str, **options: Any) -> Any:
    library = import_extra("sentence_transformers", "encoder")
    try:
        return library.SentenceTransformer(name, **options)
    except Exception as error:
        raise ModelError(f"encoder {name!r} cannot be loaded: {error}") from error
