import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router import Router
from agent_tool_router.evaluation.baselines import baselines, bm25, encoder_alone, tfidf_alone
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.ranking.first_stage import FirstStage
from agent_tool_router.ranking.request import Request

TOOLS = [
    ("sendEmail", "Write to a person's mailbox."),
    ("get_weather", "The forecast for a city."),
    ("book_table", "Reserve seats at a restaurant."),
    ("add_numbers", ""),
]
NAMES = sorted(name for name, _ in TOOLS)


@pytest.fixture(scope="module")
def router():
    return Router.from_tools(TOOLS)


@pytest.fixture(scope="module")
def methods(router):
    return baselines(router)


@pytest.mark.parametrize(
    ("query", "tool"), [("send an email", "sendEmail"), ("forecast for Oslo", "get_weather")]
)
def test_each_reads_names_and_descriptions_but_not_the_context(methods, query, tool):
    case = Case(query, (), ("book a table at a restaurant",), ("book_table",))
    assert [method(case, 1) for method in methods.values()] == [[tool]] * 3


def test_bm25_drops_stop_words_and_breaks_ties_by_name(router):
    assert bm25(router)(Case("to the", ()), 4) == NAMES


def test_the_halves_rank_as_in_the_router(router):
    query = "is it going to rain at the restaurnt, or shall I send emails?"
    found = FirstStage(router._model, Request(query, (), ()))
    for half, scores in [
        (encoder_alone, found.query.dense),
        (tfidf_alone, found.query.lexical + 0.4 * found.spelling),
    ]:
        expected = sorted(zip(-scores, (tool.name for tool in router.tools), strict=True))
        assert half(router)(Case(query, ()), 4) == [name for _, name in expected]


@given(query=st.text(max_size=20), k=st.integers(0, 9))
def test_any_query_and_k_give_distinct_names(methods, query, k):
    for method in methods.values():
        names = method(Case(query, ()), k)
        assert len(set(names)) == len(names) == (min(k, len(TOOLS)) if query.strip() else 0)


@pytest.mark.parametrize("names", [[], ["a"], ["?", "the"], ["?", "ping"]])
def test_a_catalog_with_few_words_or_none(names):
    for method in baselines(Router.from_tools([(name, "") for name in names])).values():
        assert sorted(method(Case("hello", ()), 5)) == names
