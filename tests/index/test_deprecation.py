import pytest
from hypothesis import given
from hypothesis import strategies as st
from typing_extensions import deprecated

from agent_tool_router import Router, Tool
from agent_tool_router.index.deprecation import advised_names, is_deprecated
from tests.support.core_tools import TOOLS

SCHEMA = {"properties": {"number": {}, "force": {}, "method": {}, "query": {}, "issue": {}}}
DELETE = ("delete_issue", "Delete an issue.")


def close_issue(description, **options):
    return Tool("close_issue", description, SCHEMA, **options)


@pytest.mark.parametrize(
    ("description", "advised"),
    [
        ("Read a file. DEPRECATED: Use read_text instead.", ["read_text"]),
        ("Deprecated. Please use the set_state tool.", ["set_state"]),
        ("Deprecated: use set_state going forward.", ["set_state"]),
        ("This tool is\ndeprecated. Please use\nset_state instead.", ["set_state"]),
        ("Close an issue by `number`. DEPRECATED: use set_state instead.", ["set_state"]),
        ("Close it.\n\n.. deprecated:: 1.2\n    Use :func:`set_state` instead.", ["set_state"]),
        ("Deprecated, please use `resolve` instead", ["resolve"]),
        ("[Deprecated] Search for an issue by query", []),
        ("Deprecated. Closes an issue. Use delete_issue to remove it for good.", []),
        ("Deprecated. Closes an issue. Use resolve_issue instead.", ["resolve_issue"]),
        ("Deprecated. Use resolve_issue.", ["resolve_issue"]),
        ("Deprecated: do not use delete_issue instead.", []),
        ("Deprecated: use search filters instead.", []),
        ("This tool is deprecated", []),
        ("Close an issue (deprecated)", []),
        ("Close an issue (deprecated, use issues.resolve).", ["issues.resolve"]),
        ("Close an issue. It is deprecated in favour of resolve_issue.", ["resolve_issue"]),
        ("close_issue is deprecated and was replaced by resolve_issue", ["resolve_issue"]),
        ("⚠️ DEPRECATED: Use resolve or shut instead.", ["resolve"]),
        ("Close it.\n\n**Deprecated** - use the resolve tool", ["resolve"]),
        ("Close it.\n\n.. deprecated:: 2.0\n   Use resolve instead.", ["resolve"]),
        ("Close it.\n@deprecated Use resolve", ["resolve"]),
        ("Close it.\n\nArgs:\n    force: Skip checks.\n\nDeprecated: use resolve.", ["resolve"]),
        ("Close it. Note: this endpoint has been deprecated; call resolve.", ["resolve"]),
        ("Deprecated: use resolve.\n\nforce: use delete_issue instead", ["resolve"]),
    ],
)
def test_a_notice_about_the_tool(description, advised):
    assert is_deprecated(close_issue(description))
    assert advised_names(close_issue(description)) == advised


@pytest.mark.parametrize(
    "description",
    [
        "List deprecated packages",
        "List APIs with status ACTIVE or DEPRECATED",
        "Deprecated API finder",
        "Check whether a package is deprecated",
        "Look up a package and tell whether it is deprecated.",
        "Close an issue.\n\nArgs:\n    number: Which.\n    force: (deprecated) ignored.",
        "Close an issue. force: (deprecated) ignored.",
        "Close an issue. Args: force: Ignored. Deprecated: use delete_issue instead.",
        "Close an issue.\n\n    Args:\n        force (bool): Ignored.\n            Deprecated.",
        "Close an issue.\n\nParameters\n----------\nforce : bool\n    Deprecated. Use delete_issue",
        "Close an issue.\n:param force: Deprecated, use delete_issue instead.",
        "Close an issue.\n@param {boolean} force Ignored. DEPRECATED",
        "Close an issue.\n- `force` - ignored. Deprecated.",
        "Close an issue.\n- force (deprecated)",
        "Close an issue.\n- [deprecated] force: ignored",
        "Close an issue.\n| force | ignored. Deprecated. |",
        "Close an issue.\n\n### force\n\nDeprecated. Use delete_issue instead.",
        "Close an issue.\nmethod: 'soft' only. This method is deprecated.",
        "Close an issue. The force flag is ignored. It is deprecated.",
        "Close an issue. Set force to skip checks. Deprecated: use delete_issue instead.",
        "Close an issue. Deprecated: the `hard` parameter; use delete_issue instead.",
        "Close an issue. Deprecated: force is ignored.",
        "Close an issue. DEPRECATED PARAMETERS: force",
        "Close an issue, optionally with force (deprecated).",
        "Close an issue as done, wontfix (deprecated) or duplicate.",
        "Close an issue. This tool is deprecated for pull requests; use delete_issue instead.",
        "Close an issue. Replaces shut_issue, which is deprecated.",
        "Close an issue. The `force` argument of `close_issue` is deprecated; use `delete_issue`.",
        "Close an issue. Passing force to this tool is deprecated; use delete_issue instead.",
        "Close an issue.\n\n.. deprecated:: 2.0\n   The `force` flag. Use delete_issue instead.",
        "Close an issue. Do not use force. It is deprecated. Use delete_issue instead.",
        "Close an issue.\n\n:param force: Whether to force.\nDeprecated: use delete_issue instead.",
        "Close an issue.\n\nDeprecated:\n    force: ignored, use delete_issue instead.",
        "Close an issue\nforce (deprecated, use delete_issue instead)",
        "Close an issue.\n\nReturns:\n    Its state.\n    Deprecated: the old id too.",
    ],
)
def test_what_is_no_notice_about_the_tool_sends_no_request_elsewhere(description):
    assert not is_deprecated(close_issue(description))
    if description.startswith("Close"):
        ranking = Router.from_tools([close_issue(description), DELETE]).rank("close issue 42")
        assert [match.name for match in ranking] == ["close_issue", "delete_issue"]
        assert ranking[1].score < 0.5


@given(st.text(st.sampled_from("a:`-(). \n"), max_size=60))
def test_a_parameters_entry_is_never_a_notice(rest):
    entry = " ".join(f"{rest} Deprecated. Use delete_issue instead.".split())
    assert not is_deprecated(close_issue(f"Close an issue.\n\nArgs:\n    force: {entry}"))


@deprecated("Use notify instead")
def send_text(number: str):
    """Send a text message to a phone."""


@pytest.mark.parametrize(
    "old",
    [
        Tool("send_text", "DEPRECATED: use notify instead. Send a text message to a phone"),
        Tool("send_text", "Send a text message to a phone. This tool is deprecated; use `notify`."),
        Tool("send_text", "Send a text. Use notify instead.", metadata={"deprecated": True}),
        Tool("send_text", "Send an SMS to a phone number", metadata={"deprecated": True}),
        send_text,
    ],
)
def test_deprecated_tool_ranks_below_its_replacement(old):
    router = Router.from_tools([*TOOLS, old, ("notify", "Send an SMS to a phone number")])
    assert router.route("send a text message to my phone", k=2) == ["notify", "send_text"]
    assert router.route("send_text", k=1) == ["send_text"]


@pytest.mark.parametrize(
    "old",
    [
        close_issue("Deprecated. Close an issue."),
        close_issue("Close an issue.", metadata={"deprecated": True}),
        close_issue("Close an issue. Deprecated: use resolve_issue, which is not here, instead."),
    ],
)
def test_a_score_goes_to_no_tool_that_the_notice_does_not_name(old):
    ranking = Router.from_tools([old, DELETE]).rank("close issue 42")
    assert ranking[0].name == "close_issue"
    assert ranking[1].score < 0.5


def test_a_deprecated_tool_does_not_promote_a_word_of_its_description():
    old = ("old_search", "Deprecated. Search the web, sorted by date")
    router = Router.from_tools([old, ("date", "Today's date")])
    assert router.route("search the web for cats", 1) == ["old_search"]


def test_a_bare_name_in_a_notice_means_the_same_server():
    old, new = ("wipe", "Empty the cache. Deprecated: use reset instead."), ("reset", "Start over")
    query = "empty the cache"
    assert Router.from_tools({"staging": [old], "prod": [new]}).route(query, 1) == ["staging__wipe"]
    both = Router.from_tools({"staging": [old, new], "prod": [new]})
    assert both.route(query, 1) == ["staging__reset"]


def test_notices_are_followed_to_a_current_tool_and_not_in_circles():
    first = ("mow_v1", "Mow the lawn. Deprecated: use step_2 instead.")
    onward, back = (("step_2", f"Deprecated: use {name} instead.") for name in ("z_9", "mow_v1"))
    last = ("z_9", "Garden work")
    assert Router.from_tools([first, onward, last]).route("mow the lawn", 1) == ["z_9"]
    assert Router.from_tools([first, back, last]).route("mow the lawn", 1) == ["mow_v1"]
