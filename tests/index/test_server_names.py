import pytest

from agent_tool_router.index.server_names import ServerNames

SERVERS = ["git", "github", "google-maps-mcp"]


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("Fix it. Use GitHub.", ["github"]),
        ("via the Google Maps server", ["google-maps-mcp"]),
        ("use git via github", ["git", "github"]),
        ("github is down", []),
        ("don't use github", []),
        ("don\u2019t use github", []),
        ("avoid using github", []),
        ("use git instead of using github", ["git"]),
    ],
)
def test_the_servers_that_a_text_says_to_use(text, asked):
    assert [SERVERS[number] for number in ServerNames(SERVERS).asked_for(text)] == asked
