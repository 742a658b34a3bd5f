"""Features of how each candidate matches the user's latest message."""

import math
import re

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, softmax, unit
from agent_tool_router.index.signatures import VERB, verb_kind
from agent_tool_router.model.priors import QUERY_PRIORS
from agent_tool_router.ranking.features.table import SOFTMAX_SCALE, Features
from agent_tool_router.ranking.first_stage import SPELLING_WEIGHT
from agent_tool_router.text.terms import TermVector, pair_terms

_LOOKS_LIKE_ID = re.compile(r"\d{4}|[A-Za-z][-_#]?\d|#\d")
_VERB_WITHIN_WORDS = 4
_PRIOR_NAMES = [f"request.{prior}" for prior in QUERY_PRIORS]


def add_query(features: Features, name_similarity: Vectors | None) -> None:
    _add_kind_of_query(features)
    _add_lexical(features)
    _add_dense(features)
    if name_similarity is not None:
        features.add_with_gap("lexical.related_names", name_similarity[features.numbers])
        _add_clauses(features)


def _add_kind_of_query(features: Features) -> None:
    stage, values = features.first_stage, features.values
    query, vector = stage.request.query, stage.query.vectors[0]
    values["request.words"] = math.log(min(len(stage.query.words), 400) + 1)
    values["request.has_id"] = bool(_LOOKS_LIKE_ID.search(query))
    values["request.non_english"] = not stage.in_english
    values["request.no_tool"] = features.like_no_tool(vector)
    if priors := features.model.priors:
        values |= zip(_PRIOR_NAMES, priors.of_query(vector), strict=True)


def _add_lexical(features: Features) -> None:
    stage, values, at = features.first_stage, features.values, features.numbers
    query, index = stage.query, features.model.tool_index.text
    text, spelling = query.lexical[at], stage.spelling[at]
    features.add_with_gap("lexical.spelling", spelling)
    features.add_with_gap("lexical.text", text)
    values["lexical.chance"] = softmax((text + SPELLING_WEIGHT * spelling) * 25)
    # Cosines favour short descriptions, so `matched` is not normalised by length. Very long texts
    # are still discounted, since they match some query words by chance.
    matched = np.minimum(text * index.to_matched[at] / index.excess[at] ** 0.5, 3)
    values["lexical.matched"], values["lexical.overlap"] = matched, matched / (matched.max() + 0.1)
    # A lead shows a phrase that only one tool has, which is good evidence even in a long text.
    for name, terms in (
        ("covered", query.terms),
        ("phrases", TermVector.of(pair_terms(query.words))),
    ):
        shares = values[f"lexical.{name}"] = index.coverage(terms)[at]
        second, best = (0, *np.sort(shares)[-2:])[-2:]
        values[f"lexical.{name}_lead"] = shares - np.where(shares == best, second, best)
    hits = values["lexical.name_hits"] = features.name_words_in(query.words)
    values["lexical.name_share"] = hits / features.name_lengths
    if asked := verb_kind(query.words[:_VERB_WITHIN_WORDS]):
        kinds = features.signatures[:, VERB]
        values["lexical.same_verb"] = np.where(kinds == asked, 1, -1) * (kinds > 0)
    if named := stage.named_servers:
        shares = np.array([named.get(server, 0) for server in features.servers.tolist()])
        values["lexical.server_named"], values["request.names_server"] = shares, shares.max()


def _add_dense(features: Features) -> None:
    stage, values, vectors = features.first_stage, features.values, features.vectors
    cosines = vectors @ stage.query.vectors[0]
    dense = features.scale(cosines)
    features.add_score("encoder.query", dense)
    values["request.floor"] = dense.min()
    values["request.agreement"] = values["lexical.chance"] @ values["encoder.query_gap"]
    chances = softmax((dense + values["lexical.text"]) * SOFTMAX_SCALE)
    leader = chances.argmax()
    values["request.sureness"] = chances[leader]
    values["encoder.near_likely"] = features.like(chances @ vectors)
    # Whether the query differs from the other likely tools in the way that this tool does.
    others = softmax((dense + values["lexical.text"]) * SOFTMAX_SCALE / 3) @ vectors
    values["encoder.distinct"] = unit(vectors - others) @ unit(stage.query.vectors[0] - others)
    # Similarity to the part of the query that the top candidate does not explain.
    rest = cosines - vectors @ vectors[leader] * cosines[leader]
    features.add_with_gap("encoder.rest", rest / stage.span)


def _add_clauses(features: Features) -> None:
    query, values, at = features.first_stage.query, features.values, features.numbers
    dense, text = features.like(query.vectors[1:]), query.clause_lexical[:, at]
    both = dense + text
    peaks = both.max(axis=1, keepdims=True)
    chances = softmax(both * SOFTMAX_SCALE)
    # How far a clause is from small talk or pasted text.
    asks = np.maximum(peaks[:, 0] - features.like_no_tool(query.vectors[1:]), 0)
    features.add_with_gap("encoder.clause", dense.max(axis=0))
    values["encoder.clause_lead"] = (both - peaks).max(axis=0)
    values["encoder.clause_chance"] = chances.max(axis=0)
    values["encoder.clause_votes"] = (chances * peaks).sum(axis=0)
    values["encoder.clause_asks"] = (chances * asks[:, None]).max(axis=0)
    values["encoder.first_clause"], values["encoder.last_clause"] = chances[0], chances[-1]
    values["encoder.clause_place"] = both.argmax(axis=0) / (len(both) - 1)
    values["lexical.clause"] = text.max(axis=0)
    values["lexical.clause_lead"] = (text / (text.max(axis=1, keepdims=True) + 0.05)).max(axis=0)
    hits = np.max([features.name_words_in(said) for said in query.clause_words], axis=0)
    values["lexical.clause_name_hits"] = hits
    values["lexical.clause_name_share"] = hits / features.name_lengths
    # Repeat each clause's softmax, now favouring tools that also match the whole query.
    whole = values["encoder.query"] + values["lexical.text"] + values["lexical.related_names"]
    informed = features.clause_chances = softmax((both + 0.6 * whole) * (SOFTMAX_SCALE / 1.3))
    values["encoder.informed_chance"] = informed.max(axis=0)
    values["encoder.informed_votes"] = asks @ informed
    values["encoder.informed_server"] = features.same_server @ informed.mean(axis=0)
    values["request.clauses"] = math.log(len(both))
    values["request.asks"] = asks.max()
