import pytest

from agent_tool_router.index.server_names import ServerNames

SERVERS = ["git", "github", "google-maps-mcp", "memory", "time"]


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
        ("I don't want you to use git", []),
        ("there's no need to use git", []),
        ("Note my address, and please use memory", ["memory"]),
        ("Tasks:\n- use git", ["git"]),
        ("find the commit using git", ["git"]),
        ("I want you to use the time server", ["time"]),
        ("why is it using memory", []),
        ("it's using memory again", []),
        ("let's use git", ["git"]),
        ("now use github, and can we use git", ["github", "git"]),
        ("how does next.js routing work use github", ["github"]),
        ("what's the newest commit using git", ["git"]),
        ("which apps use memory", []),
        ("tips on how to use time well", []),
    ],
)
def test_the_servers_that_a_text_says_to_use(text, asked):
    assert [SERVERS[number] for number in ServerNames(SERVERS).asked_for(text)] == asked
