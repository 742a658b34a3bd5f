"""The hints that a report offers, for a router that misses everything."""

from collections import Counter

import pytest

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.folds import make_folds
from agent_tool_router.evaluation.results import ROUTER, Evaluation, MethodResult
from agent_tool_router.evaluation.suggestions import suggested_hints
from agent_tool_router.hints import read_hints
from agent_tool_router.tools import Tool

NAMES = ["get_order", "get_weather", "refund", "cancel", "email", "wrong"]
NOTHING = {"tools": {}, "tasks": []}


def suggested(*requests, hints=NOTHING, first=()):
    cases = list(requests)
    if isinstance(requests[0], Trace):
        cases = [case for fold in make_folds(requests, 1000) for case in fold.cases]
    results = {ROUTER: MethodResult([[*first, "wrong"]] * len(cases), {}, [], [])}
    tools = {name: Tool(name) for name in NAMES}
    evaluation = Evaluation(
        tools, {}, cases, 0, 0, 0, 0, results, Counter(), [], hints=read_hints(hints)
    )
    return suggested_hints(evaluation).to_dict()


def test_the_tool_that_was_asked_for_gets_the_example_and_needs_its_look_up():
    request = Trace("money back for 12", ["get_order", "refund"])
    refund = {"examples": [request.query], "needs": ["get_order"]}
    assert suggested(request) == {"tools": {"refund": refund}, "tasks": []}
    assert suggested(request, first=["get_order"])["tools"] == {"refund": refund}


def test_a_missed_look_up_is_only_a_need():
    request = Trace("money back for 12", ["get_order", "refund"])
    tools = {"refund": {"needs": ["get_order"]}}
    assert suggested(request, first=["refund"]) == {"tools": tools, "tasks": []}


def test_a_request_of_several_steps_is_one_task():
    request = Trace("call off 12", ["get_order", "cancel", ["refund", "email"]])
    tools = {"cancel": {"needs": ["get_order"]}}
    assert suggested(request) == {"tools": tools, "tasks": [request.to_dict()]}


def test_two_things_that_were_asked_for_do_not_need_each_other():
    request = Trace("forecast for Oslo and money back for 12", ["get_weather", "refund"])
    assert suggested(request) == {"tools": {}, "tasks": [request.to_dict()]}


def test_a_look_up_that_seldom_comes_first_is_not_a_need():
    alone = [Trace(f"money back for the {item}", ["refund"]) for item in ("lamp", "mug")]
    hints = suggested(*alone, Trace("money back if it rains", ["get_weather", "refund"]))
    assert "needs" not in hints["tools"]["refund"]


def test_a_look_up_that_opens_a_conversation_is_no_example():
    opening = Trace("the lamp of order 12 is bent", ["get_order"])
    assert suggested(opening)["tools"] == {"get_order": {"examples": [opening.query]}}
    answer = Trace("pay me back", ["refund"], [opening.query], ["get_order"])
    assert suggested(opening, answer) == {"tools": {}, "tasks": [opening.to_dict()]}


@pytest.mark.parametrize(
    "request_",
    [
        Trace("the blue lamp", ["refund"], context=["I want money back"]),
        Trace("Yes please!", ["refund"]),
        Trace("52301", ["refund"]),
        Trace("refund it", ["refund"]),
        Trace("now pay that back to my card", ["refund"], history=["get_order"]),
        Trace("ok, go ahead", ["cancel", "refund"]),
    ],
)
def test_a_request_that_leans_on_its_conversation_is_not_quoted(request_):
    assert suggested(request_) == NOTHING


def test_words_that_led_to_different_tools_are_no_example():
    hints = suggested(Trace("Undo order 12", ["refund"]), Trace("undo order 12.", ["cancel"]))
    assert (hints["tools"], len(hints["tasks"])) == ({}, 1)


def test_what_the_hints_have_is_not_offered_again_even_for_another_tool():
    given = {"cancel": {"examples": ["Money back for 12!"]}, "refund": {"needs": ["get_order"]}}
    request = Trace("money back for 12", ["get_order", "refund"])
    assert suggested(request, hints={"tools": given}) == NOTHING


def test_a_tool_outside_the_catalog_is_never_named():
    hints = suggested(Trace("money back for 12", ["get_order", "retired"]))
    assert hints == {"tools": {}, "tasks": [{"query": "money back for 12", "calls": ["get_order"]}]}


def test_labelled_rows():
    either = Case("undo order 12", (("retired", "refund", "cancel"),))
    both = Case("call off 12, tell Ann", (("cancel",), ("email",)))
    assert suggested(either, both) == {
        "tools": {"refund": {"examples": [either.query]}},
        "tasks": [{"query": both.query, "calls": [["cancel", "email"]]}],
    }


def test_a_tool_gets_a_few_examples():
    hints = suggested(*(Trace(f"money back for {number}", ["refund"]) for number in range(9)))
    assert len(hints["tools"]["refund"]["examples"]) == 5


@pytest.mark.parametrize(
    "query", ["好的,就这样", "да, давай", "はい、それでお願いします", "ja, bitte mach das"]
)
def test_a_yes_in_another_language_is_not_quoted(query):
    assert suggested(Trace(query, ["refund"])) == NOTHING
    asked = "请把昨天那笔订单的钱退给客户"
    assert suggested(Trace(asked, ["refund"]))["tools"] == {"refund": {"examples": [asked]}}
