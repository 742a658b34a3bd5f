import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.encoding.vectors import product, unit
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.index.lexical import LexicalIndex, entries_of
from agent_tool_router.index.top_k import best_first
from agent_tool_router.text.clauses import MAX_CLAUSES, clause_spans
from agent_tool_router.text.terms import TermVector, word_terms
from agent_tool_router.text.words import plain_words, words

documents = st.lists(st.dictionaries(st.integers(0, 9), st.integers(1, 5), min_size=1), min_size=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("getUserByID", "get user by id"),
        ("HTTPServer_v2", "http server v 2"),
        ("listURLs", "list urls"),
        ("s3.put-object", "s 3 put object"),
        ("создатьЗаказ", "создать заказ"),
        ("查询weather", "查询 weather"),
        ("ＡＢＣ", "abc"),
    ],
)
def test_words(text, expected):
    assert words(text) == expected.split()


@given(st.text("aABsS1_ -", max_size=12))
def test_ascii_text_has_the_same_words_as_any_other(text):
    assert words(f"{text} é") == [*words(text), "é"]


@given(st.integers(0, 99), st.integers(1, 3000), st.integers(1, 40), st.sampled_from([2, 50, 9999]))
def test_the_best_scores_are_those_of_a_full_sort(seed, size, count, levels):
    random = np.random.default_rng(seed)
    scores, tie_order = random.integers(levels, size=size) / levels, random.permutation(size)
    expected = sorted(range(size), key=lambda at: (-scores[at], tie_order[at]))[:count]
    assert best_first(scores, count, tie_order).tolist() == expected


@given(st.integers(1, 90), st.sampled_from([1, 96, 3000]))
def test_a_product_in_parts_is_the_whole_product(rows, columns):
    random = np.random.default_rng(0)
    left, right = random.random((rows, 192)), random.random((192, columns))
    np.testing.assert_allclose(product(left, right), left @ right)


@pytest.mark.parametrize(
    "forms",
    [
        "create creates created creating creation",
        "query queries queried",
        "commit commits committed",
        "issue issues",
        "update updates updating",
        "address addresses",
        "translate translation translating",
        "café cafe",
    ],
)
def test_forms_of_a_word_are_one_term(forms):
    assert len(word_terms(words(forms), pairs=False)) == 1


def test_values_are_not_plain_words():
    assert plain_words("mail a@b.org re order W123 in /srv/x") == ["mail", "re", "order", "in"]


def clauses(text):
    return [text[start:end] for start, end in clause_spans(text)]


def test_clauses():
    assert clauses("list the files and then commit them") == ["list the files", "commit them"]
    assert clauses("fish and chips") == []


@given(
    st.lists(st.sampled_from(["do this", "x", "and", "then", "stop.", "well,", "\n"]), max_size=90)
)
def test_clauses_are_few_and_lose_no_content(pieces):
    parts = clauses(" ".join(pieces))
    assert len(parts) <= MAX_CLAUSES
    assert not parts or " ".join(parts).count("this") == pieces.count("do this")


@given(documents)
def test_lexical_cosines_match_a_dense_computation(rows):
    counts = np.array([[row.get(term, 0) for term in range(10)] for row in rows])
    weights = unit(np.log1p(counts) * np.log1p((len(rows) + 1) / ((counts > 0).sum(axis=0) + 0.5)))
    cosines = LexicalIndex.of(len(rows), entries_of(rows)).cosines(TermVector.of(rows[0]))
    assert cosines == pytest.approx(weights @ weights[0], abs=1e-4)


@given(documents, documents)
def test_an_edited_index_equals_a_fresh_one(old, added):
    sources = np.random.default_rng(0).permutation([*range(0, len(old), 2), *[-1] * len(added)])
    rest = iter(added)
    rows = [next(rest) if source < 0 else old[source] for source in sources]
    edited = LexicalIndex.of(len(old), entries_of(old)).edited(sources, added)
    fresh = LexicalIndex.of(len(rows), entries_of(rows))
    assert all(map(np.array_equal, edited.entries(), fresh.entries()))


@given(st.integers(1, 70), st.sampled_from([32, 384, 768]))
def test_int8_cosines_are_near_the_true_ones(count, width):
    vectors = unit(np.random.default_rng(count).standard_normal((count, width), np.float32))
    assert DenseIndex.of(vectors).cosines(vectors[0]) == pytest.approx(
        vectors @ vectors[0], abs=0.01
    )
    assert DenseIndex.of(vectors).scan(vectors[:3]) == pytest.approx(
        vectors[:3] @ vectors.T, abs=0.02
    )


@pytest.mark.parametrize("ordered", [True, False])
def test_a_large_index_is_scanned_in_part_only_if_its_dimensions_are_ordered(ordered):
    spreads = np.linspace(1, 0.05, 96) ** 2 if ordered else 1
    vectors = unit(np.random.default_rng(0).standard_normal((5000, 96)) * spreads).astype(
        np.float32
    )
    read = slice(32 if ordered else 96)
    expected = vectors[:, read] @ vectors[0, read]
    assert DenseIndex.of(vectors).scan(vectors[0]) == pytest.approx(expected, abs=0.02)


@given(documents, st.dictionaries(st.integers(0, 12), st.integers(1, 5), min_size=1))
def test_coverage_is_whole_just_for_a_document_that_has_every_term(held, query):
    coverage = LexicalIndex.of(len(held), entries_of(held)).coverage(TermVector.of(query))
    assert (coverage > 0.9999).tolist() == [query.keys() <= terms.keys() for terms in held]
    assert (coverage > 0).tolist() == [not query.keys().isdisjoint(terms) for terms in held]
