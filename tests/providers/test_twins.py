import pytest

from agent_tool_router import Router, Tool
from agent_tool_router.mcp.purposes import Purpose
from agent_tool_router.providers.twins import Twins
from tests.support.providers import WEATHER

CATALOG = {
    "weather": [("get_weather", "Get the current weather for a city.")],
    "meteo": [("current_weather", "Current weather conditions and temperature in a city.")],
    "github": [
        ("create_issue", "Create a new issue in a GitHub repository."),
        ("list_commits", "List the commits of a branch."),
    ],
    "gitlab": [("create_issue", "Create a new issue in a GitLab project.")],
    "tracker": [("delete_issue", "Delete an issue from a repository.")],
    "mail": [("send_email", "Send an email to a recipient.")],
    "inbox": [("search_email", "Search the emails in the mailbox.")],
    "stocks": [("get_quote", "Get the current price of a stock.")],
}


@pytest.mark.parametrize(
    ("task", "providers"),
    [
        (WEATHER, {"weather", "meteo"}),
        ("Create a new issue about the login bug", {"github", "gitlab"}),
        ("Create a new issue on GitHub about the login bug", {"github"}),
        ("Send an email to Ann about the delay", {"mail"}),
        ("Get the current price of the Acme stock", {"stocks"}),
    ],
)
def test_only_tools_for_the_same_job_stand_in(task, providers):
    twins = Twins(Router.from_tools(CATALOG), list(CATALOG))
    assert {tool.server for tool in twins.find(task)} == providers


@pytest.mark.parametrize("prefix", ["", "gmail-"])
@pytest.mark.parametrize("account", ["work", "personal"])
def test_a_task_that_names_one_of_two_accounts_stays_there(prefix, account):
    accounts = dict.fromkeys((f"{prefix}work", f"{prefix}personal"), CATALOG["mail"])
    twins = Twins(Router.from_tools(accounts), list(accounts))
    found = twins.find(f"Send an email to Ann from my {account} account")
    assert [tool.server for tool in found] == [prefix + account]


def test_a_tool_that_deletes_never_stands_in_for_one_that_closes():
    catalog = {
        "first": [("delete_issue", "Delete an issue in a repository.")],
        "second": [("close_issue", "Close an issue in a repository.")],
    }
    found = Twins(Router.from_tools(catalog), list(catalog)).find("Close issue 12")
    assert [tool.bare_name for tool in found] == ["close_issue"]


def may_stand_in(one, other, alike=True):
    one, other = (Purpose.of(Tool(*text.split(": "))) for text in (one, other))
    assert one.may_be(other, alike=alike) == other.may_be(one, alike=alike)
    return one.may_be(other, alike=alike)


def test_readers_whose_texts_are_not_close_must_be_named_after_one_thing():
    assert may_stand_in("get_current_weather", "get_weather_report", alike=False)
    assert not may_stand_in("get_weather", "get_alerts: Get weather alerts", alike=False)
    assert not may_stand_in("get_video_comments", "get_related_videos", alike=False)
    assert not may_stand_in("search", "search_contacts", alike=False)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("archive_email", "delete_email"),
        ("cancel_order", "remove_order"),
        ("lock_door: Control the door", "unlock_door: Control the door"),
        ("buy_stock", "sell_stock"),
        ("get_order: Get an order", "refund_order: Refund an order"),
        ("get_status", "status_update"),
        ("get_ticket", "resolve_ticket"),
        ("search_text", "search_and_replace_text"),
        ("create_email", "send_email"),
        ("create_issue", "create_issue_comment"),
        ("create_issue: Create an issue in a repository", "create_repository: Create a repository"),
        ("delete_issue: Delete a repository issue", "delete_repository: Delete a repository"),
    ],
)
def test_tools_that_read_alike_and_do_different_things(one, other):
    assert not may_stand_in(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("get_weather: Get the current weather", "current_weather"),
        ("weather_now: Gets the weather", "city_weather: Returns the weather"),
        ("search_web", "web_search"),
        ("close_issue", "issues_close"),
        ("send_mail", "email_send"),
        ("send_email", "send_message: Send an email message"),
        ("remove_file", "deleteFile"),
    ],
)
def test_tools_that_do_one_thing_under_two_names(one, other):
    assert may_stand_in(one, other)
