import base64

import pytest

from agent_tool_router.mcp.config import HttpServer, StdioServer
from agent_tool_router.mcp.secrets import error_redactor, result_redactor


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("app:{}@tcp(db:3306)/x", "hunter2hunter2"),
        ("jdbc:oracle:thin:{}@db", "hunter2hunter2"),
        ("postgres://me@corp:{}@db/x", "hunter2hunter2"),
        ("postgres://u:{}@db/x?user=a@b.test", "hunter2hunter2"),
        ("postgres://u:{}@db/x", "hunt/er@2:hunter"),
        ("redis://:{}@a,redis://:other2other2@b", "hunter2hunter2"),
        ("--token=postgres://u:{}@db/x", "hunter2hunter2"),
        ("--pass {}", "hunter2hunter2"),
        ("-p {}", "correct-horse-battery-staple"),
    ],
)
def test_a_password_among_the_arguments_is_hidden(line, secret):
    server = StdioServer("a", "run", ("mcp-server-filesystem", *line.format(secret).split()), {})
    hidden = error_redactor(server)(f"mcp-server-filesystem refused {secret}")
    assert hidden == "mcp-server-filesystem refused [redacted]"


def test_a_result_loses_only_credentials_and_an_error_whatever_may_be_one():
    server = HttpServer("a", "https://a.example/?apiKey=in-the-query", {"X-Version": "2024-01-01"})
    given = {"X-Api-Key": "from/callback", "X-Tenant": "acme-corp"}
    text = r"in-the-query 2024-01-01 from\/callback acme-corp"
    assert result_redactor(server, given)(text) == "[redacted] 2024-01-01 [redacted] acme-corp"
    assert error_redactor(server, given=given)(text).split() == ["[redacted]"] * 4
    env = {"GITHUB_PAT": "not-named-so", "DATABASE_URL": "postgres://me:in-the-url@db/shop"}
    redact = error_redactor(StdioServer("a", "run", ("--key=an-argument-0123456789",), env))
    assert redact("not-named-so in-the-url an-argument-0123456789").split() == ["[redacted]"] * 3


def test_a_credential_is_hidden_in_a_url_too():
    redact = error_redactor(StdioServer("a", "run", (), {"KEY": "ab+cd/ef=="}))
    assert redact("GET /v1?key=ab%2Bcd%2Fef%3D%3D failed") == "GET /v1?key=[redacted] failed"


def test_base64_is_redacted_in_an_error_and_left_whole_in_a_result():
    server = HttpServer("a", "https://a.example", {"X-Project-Key": "production"})
    blob = base64.b64encode(b"An introduction to production").decode()
    assert result_redactor(server, {})(blob) == blob
    assert "[redacted]" in error_redactor(server)(blob)
