"""Clients that stall or leave, over real sockets."""

import contextlib
import json
import select
import socket
import threading
import time

import pytest

from agent_tool_router.encoding.onnx_encoder import OnnxEncoder
from agent_tool_router.http_guard import middleware, protocol
from agent_tool_router.server import create_app
from tests.support.serving import serving


def head(length, path="/route"):
    lines = "Host: localhost", "Content-Type: application/json", f"Content-Length: {length}"
    return "\r\n".join([f"POST {path} HTTP/1.1", *lines, "", ""]).encode()


def sending(client, data):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), 60)
    connection.sendall(data)
    return connection


def until_closed(connection):
    with connection, connection.makefile("rb") as stream:
        with contextlib.suppress(ConnectionResetError):
            return stream.read()
        return b""


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(middleware, "STALL_SECONDS", 0.3)


def test_a_stalled_upload_is_refused_and_closed(client, impatient):
    assert until_closed(sending(client, head(1000) + b'{"query"')).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize("start", [b"POST /route HTTP/1.1\r\nX: ", head(10**6)])
def test_a_trickle_does_not_keep_a_connection(client, impatient, start):
    with sending(client, start) as connection, pytest.raises(ConnectionError):
        for _ in range(1200):
            connection.sendall(b"x")
            time.sleep(0.05)


def test_an_idle_connection_is_still_good(client, impatient):
    with sending(client, b"") as connection:
        for _ in range(2):
            time.sleep(0.5)
            connection.sendall(b"HEAD /none HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(9999).startswith(b"HTTP/1.1 404")


def test_stalled_clients_give_way_to_new_ones(client, monkeypatch):
    monkeypatch.setattr(middleware, "STALL_SECONDS", 600)
    monkeypatch.setattr(protocol, "_most_connections", lambda: 5)
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(sending(client, head(1000))) for _ in range(12)]
        request = b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
        assert until_closed(sending(client, request)).startswith(b"HTTP/1.1 200")
        assert len(select.select(stalled, [], [], 0)[0]) >= 8


def test_unfinished_uploads_hold_a_bounded_memory(served_router, monkeypatch):
    monkeypatch.setattr(middleware, "STALL_SECONDS", 600)
    size = 100_000
    with (
        serving(create_app(served_router, max_body_bytes=size)) as client,
        contextlib.ExitStack() as stack,
    ):
        almost = head(size) + b" " * (size - 1)
        uploads = [stack.enter_context(sending(client, almost)) for _ in range(17)]
        refused = select.select(uploads, [], [], 60)[0]
        assert refused[0].recv(99).startswith(b"HTTP/1.1 503")
        assert client.post("/route", json={"query": "weather"}).status_code == 200


@pytest.mark.parametrize(("path", "field"), [("/route", "query"), ("/select", "messages")])
def test_encoding_stops_when_the_client_leaves(served_router, monkeypatch, path, field):
    encoded, begun, encode = [], threading.Event(), OnnxEncoder._encode

    def slow(self, texts):
        encoded.extend(texts)
        begun.set()
        time.sleep(0.2)
        return encode(self, texts)

    tools = [{"name": f"{field}_{n}", "description": "A tool"} for n in range(900)]
    body = json.dumps({field: "weather", "tools": tools}).encode()
    with serving(create_app(served_router)) as client:
        monkeypatch.setattr(OnnxEncoder, "_encode", slow)
        with sending(client, head(len(body), path) + body):
            assert begun.wait(60)
        while f'endpoint="{path}"' not in (metrics := client.get("/metrics").text):
            time.sleep(0.05)
    assert f'endpoint="{path}",status="499"' in metrics
    assert 0 < len(encoded) < 450
