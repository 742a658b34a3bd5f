"""The cache only saves time: whatever its state, the scores are the same."""

import contextlib
import sqlite3

import numpy as np
import pytest

from agent_tool_router import Router
from agent_tool_router.encoding import cache
from tests.support.core_tools import TOOLS


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_TOOL_ROUTER_CACHE", str(tmp_path))
    return tmp_path / "embeddings.sqlite"


def ranking():
    return Router.from_tools(TOOLS[:3]).rank("rain")


def test_a_broken_cache_is_not_fatal_and_a_cache_holds_no_text(path):
    expected = ranking()
    assert b"weather" not in path.read_bytes()
    path.write_bytes(b"not a database" * 100)
    assert ranking() == expected


@pytest.mark.parametrize(
    "damage",
    [
        "zeroblob(length(vector))",
        "substr(vector, 1, 100)",
        "CAST(substr(vector, 1, 9) || x'ff7f' || substr(vector, 12) AS BLOB)",
        "(SELECT max(vector) FROM vectors)",
        "NULL",
        "7",
        "CAST(x'ff' AS TEXT)",
    ],
)
def test_a_damaged_vector_is_encoded_again_and_mended(path, damage):
    expected = ranking()
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        whole = set(database.execute("SELECT * FROM vectors"))
        database.execute(f"UPDATE vectors SET vector = {damage}")
        assert ranking() == expected
        assert set(database.execute("SELECT * FROM vectors")) == whole


@pytest.mark.parametrize(("lock", "connections"), [("EXCLUSIVE", 1), ("IMMEDIATE", 2)])
def test_a_locked_cache_is_waited_for_once(path, monkeypatch, lock, connections):
    def encode(texts):
        return np.array([[float(text)] for text in texts])

    cache.cached_embeddings("numbers", ["1"], encode)
    opened, connect = [], cache._connect
    monkeypatch.setattr(cache, "_connect", lambda: opened.append(1) or connect())
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute(f"BEGIN {lock}")
        vectors = cache.cached_embeddings("numbers", list(map(str, range(2000))), encode)
    assert vectors.ravel().tolist() == list(range(2000))
    assert len(opened) == connections
