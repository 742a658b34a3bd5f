import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.mcp import lines


@given(st.text("\ud83d\ude00\\ud83é\U0001f600"))
def test_only_halves_of_characters_change(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert json.loads(lines.mended(json.dumps(text).encode())) == expected


@pytest.mark.parametrize(
    ("message", "answered"),
    [
        ({"jsonrpc": "2.0", "id": 7, "result": "x" * 999}, [7]),
        ({"result": {"id": 1, "text": "x" * 999}, "jsonrpc": "2.0", "id": "b"}, ["b"]),
        ({"jsonrpc": "2.0", "method": "log", "params": {"text": "x" * 999, "id": 1}}, []),
        ({"jsonrpc": "2.0", "id": 7, "method": "ask", "params": "x" * 999}, []),
        ("x" * 999, []),
    ],
)
def test_a_long_line_is_dropped_and_its_request_is_answered(monkeypatch, message, answered):
    monkeypatch.setattr(lines, "MAX_MESSAGE_BYTES", 300)
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 7)
    source = io.BytesIO(json.dumps(message).encode() + b"\r\n[]\n")
    *errors, after = map(json.loads, lines.bounded_lines(source, "a"))
    assert ([error["id"] for error in errors if error["error"]], after) == (answered, [])
