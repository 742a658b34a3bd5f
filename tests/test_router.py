import asyncio
import copy
import dataclasses
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import InputError, Router, ToolError
from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.encoding.onnx_encoder import OnnxEncoder
from tests.support.core_tools import NAMES, REQUESTS, TOOLS

any_text = st.text(st.characters(), max_size=80)


@pytest.fixture(scope="module")
def router():
    return Router.from_tools(TOOLS)


@pytest.fixture(scope="module")
def bundled():
    return Router.from_pretrained()


@pytest.fixture
def encoded(monkeypatch):
    texts, encode = [], OnnxEncoder._encode
    monkeypatch.setattr(OnnxEncoder, "_encode", lambda e, new: texts.extend(new) or encode(e, new))
    return texts


def test_bundled_model_finds_the_baggage_tool(bundled):
    query = "I want to add a checked bag to my reservation"
    top = bundled.route(query, k=3, history=["update_reservation_flights"])
    assert "update_reservation_baggages" in top
    assert Router.from_pretrained("baseline-v1-desc-hybrid").route(query) == bundled.route(query)


def test_bundled_habits_leave_room_for_a_request_to_call_again(bundled):
    assert "ls" in bundled.route("list the files in this folder again", 3, ["ls"])
    query = "now show me the details of my other order"
    assert bundled.route(query, 1, ["get_order_details"]) == ["get_order_details"]


def test_bundled_model_goes_by_more_than_the_last_call(bundled):
    def chance_of_brake(*history):
        ranking = bundled.rank("Please start the engine", 50, [*history, "lockDoors"])
        return next(match.score for match in ranking if match.name == "pressBrakePedal")

    assert chance_of_brake("fillFuelTank") > 1.5 * chance_of_brake("pressBrakePedal")


@pytest.mark.parametrize("history", [[], ["get_user_details", "git__git_status"]])
def test_bundled_next_tool_model_is_silent_unless_one_of_its_tools_ran_last(bundled, history):
    without = Router(dataclasses.replace(bundled._model, next_tool=None))
    query = "cancel my reservation"
    assert all(map(bundled.find, history))
    assert bundled.rank(query, 10, history) == without.rank(query, 10, history)
    history = [*history, "get_reservation_details"]
    assert bundled.rank(query, 10, history) != without.rank(query, 10, history)


def test_bundled_catalog_is_large_and_holds_names_only(bundled):
    assert len(bundled.tools) >= 18_671
    assert not any(tool.description or tool.parameters for tool in bundled.tools)
    notices = [tool.metadata["deprecated"] for tool in bundled.tools if tool.metadata]
    assert all(bundled.find(notice.removeprefix("Use ")) for notice in notices)
    assert "Use filesystem__read_text_file" in notices
    assert {source["part"] for source in bundled.sources} == {"encoder", "ranker", "usage"}


def test_routing_imports_no_heavy_library():
    program = (
        "import sys; from agent_tool_router import Router;"
        "Router.from_tools([('a', 'b')]).route('c');"
        "print({'torch', 'sklearn', 'scipy', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.parametrize(("query", "expected"), REQUESTS.items())
def test_plain_requests(router, query, expected):
    assert router.route(query, k=1) == [expected]


def test_follow_up_uses_the_context_and_a_new_topic_drops_it(router):
    context = ["book a table at Luca's tonight"]
    assert router.route("four of us", k=1, context=context) == ["book_table"]
    top = router.route("will it rain in Oslo?", 1, ["book_table"], context=context * 5)
    assert top == ["get_weather"]


def test_each_need_gets_a_tool_before_any_gets_two():
    twins = [(f"screenshot_{n}", "Take a screenshot of the page") for n in ("tab", "page", "view")]
    top = Router.from_tools(TOOLS + twins).route("take a screenshot and commit the changes", k=2)
    assert sum("screenshot" in name for name in top) == 1
    assert "git_commit" in top


def test_history_points_to_the_agents_own_functions_among_those_of_servers():
    own = [(name, "") for name in ("find_member", "list_bookings", "refund_booking")]
    served = [(f"office__{name}", description) for name, description in TOOLS]
    router = Router.from_tools([*served, *own])
    top = router.route("yes, that one", 3, ["find_member"])
    assert {"list_bookings", "refund_booking"} <= set(top)


def test_no_tool_fits(router):
    assert router.rank("thanks, that's all for today!").no_tool_fits
    assert router.rank("scale the kubernetes deployment to five replicas").no_tool_fits
    assert not router.rank("will it rain in Oslo tomorrow?").no_tool_fits


@pytest.mark.parametrize(
    "query", ["b__getItem2", "`b__getItem2`", " B__GETITEM2 ", "run b__getItem2"]
)
def test_exact_name_comes_first(query):
    twins = [("getItem2", "Get an item"), ("getItem", "Get item 2 from b")]
    assert Router.from_tools({"a": twins, "b": twins}).route(query, k=1) == ["b__getItem2"]


def test_a_name_that_is_a_word_or_is_pasted_does_not_take_first_place():
    router = Router.from_tools({"web": [*TOOLS, ("youtube", "Find a video")]})
    assert router.route("email Dana that the YouTube budget is approved", 1) == ["web__send_email"]
    top = router.route('send Dana an email with this: File "app.py", line 3, in play_song', 2)
    assert top == ["web__send_email", "web__play_song"]


def test_a_router_can_be_pickled_and_copied(router):
    assert pickle.loads(pickle.dumps(router)).rank("rain") == router.rank("rain")
    assert copy.deepcopy(router) is router


def test_every_bare_name_comes_first():
    router = Router.from_tools({"home": TOOLS})
    assert [router.route(name, k=1)[0] for name in NAMES] == [f"home__{name}" for name in NAMES]


@pytest.mark.parametrize(
    ("query", "description"),
    [
        ("帮我查一下明天北京的天气", "查询城市天气预报"),
        ("請求書を作成して", "新しい請求書を発行する"),
        ("отправь письмо начальнику", "Отправить письмо по адресу"),
        ("ช่วยจองโรงแรมให้หน่อย", "จองโรงแรม"),
        ("मुझे मौसम बताओ", "शहर का मौसम"),
    ],
)
def test_any_script_is_matched(query, description):
    others = ["发送电子邮件", "音楽を再生する", "Удалить файл", "แปลภาษา", "गाना बजाएं"]
    tools = [(f"tool_{n}", text) for n, text in enumerate([*others, description])]
    assert Router.from_tools(tools).route(query, k=1) == ["tool_5"]


def test_words_at_the_end_of_long_texts_count(router):
    filler = "This part is boilerplate about the service and its terms. " * 300
    tools = [
        (f"tool_{n}", filler + end) for n, end in enumerate(["Mows lawns.", "Tunes a harpsichord."])
    ]
    assert Router.from_tools(tools).route("my harpsichord is off", k=1) == ["tool_1"]
    assert "translate_text" in router.route(filler + "Translate all that into Czech.", k=2)


def test_one_tool_and_no_tools():
    assert Router.from_tools(TOOLS[:1]).route("anything", k=5) == ["get_weather"]
    assert Router.from_tools([]).route("anything") == []


def test_ties_go_by_name_whatever_the_order_of_the_catalog():
    names = ["a" + "-" * n + "b" for n in range(1, 90)]
    for seed in range(3):
        tools = [(name, "The same") for name in random.Random(seed).sample(names, len(names))]
        assert Router.from_tools(tools).route("the same", k=89) == sorted(names)


@given(
    any_text,
    st.lists(st.sampled_from(NAMES) | any_text, max_size=3),
    st.lists(any_text, max_size=2),
)
def test_rankings_are_well_formed(router, query, history, context):
    ranking = router.rank(query, 30, history, context=context)
    names, scores = [m.name for m in ranking], [m.score for m in ranking]
    assert sorted(names) == (sorted(NAMES) if query.strip() else [])
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= value <= 1 for value in (*scores, ranking.confidence))
    assert all(sum(m.signals.values()) == pytest.approx(1) for m in ranking)
    assert router.route(query, 3, history, context=context) == names[:3]


def test_a_large_k_extends_a_small_one(bundled):
    ranking = bundled.rank("open a pull request", k=500)
    assert len({m.name for m in ranking}) == 500
    assert [m.score for m in ranking] == sorted((m.score for m in ranking), reverse=True)
    assert bundled.route("open a pull request", k=120) == [m.name for m in ranking[:120]]


def test_empty_or_unknown_history_changes_nothing(router):
    plain = router.rank("where is my package?")
    for history in ([], ["no_such_tool"]):
        assert router.rank("where is my package?", history=history) == plain
        assert router.rank("where is my package?", history=history, markov_alpha=0.1) == plain


def test_bare_names_work_in_history_unless_ambiguous():
    router = Router.from_tools({"a": TOOLS[:3], "b": TOOLS[2:5]})
    assert router.rank("next", 6, ["send_email"]) == router.rank("next", 6, ["a__send_email"])
    assert router.rank("next", 6, ["send_email"]) != router.rank("next", 6)
    assert router.rank("next", 6, ["search_inbox"]) == router.rank("next", 6)


def test_batch_async_and_threads_agree(router):
    queries = list(REQUESTS)
    expected = [router.route(query) for query in queries]
    assert router.route_batch(iter(queries)) == expected
    assert asyncio.run(router.aroute_batch(queries)) == expected
    assert asyncio.run(router.aroute(queries[0])) == expected[0]
    assert asyncio.run(router.arank(queries[0], context=["hi"])) == router.rank(
        queries[0], context=["hi"]
    )
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(router.route, queries * 5)) == expected * 5
    assert router.route_batch(["four"], 1, [None], contexts=[["book a table"]]) == [["book_table"]]


def test_with_tools_equals_a_fresh_router_and_encodes_only_what_changed(router, encoded):
    changed = [("play_song", "Stream an album, quite unlike before"), ("mow", "Mow a wide lawn")]
    edited = router.with_tools(add=[*changed, TOOLS[0]], remove=["run_sql"])
    assert len(encoded) == 2
    kept = [tool for tool in TOOLS if tool[0] not in ("run_sql", "play_song")]
    fresh = Router.from_tools(kept + changed)
    assert len(encoded) == 2
    ours, theirs = edited.rank("mow the lawn", 20), fresh.rank("mow the lawn", 20)
    assert [m.tool for m in ours] == [m.tool for m in theirs]
    assert [m.score for m in ours] == pytest.approx([m.score for m in theirs], rel=1e-3)
    assert [tool.name for tool in router.tools] == NAMES


def test_for_tools_encodes_only_what_is_new(router, encoded):
    made = router.for_tools({"garden": [("rake", "Rake up the fallen leaves")]})
    made = made.for_tools([*made.tools, ("prune", "Prune an overgrown hedge")])
    assert [tool.name for tool in made.tools] == ["garden__rake", "prune"]
    assert len(encoded) == 2


@given(st.lists(st.sampled_from([*TOOLS, ("run_sql", "Jog"), ("mow", "Mow")])))
def test_for_tools_equals_a_fresh_router_of_those_tools(router, tools):
    tools = list(dict(tools).items())
    made, fresh = router.for_tools(tools), Router.from_tools(tools)
    assert made.tools == fresh.tools
    assert made.rank("mow the lawn and send an email") == fresh.rank(
        "mow the lawn and send an email"
    )


def test_only_the_same_model_can_stand_in_for_the_encoder(router):
    assert router.with_encoder(router.encoder).route("play some jazz", k=1) == ["play_song"]
    with pytest.raises(InputError, match="must be the model"):
        router.with_encoder(OnnxEncoder({}, "another"))


def test_a_restart_with_the_same_tools_encodes_nothing(router):
    program = (
        "import sys; from agent_tool_router import Router;"
        f"Router.from_tools({TOOLS!r}); print('onnxruntime' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": None}, "query must be text, got NoneType"),
        ({"query": b"x"}, "query must be text, got bytes"),
        ({"query": "x" * (MAX_TEXT_CHARS + 1)}, "query has 100,001 characters"),
        ({"k": -1}, "k must be a whole number of 0 or more"),
        ({"k": 2.5}, "k must be"),
        ({"k": True}, "k must be"),
        ({"history": "read_file"}, "history must be a list, not one string"),
        ({"history": {"read_file"}}, "a set has no order"),
        ({"history": [1]}, r"history\[0\] must be text"),
        ({"history": iter(lambda: "x", None)}, "history has more than"),
        ({"context": "hello"}, "context must be a list"),
        ({"markov_alpha": float("nan")}, "markov_alpha must be a number from 0 to 1"),
        ({"markov_alpha": 10**400}, "markov_alpha must be"),
        ({"markov_rerank_n": 0}, "markov_rerank_n must be"),
    ],
)
def test_bad_arguments(router, arguments, message):
    with pytest.raises(InputError, match=message):
        router.route(**{"query": "x", **arguments})


def test_bad_batches_and_edits(router):
    with pytest.raises(InputError, match="queries must be a list"):
        router.route_batch("one query")
    with pytest.raises(InputError, match="histories has 1 entries for 2 queries"):
        router.route_batch(["a", "b"], histories=[[]])
    with pytest.raises(ToolError, match="no single tool named 'nope'"):
        router.with_tools(remove=["nope"])
    with pytest.raises(InputError, match="remove must be a list"):
        router.with_tools(remove="run_sql")


def test_routing_leaves_nothing_in_the_home_folder(tmp_path):
    program = "from agent_tool_router import Router; Router.from_tools([('a', 'b')]).route('c')"
    cache = os.environ["AGENT_TOOL_ROUTER_CACHE"]
    environment = {"HOME": str(tmp_path), "AGENT_TOOL_ROUTER_CACHE": cache}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert not list(tmp_path.iterdir())
