"""A model saved in any format opens whole, and is no less accurate than it was.

Each `format-N` folder is frozen. It holds a model with a tiny random encoder, fitted on four traces
in which something "arrived broken" and `find_order` was followed by `refund_order`. From format
4 on it also has hints, and from format 5 on a random multilingual encoder with a real detector.
"""

import dataclasses
from operator import attrgetter
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
import safetensors.numpy

from agent_tool_router import Router
from agent_tool_router.evaluation.cases import read_case
from agent_tool_router.evaluation.metrics import METRICS, recall
from agent_tool_router.model.transitions import Transitions
from agent_tool_router.model.usage import UsageCentroids
from agent_tool_router.storage.folder import FORMAT_VERSION, MANIFEST
from benchmarks.systems import routed
from training.corpora.sources import read_json, read_lines

HERE = Path(__file__).parent
# Model-written and model-labelled. Changing them makes the figures below meaningless.
CASES = [read_case(row) for row in read_lines(HERE / "requests.jsonl")]
# What each format's model got on them: 1 and 2 in release 0.2.0, the rest when frozen.
# Never lower these.
RELEASED = {
    1: {"top-1": 0.5455, "recall@5": 0.9351, "ndcg@10": 0.7733},
    2: {"top-1": 0.5584, "recall@5": 0.9221, "ndcg@10": 0.7802},
    3: {"top-1": 0.8312, "recall@5": 0.961, "ndcg@10": 0.917},
    4: {"top-1": 0.8052, "recall@5": 0.961, "ndcg@10": 0.8986},
    5: {"top-1": 0.8052, "recall@5": 0.961, "ndcg@10": 0.8986},
}
# One request, since another CPU may break a near tie the other way.
TOLERANCE = 1.01 / len(CASES)
LIKE_THE_LOGS = "my vase arrived broken"


@pytest.fixture(scope="module", params=range(1, FORMAT_VERSION + 1), ids="format-{}".format)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def folder(version):
    path = HERE / f"format-{version}" / "model"
    assert read_json(path / MANIFEST)["version"] == version
    return path


@pytest.fixture(scope="module", params=["as released", "saved again"])
def router(request, folder, tmp_path_factory):
    if request.param == "saved again":
        copy = tmp_path_factory.mktemp("model")
        Router.from_pretrained(folder).save(copy)
        return Router.from_pretrained(copy)
    return Router.from_pretrained(folder)


def saved(folder, part):
    """A part's JSON as it is on disk, not as the loader reads it."""
    (path,) = folder.glob(f"{part}-*.json")
    return read_json(path)


def without(router, part):
    empty = {
        "usage": UsageCentroids.empty(len(router._model.calibration.no_tool)),
        "transitions": Transitions(),
        "next_tool": None,
    }
    return Router(dataclasses.replace(router._model, **{part: empty[part]}))


def scores(router, query, history=()):
    return {match.name: match.score for match in router.rank(query, len(router.tools), history)}


def test_every_tool_is_there_and_can_be_found(router, folder):
    tools = [(tool["name"], tool["description"]) for tool in saved(folder, "catalog")["tools"]]
    assert [(tool.name, tool.description) for tool in router.tools] == tools
    for name, description in tools:
        assert name in router.route(description, 2)


def test_the_encoder_and_every_learned_part_are_there(router, folder):
    model, learned = router._model, saved(folder, "learned")
    assert router.encoder.identity == saved(folder, "ranker")["encoder"]["identity"]
    assert router.sources[-1:] == learned["sources"]
    assert list(model.usage.names) == learned["usage"]["names"]
    assert model.transitions.counts == learned["transitions"]["counts"]
    assert list(model.next_tool.names) == learned["next_tool"]["names"]
    assert model.next_tool.steps == learned["next_tool"]["steps"]
    assert model.next_tool.continues_only == learned["next_tool"].get("continues_only", False)
    (arrays,) = folder.glob("learned-*.safetensors")
    for path, array in safetensors.numpy.load_file(arrays).items():
        assert np.array_equal(attrgetter(path.replace("/", "."))(model), array), path


def test_the_ranker_and_priors_are_the_saved_ones_or_else_the_bundled_ranker(
    router, folder, version
):
    model = router._model
    if version < 3:
        bundled = Router.from_tools([])._model.ranker
        assert (model.ranker.features, model.priors) == (bundled.features, None)
        return
    (path,) = folder.glob("ranker-*.safetensors")
    arrays = safetensors.numpy.load_file(path)
    assert np.array_equal(model.priors.later, arrays["priors/later"])
    assert np.array_equal(model.ranker.typical, arrays["ranker/typical"])


def test_the_centroids_raise_a_tool_for_a_request_like_its_logged_ones(router):
    whole, ablated = (scores(r, LIKE_THE_LOGS) for r in (router, without(router, "usage")))
    assert whole["find_order"] > 2 * ablated["find_order"]


@pytest.mark.parametrize("part", ["transitions", "next_tool"])
def test_the_order_of_calls_favours_the_tool_that_came_next(router, part):
    def lead(router):
        after = scores(router, "go on", ["find_order"])
        return after["refund_order"] / after["find_order"]

    assert lead(router) > 1.05 * lead(without(router, part))


def test_a_later_fit_builds_on_the_logs_of_the_saved_model(router, folder):
    later = router.fit([{"query": "will it rain", "calls": ["get_weather"]}] * 3)
    next_tool = later._model.next_tool
    assert set(next_tool.names) == {"find_order", "refund_order", "get_weather"}
    assert next_tool.steps == saved(folder, "learned")["next_tool"]["steps"] + 3
    assert set(later.route(LIKE_THE_LOGS, 2)) == {"find_order", "refund_order"}


def test_saved_hints_are_there_and_an_older_model_can_be_given_them(router, folder, version):
    hints = saved(HERE / "format-4" / "model", "hints")["hints"]
    if version < 4:
        router = router.with_hints(hints)
    else:
        (path,) = folder.glob("ranker-*.safetensors")
        weights = safetensors.numpy.load_file(path)["hint_ranker/layers/input.weight"]
        assert np.array_equal(router._model.hint_ranker.layers["input.weight"], weights)
    assert router.hints == hints
    assert router.route("do a blue sheet for Henley", 2) == ["git_commit", "write_file"]
    for query, name in (("Henley's blue sheet", "git_commit"), ("close out my day", "run_sql")):
        assert scores(router, query)[name] > 2 * scores(router.with_hints({}), query)[name]


def test_other_languages_go_to_the_saved_multilingual_parts_if_there_are_any(router, version):
    texts = ["where is my order?", "wo bleibt meine Bestellung?", "我的订单在哪里"]
    read = list(map(router.encoder.reads_as_english, texts))
    assert read == [True, version < 5, version < 5]
    without_ranker = Router(dataclasses.replace(router._model, multilingual_ranker=None))
    assert [scores(router, text) == scores(without_ranker, text) for text in texts] == read
    if version >= 5:
        assert np.array_equal(
            router.encoder.encode(texts[1:]), router.encoder.other.encode(texts[1:])
        )


def test_tools_can_be_added(router):
    edited = router.with_tools(add=[("mow_lawn", "Mow the lawn")])
    assert edited.route("please mow the lawn", 1) == ["mow_lawn"]


def test_accuracy_is_no_worse_than_the_release_got(router, version):
    pairs = list(zip(routed(router, CASES), CASES, strict=True))
    for metric, released in RELEASED[version].items():
        now = mean(METRICS[metric](ranking, case.gold) for ranking, case in pairs)
        assert now >= released - TOLERANCE, metric


def test_the_rankings_kept_with_the_model_are_not_better_than_todays(router, folder):
    labels = {case.query: case.gold for case in CASES}
    then = now = 0.0
    for call in read_json(folder.with_name("results.json")):
        arguments = call["arguments"]
        gold, k = labels[arguments["query"]], arguments["k"]
        then += recall(call["names"], gold, k)
        now += recall(router.route(**arguments), gold, k)
    # One of these shares no word with its tool, so the random encoder finds that only by luck.
    assert now >= then - 0.5
