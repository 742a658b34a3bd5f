import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import InputError
from agent_tool_router.http_guard import TOKEN_VARIABLE, HttpGuard, token_for


async def echo(scope, receive, send):
    body = (await receive())["body"]
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": body})


def exchange(guard, messages, headers=(), path="/route", kind="http"):
    """What the guard sends. It takes from `messages` as it reads."""
    sent = []

    async def receive():
        return messages.pop(0)

    async def send(message):
        sent.append(message)

    headers = {"host": "127.0.0.1:8000"} | dict(headers)
    raw = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
    asyncio.run(guard({"type": kind, "path": path, "headers": raw}, receive, send))
    return sent


def body_of(*chunks):
    parts = [{"type": "http.request", "body": chunk, "more_body": True} for chunk in chunks]
    return [*parts, {"type": "http.request"}]


def status(headers, path="/route", **options):
    return exchange(HttpGuard(echo, **options), body_of(), headers, path)[0]["status"]


@pytest.mark.parametrize("host", ["localhost", "LocalHost:80", "127.0.0.2:8000", "[::1]:8000"])
def test_loopback_names_pass(host):
    assert status({"host": host}) == 200


@pytest.mark.parametrize(
    "host",
    ["", "other.test", "localhost.other.test", "127.0.0.1.test", "a@localhost", "localhost/a", "["],
)
def test_other_names_are_refused(host):
    assert status({"host": host}) == 421


def test_a_token_opens_any_name_unless_names_are_listed():
    headers = {"host": "other.test", "authorization": "Bearer secret"}
    assert status(headers, token="secret") == 200
    assert status(headers, token="secret", allowed_hosts=["router.test"]) == 421
    assert status({"host": "router.test:443"}, allowed_hosts=["Router.test"]) == 200


def test_an_allowed_host_is_a_name():
    with pytest.raises(InputError, match=r"https://router\.test"):
        HttpGuard(echo, allowed_hosts=["https://router.test"])


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("http://127.0.0.1:8000", 200),
        ("https://router.test", 200),
        ("http://127.0.0.1:3000", 403),
        ("https://other.test", 403),
        ("null", 403),
        ("", 403),
    ],
)
def test_only_the_servers_own_pages_may_call(origin, expected):
    assert status({"origin": origin}, allowed_hosts=["router.test"]) == expected


@given(st.text(st.characters(max_codepoint=255)))
def test_a_wrong_token_is_refused(wrong):
    assert status({"authorization": f"Bearer x{wrong}"}, token="secret") == 401


def test_the_token_is_needed_except_on_open_paths():
    options = {"token": "secret", "open_paths": ["/health"]}
    assert status({}, **options) == 401
    assert status({"authorization": "Basic secret"}, **options) == 401
    assert status({"authorization": "bearer secret"}, **options) == 200
    assert status({}, "/health", **options) == 200
    assert status({}, "/health/../route", **options) == 401


@given(st.lists(st.binary(max_size=8), max_size=6))
def test_a_body_arrives_whole_or_is_refused(chunks):
    start, body = exchange(HttpGuard(echo, max_body_bytes=10), body_of(*chunks))
    if len(b"".join(chunks)) <= 10:
        assert (start["status"], body["body"]) == (200, b"".join(chunks))
    else:
        assert start["status"] == 413
        assert json.loads(body["body"]) == {"detail": "the body is over the limit of 10 bytes"}


@pytest.mark.parametrize(("headers", "read"), [({}, 2), ({"content-length": "60"}, 0)])
def test_the_rest_of_a_large_body_is_not_waited_for(headers, read):
    messages = body_of(*[b"123456"] * 10)
    assert exchange(HttpGuard(echo, max_body_bytes=10), messages, headers)[0]["status"] == 413
    assert len(messages) == 11 - read


def test_half_a_body_never_reaches_the_app():
    assert exchange(HttpGuard(echo), [body_of(b"half")[0], {"type": "http.disconnect"}]) == []


def test_a_stream_is_passed_on_piece_by_piece_and_sees_the_disconnect():
    async def stream(scope, receive, send):
        await receive()
        await send({"type": "http.response.body", "body": b"first", "more_body": True})
        await send(await receive())

    sent = exchange(HttpGuard(stream), [*body_of(), {"type": "http.disconnect"}])
    assert sent == [
        {"type": "http.response.body", "body": b"first", "more_body": True},
        {"type": "http.disconnect"},
    ]


def test_websockets_are_closed():
    assert exchange(HttpGuard(echo), [], kind="websocket") == [{"type": "websocket.close"}]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "router.test"])
def test_only_loopback_does_without_a_token(host, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, " ")
    assert [token_for(own) for own in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    with pytest.raises(InputError, match=TOKEN_VARIABLE):
        token_for(host)
    monkeypatch.setenv(TOKEN_VARIABLE, "secret\n")
    assert token_for(host) == token_for("127.0.0.1") == "secret"


def test_a_token_that_no_header_could_carry_is_refused_and_not_shown(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "sécret")
    with pytest.raises(InputError, match="ASCII") as caught:
        token_for("127.0.0.1")
    assert "sécret" not in str(caught.value)
