from collections import Counter
from itertools import combinations

import pytest

from benchmarks.suites import mcp_test, wording
from training.corpora.apis import apis
from training.corpora.requests import PARTS, batch_of, mcp_tools, requests
from training.corpora.sources import is_present
from training.renaming import as_functions

ALL = [case for part in PARTS for case in requests(part)]
ONE_TOOL = {"goal", "direct", "plain", "keyword"}
LATER = {"followup", "switch"}
KINDS = {*ONE_TOOL, *LATER, "value", "multi", "foreign", "opening", "none"}


def test_every_row_has_the_fields_of_its_kind():
    for case in (*ALL, *(case for part in ("train", "ranker", "dev") for case in apis(part)[1])):
        assert case.kind in KINDS and case.query.strip(), case
        assert bool(case.context) == (case.kind in LATER), case
        assert case.context or not case.history, case
        if case.kind not in {*LATER, "opening"}:
            assert bool(case.gold) == (case.kind != "none"), case
        assert case.kind not in ONE_TOOL or len(case.gold) == 1, case
        assert case.kind != "multi" or len(case.gold) > 1, case


@pytest.mark.parametrize("part", PARTS)
def test_a_batch_is_in_a_split_that_may_hold_it(part):
    allowed = {part, "no"} if part == "test" else {part, "no", "mcp"}
    assert {batch_of(case).partition("-")[0] for case in requests(part)} <= allowed


def test_no_conversation_is_in_two_splits():
    for first, second in combinations(PARTS, 2):
        assert not {c.task for c in requests(first)} & {c.task for c in requests(second)}


@pytest.mark.skipif(not is_present("toucan", "mcp-servers"), reason="needs the servers' corpora")
def test_every_label_of_the_requests_is_a_tool():
    labels = {name for case in ALL for names in (*case.gold, case.history) for name in names}
    assert not labels - mcp_tools().keys()


def test_the_corpus_has_every_kind_in_quantity():
    kinds = Counter(case.kind for case in ALL if case.gold or case.kind == "none")
    steps = kinds["followup"] + kinds["switch"]
    assert kinds.total() >= 30_000
    assert min(kinds["multi"], steps) >= 4000
    assert kinds["switch"] >= 4000 / 3
    assert kinds["none"] >= 1500
    assert kinds["foreign"] >= 2000


def test_parts_share_no_toucan_server():
    def servers(part):
        cases = (case for case in requests(part) if not batch_of(case).startswith("mcp"))
        return {name.partition("__")[0] for case in cases for need in case.gold for name in need}

    for first, second in combinations(PARTS, 2):
        assert not servers(first) & servers(second), (first, second)


def test_no_test_request_that_is_scored_was_trained_on():
    trained = {wording(case) for case in requests("train") + requests("ranker")}
    assert len(mcp_test()) > 230
    assert not trained & set(map(wording, mcp_test()))


@pytest.mark.parametrize("part", ["train", "ranker", "dev"])
def test_every_label_of_the_made_up_apis_is_a_tool_with_or_without_its_server(part):
    functions, renamed = as_functions(*apis(part))
    assert len(functions) == len(apis(part)[0]) > 500
    assert not any(tool.server for tool in functions)
    for tools, cases in (apis(part), (functions, renamed)):
        labels = {name for case in cases for names in (*case.gold, case.history) for name in names}
        assert labels <= {tool.name for tool in tools}
