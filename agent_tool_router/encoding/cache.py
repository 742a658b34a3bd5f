"""Tool embeddings on disk, keyed by a hash of the encoder and the text."""

import contextlib
import hashlib
import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from agent_tool_router.common.folders import cache_folder
from agent_tool_router.encoding.vectors import Vectors

_CHUNK = 512
_LOCK_SECONDS = 0.5
_LAYOUT = "float16, crc32"
_log = logging.getLogger(__name__)


def cached_embeddings(
    identity: str, texts: Sequence[str], encode: Callable[[Sequence[str]], Vectors]
) -> Vectors:
    """Embed `texts`, encoding only those that the cache lacks. The cache holds no text."""
    keys = {
        text: hashlib.sha256(f"{_LAYOUT}\0{identity}\0{text}".encode(errors="replace")).digest()
        for text in texts
    }
    cached = _look_up(keys.values())
    found, writable = cached or {}, cached is not None
    missing = sorted((text for text, key in keys.items() if key not in found), key=len)
    for start in range(0, len(missing), _CHUNK):
        chunk = missing[start : start + _CHUNK]
        # Use the float16 values now too, so that a cache hit and a miss give the same scores.
        vectors = encode(chunk).astype(np.float16)
        fresh = {keys[text]: vector.tobytes() for text, vector in zip(chunk, vectors, strict=True)}
        writable = writable and _store(fresh)  # After one failure, don't wait for a lock again.
        found |= fresh
    packed = np.frombuffer(b"".join(found[keys[text]] for text in texts), np.float16)
    return packed.reshape(len(texts), -1).astype(np.float32)


def _connect() -> contextlib.closing[sqlite3.Connection]:
    folder = cache_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return contextlib.closing(sqlite3.connect(folder / "embeddings.sqlite", timeout=_LOCK_SECONDS))


def _look_up(keys: Iterable[bytes]) -> dict[bytes, bytes] | None:
    """The cached vectors that pass their checksum, or None if the cache cannot be read."""
    try:
        with _connect() as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )
            # Read in key order, then rowid order, in one transaction, so each page is read once.
            database.execute("BEGIN")
            database.execute("CREATE TEMP TABLE wanted (key BLOB PRIMARY KEY) WITHOUT ROWID")
            database.executemany("INSERT OR IGNORE INTO wanted VALUES (?)", zip(sorted(keys)))
            rows = "SELECT rowid FROM vectors WHERE key IN wanted"
            columns = "CAST(key AS BLOB), CAST(ifnull(vector, '') AS BLOB)"
            stored = database.execute(f"SELECT {columns} FROM vectors WHERE rowid IN ({rows})")
            return {
                key: data[:-4] for key, data in stored if data == _with_checksum(key, data[:-4])
            }
    except (OSError, RuntimeError, sqlite3.Error) as error:
        _log.warning("the embedding cache cannot be read, so tools are encoded anew: %s", error)
        return None


def _store(vectors: dict[bytes, bytes]) -> bool:
    rows = [(key, _with_checksum(key, vector)) for key, vector in vectors.items()]
    try:
        with _connect() as database, database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
    except (OSError, RuntimeError, sqlite3.Error) as error:
        _log.debug("the embedding cache cannot be written: %s", error)
        return False
    return True


def _with_checksum(key: bytes, vector: bytes) -> bytes:
    """Append a checksum of key and vector. SQLite does not detect corrupt or misplaced values."""
    return vector + zlib.crc32(key + vector).to_bytes(4)
