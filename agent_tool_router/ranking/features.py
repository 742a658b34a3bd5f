"""The ranker's input features for each candidate.

A saved ranker names its features. Add new ones freely, but never change what a name means.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, product, softmax, unit
from agent_tool_router.index.top_k import Numbers
from agent_tool_router.index.traits import DESCRIBED, FINDS, READS
from agent_tool_router.ranking.first_stage import SPELLING_WEIGHT, FirstStage
from agent_tool_router.text.terms import TermVector, pair_terms

_SOFTMAX_SCALE = 9.0
_RECENT_CALLS = 12


class Features:
    """`values` maps `signal.name` to a scalar or a value per candidate. Absent ones count as 0."""

    def __init__(self, first_stage: FirstStage, candidates: Numbers) -> None:
        self.first_stage, self.candidates = first_stage, candidates
        self.model = first_stage.model
        self.scale = self.model.calibration.scale
        self.vectors = self.model.tool_index.dense.vectors(candidates)
        self.servers = self.model.tool_index.servers[candidates]
        self.traits = self.model.tool_index.traits[candidates]
        self._siblings = self.servers[:, None] == self.servers
        self.values: dict[str, Any] = {}
        self.clause_chances: Vectors | None = None
        """For each clause, each candidate's probability of being the tool that it asks for."""
        self._add_query()
        self._add_coverage()
        if first_stage.clauses:
            self._add_clauses()
        if first_stage.context is not None:
            self._add_context(first_stage.context)
        if first_stage.request.history:
            self._add_history(first_stage.request.history[-_RECENT_CALLS:])
        if len(self.model.usage_rows.numbers):
            self._add_usage()

    def matrix(self, names: Sequence[str]) -> Vectors:
        columns = np.zeros((len(names), len(self.candidates)), np.float32)
        for row, name in enumerate(names):
            if name in self.values:
                columns[row] = self.values[name]
        return columns.T

    def _add_with_gap(self, name: str, scores: Vectors) -> None:
        self.values[name] = scores
        self.values[f"{name}_gap"] = scores - scores.max()

    def _add_score(self, name: str, scores: Vectors) -> Vectors:
        """Add a score, its gap to the best, its softmax, and that softmax summed by server."""
        self._add_with_gap(name, scores)
        chances = self.values[f"{name}_chance"] = softmax(scores * _SOFTMAX_SCALE)
        self.values[f"{name}_server"] = self._siblings @ chances
        return chances

    def _add_query(self) -> None:
        first_stage, at, values, model = self.first_stage, self.candidates, self.values, self.model
        dense, text = self.scale(first_stage.dense[at]), first_stage.text[at]
        self._add_score("encoder.query", dense)
        self._add_with_gap("lexical.spelling", first_stage.spelling[at])
        self._add_with_gap("lexical.text", text)
        # Cosines favour short descriptions, so `matched` is not normalised by length.
        excess = model.tool_index.text.excess[at]
        # Very long texts are still discounted, since they match some query words by chance.
        matched = values["lexical.matched"] = (first_stage.matched[at] / excess**0.5).clip(max=3)
        values["lexical.overlap"] = matched / (matched.max() + 0.1)
        values["lexical.chance"] = softmax(
            (text + SPELLING_WEIGHT * values["lexical.spelling"]) * 25
        )
        values["request.agreement"] = values["lexical.chance"] @ values["encoder.query_gap"]
        chances = softmax((dense + text) * _SOFTMAX_SCALE)
        leader = chances.argmax()
        near_leader = self.vectors @ self.vectors[leader]
        values["encoder.near_leader"] = self.scale(near_leader)
        values["encoder.near_likely"] = self.scale(self.vectors @ (chances @ self.vectors))
        # Similarity to the part of the query that the top candidate does not explain.
        rest = first_stage.dense[at] - near_leader * first_stage.dense[at[leader]]
        self._add_with_gap("encoder.rest", rest / first_stage.span)
        values["request.with_leader"] = self._siblings[leader]
        values["request.leader_reads"] = self.traits[leader, READS]
        values["request.sureness"] = chances[leader]
        values["request.no_tool"] = self.scale(first_stage.query @ model.calibration.no_tool)
        values["request.words"] = math.log(min(len(first_stage.words), 120) + 1)
        values["request.tools"] = math.log(min(len(model.tool_index.tools), 4000))
        values["request.tuned"] = model.ranker.tuned_for == model.encoder.identity
        values["tool.length"] = model.tool_index.text.lengths[at].clip(-1.5, 1.5)
        values["tool.excess"] = np.log(excess)
        values["tool.has_server"] = self.servers > 0
        values["tool.siblings"] = np.log(model.tool_index.server_sizes[self.servers].clip(max=300))
        for name, trait in (("reads", READS), ("finds", FINDS), ("described", DESCRIBED)):
            values[f"tool.{name}"] = self.traits[:, trait]

    def _add_coverage(self) -> None:
        """Add each candidate's coverage of the query, and its lead over the best other one.

        A lead shows a phrase that only one tool has, which is good evidence even in a long text.
        """
        first_stage, text = self.first_stage, self.model.tool_index.text
        pairs = TermVector.of(pair_terms(first_stage.words))
        for name, terms in (("covered", first_stage.terms), ("phrases", pairs)):
            shares = self.values[f"lexical.{name}"] = text.coverage(terms)[self.candidates]
            second, best = np.partition(np.append(shares, 0), -2)[-2:]
            self.values[f"lexical.{name}_lead"] = shares - np.where(shares == best, second, best)

    def _add_clauses(self) -> None:
        at, values = self.candidates, self.values
        clauses = self.first_stage.clauses
        dense = self.scale(np.array([clause.dense[at] for clause in clauses]))
        text = np.array([clause.text[at] for clause in clauses])
        both = dense + text
        peaks = both.max(axis=1, keepdims=True)
        chances = self.clause_chances = softmax(both * _SOFTMAX_SCALE)
        self._add_with_gap("encoder.clause", dense.max(axis=0))
        values["encoder.clause_lead"] = (both - peaks).max(axis=0)
        values["encoder.clause_chance"] = chances.max(axis=0)
        values["encoder.clause_votes"] = (chances * peaks).sum(axis=0)
        values["encoder.first_clause"], values["encoder.last_clause"] = chances[0], chances[-1]
        values["lexical.clause"] = text.max(axis=0)
        values["lexical.clause_lead"] = (text / (text.max(axis=1, keepdims=True) + 0.05)).max(
            axis=0
        )
        values["lexical.clause_spelling"] = np.max([c.spelling[at] for c in clauses], axis=0)
        # "lexical.namesakes" is the similarity of a tool's name to the names of the first stage's
        # top tools. "history.namesake" is its similarity to the name of the last tool called.
        self._add_with_gap("lexical.namesakes", self.first_stage.name_similarity[at])
        # Repeat each clause's softmax, now favouring tools that also match the whole query.
        whole_query = values["encoder.query"] + values["lexical.text"] + values["lexical.namesakes"]
        informed = softmax((both + whole_query) * (_SOFTMAX_SCALE / 1.5))
        no_tool = self.scale(np.array([c.vector for c in clauses]) @ self.model.calibration.no_tool)
        values["encoder.informed_chance"] = informed.max(axis=0)
        values["encoder.informed_votes"] = (peaks[:, 0] - no_tool).clip(0) @ informed
        values["encoder.informed_server"] = self._siblings @ informed.mean(axis=0)
        values["request.clauses"] = math.log(len(both))

    def _add_context(self, context: Vectors) -> None:
        first_stage, values = self.first_stage, self.values
        self._add_score("context.situation", self.scale(first_stage.situation[self.candidates]))
        self._add_score("context.messages", self.scale(self.vectors @ context))
        self._add_score("context.last", self.scale(self.vectors @ first_stage.last_message))
        self._add_with_gap("context.text", first_stage.context_text[self.candidates])
        values["request.messages"] = math.log1p(len(first_stage.request.context))
        values["request.continues"] = self.scale(first_stage.query @ context)
        values["request.stands_alone"] = self.scale(
            first_stage.query @ first_stage.situation_vector
        )

    def _add_history(self, history: Sequence[int]) -> None:
        tool_index, values, called = self.model.tool_index, self.values, np.array(history)
        similarity = self.scale(product(self.vectors, tool_index.dense.vectors(called).T))
        same_server = self.servers[:, None] == tool_index.servers[called]
        same_tool = self.candidates[:, None] == called
        for name, relation in (("like", similarity), ("with", same_server), ("is", same_tool)):
            values[f"history.{name}_last"] = relation[:, -1]
            values[f"history.{name}_any"] = relation.max(axis=1)
        values["history.namesake"] = tool_index.name_similarity(history[-1])[self.candidates]
        done = unit(tool_index.dense.vectors(called[-3:]).sum(axis=0))
        rest = self.vectors @ (self.first_stage.query - done * (done @ self.first_stage.query))
        self._add_with_gap("history.rest", rest / self.first_stage.span)
        values["request.calls"] = math.log1p(len(history))
        values["request.last_reads"] = tool_index.traits[history[-1], READS]
        values["request.last_finds"] = tool_index.traits[history[-1], FINDS]

    def _add_usage(self) -> None:
        first_stage, values = self.first_stage, self.values
        rows = self.model.usage_rows.rows[self.candidates]
        known = rows >= 0
        dense = self.scale(first_stage.usage_dense[rows]) * known
        values["usage.known"] = known
        values["usage.count"] = np.log1p(self.model.usage.counts[rows].clip(max=30)) * known
        values["usage.dense"] = dense
        values["usage.dense_gap"] = (dense - dense.max()) * known
        values["usage.text"] = first_stage.usage_text[rows] * known
        values["request.familiar"] = dense.max()
        values["request.covered"] = known.mean()
