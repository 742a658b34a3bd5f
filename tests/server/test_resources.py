"""A request leaves nothing in a log or on the disk, and cannot hold up the rest."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastapi import HTTPException

from agent_tool_router import Router
from agent_tool_router.common.folders import FOLDER_VARIABLE
from agent_tool_router.server import memory_encoder
from agent_tool_router.server.worker_pool import WorkerPool
from tests.support.core_tools import TOOLS


def own_tools(mark):
    return [{"name": name, "description": f"{text} {mark}"} for name, text in TOOLS]


def test_a_requests_tools_do_not_reach_the_disk(client, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    routed = client.post("/route", json={"query": "weather", "tools": own_tools("one")})
    step = {"messages": "weather", "tools": own_tools("two"), "max_tools": 10}
    selected = client.post("/select", json=step)
    assert len(routed.json()["tools"]) == 3
    assert len(selected.json()["tools"]) < len(TOOLS)
    assert list(tmp_path.iterdir()) == []
    Router.from_tools(own_tools("one")[:1])
    assert list(tmp_path.iterdir()) != []


def test_vectors_are_remembered_up_to_a_bound(monkeypatch):
    class Counting:
        identity, encoded = "counting", ""

        def encode(self, texts):
            self.encoded += "".join(texts)
            return np.array([[ord(text)] for text in texts])

    monkeypatch.setattr(memory_encoder, "_REMEMBERED_TOOLS", 2)
    encoder = memory_encoder.MemoryEncoder(inner := Counting())
    for texts in ("ab", "bca", "ac", "b"):
        assert encoder.embed_tools(list(texts)).tolist() == [[ord(text)] for text in texts]
    assert inner.encoded == "abcb"


def test_a_failure_is_logged_without_the_request(client, caplog, monkeypatch):
    def fail(self, query, *args, **options):
        raise KeyError(query)

    monkeypatch.setattr(Router, "rank", fail)
    routed = client.post("/route", json={"query": "my diagnosis"})
    step = {"messages": "my diagnosis", "tools": own_tools(""), "max_tools": 10}
    selected = client.post("/select", json=step)
    assert routed.status_code == 500
    assert len(selected.json()["tools"]) == len(TOOLS)
    assert caplog.text.count("KeyError") >= len(caplog.records) == 2
    assert "diagnosis" not in caplog.text + routed.text


def test_encoding_new_tools_does_not_hold_up_the_served_ones(client, monkeypatch):
    busy, release = threading.Semaphore(0), threading.Event()
    embed = memory_encoder.MemoryEncoder.embed_tools

    def slow(self, texts):
        busy.release()
        release.wait(60)
        return embed(self, texts)

    monkeypatch.setattr(memory_encoder.MemoryEncoder, "embed_tools", slow)
    with ThreadPoolExecutor(6) as pool:
        bodies = [{"query": "a", "tools": [[f"new_{number}", ""]]} for number in range(6)]
        waiting = [pool.submit(client.post, "/route", json=body) for body in bodies]
        assert all(busy.acquire(timeout=60) for _ in range(4))
        assert client.post("/route", json={"query": "weather"}).status_code == 200
        assert not any(future.done() for future in waiting)
        release.set()
    assert [future.result().status_code for future in waiting] == [200] * 6


def test_a_full_pool_refuses_at_once_and_recovers():
    async def crowd():
        pool, release = WorkerPool(threads=1, capacity=2), threading.Event()
        admitted = asyncio.gather(*(pool.run(lambda: release.wait(60)) for _ in range(2)))
        await asyncio.sleep(0)
        with pytest.raises(HTTPException) as caught:
            await pool.run(lambda: "refused")
        release.set()
        assert (caught.value.status_code, caught.value.headers) == (503, {"Retry-After": "1"})
        return await admitted, await pool.run(lambda: "served")

    assert asyncio.run(crowd()) == ([True, True], "served")
