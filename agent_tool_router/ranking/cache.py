"""Tool embeddings on disk, keyed by a hash of the encoder and the text."""

import contextlib
import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
FOLDER_VARIABLE = "AGENT_TOOL_ROUTER_CACHE"
_CHUNK = 512
_log = logging.getLogger(__name__)


def cached_embeddings(
    identity: str, texts: Sequence[str], encode: Callable[[Sequence[str]], Vectors]
) -> Vectors:
    """Embed `texts`, encoding only those that the cache lacks. The cache holds no text."""
    keys = {
        text: hashlib.sha256(f"{identity}\0{text}".encode(errors="replace")).digest()
        for text in texts
    }
    found = _look_up(keys.values())
    missing = sorted((text for text, key in keys.items() if key not in found), key=len)
    for start in range(0, len(missing), _CHUNK):
        chunk = missing[start : start + _CHUNK]
        # Rounded before use as well, so that a hit and a miss give the same scores.
        vectors = encode(chunk).astype(np.float16)
        fresh = {keys[text]: vector.tobytes() for text, vector in zip(chunk, vectors, strict=True)}
        _store(fresh)
        found |= fresh
    packed = np.frombuffer(b"".join(found[keys[text]] for text in texts), np.float16)
    return packed.reshape(len(texts), -1).astype(np.float32)


def cache_folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "agent-tool-router"


def _connect() -> contextlib.closing[sqlite3.Connection]:
    folder = cache_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return contextlib.closing(sqlite3.connect(folder / "embeddings.sqlite", timeout=10))


def _look_up(keys: Iterable[bytes]) -> dict[bytes, bytes]:
    try:
        with _connect() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )
            # In one transaction, and each in its own order, the index and the rows are read once.
            database.execute("BEGIN")
            database.execute("CREATE TEMP TABLE wanted (key BLOB PRIMARY KEY) WITHOUT ROWID")
            database.executemany("INSERT OR IGNORE INTO wanted VALUES (?)", zip(sorted(keys)))
            rows = "SELECT rowid FROM vectors WHERE key IN wanted"
            return dict(
                database.execute(f"SELECT key, vector FROM vectors WHERE rowid IN ({rows})")
            )
    except (OSError, RuntimeError, sqlite3.Error) as error:
        _log.warning("the embedding cache cannot be read, so tools are encoded anew: %s", error)
        return {}


def _store(vectors: dict[bytes, bytes]) -> None:
    try:
        with _connect() as database, database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", vectors.items())
    except (OSError, RuntimeError, sqlite3.Error) as error:
        _log.debug("the embedding cache cannot be written: %s", error)
