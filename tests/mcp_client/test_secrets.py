import pytest

from agent_tool_router.mcp.config import StdioServer
from agent_tool_router.mcp.secrets import Secrets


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
    hidden = Secrets(server).hide(f"mcp-server-filesystem refused {secret}")
    assert hidden == "mcp-server-filesystem refused [redacted]"
