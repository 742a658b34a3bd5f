"""Pick the tools that the ranker scores: the best few by each kind of evidence."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.index.signatures import KEYS, NAME, REQUIRED_IDS
from agent_tool_router.index.top_k import Numbers, best_first
from agent_tool_router.index.traits import FINDS
from agent_tool_router.model.priors import WITH_SERVER
from agent_tool_router.ranking.first_stage import FirstStage
from agent_tool_router.ranking.hint_match import HintMatch

# How many candidates each source contributes.
_PER_QUERY, _PER_WORDS, _PER_CLAUSE, _PER_SITUATION, _PER_STATE_TEXT = 32, 4, 5, 24, 8
_PER_SERVER, _PER_GENERAL, _PER_LOGS, _PER_SIBLINGS, _PER_NAMES = 6, 5, 12, 14, 20
_LEADERS, _MOST_SIBLINGS = 3, 300
RECENT_CALLS = 12


class Candidates:
    def __init__(self, first_stage: FirstStage) -> None:
        self._stage, self._model = first_stage, first_stage.model
        self._index = self._model.tool_index
        self.name_similarity: Vectors | None = None
        """For a query of several clauses, how like the leading tools' names each tool's is."""
        sources = (self._by_query, self._by_step, self._by_server, self._by_priors, self._by_logs)
        self._picked = {n for source in sources for picks in source() for n in picks.tolist()}
        hints = self._model.hint_index
        self.hint_match = None if hints is None else HintMatch(first_stage, hints)
        if self.hint_match:
            self._picked.update(n for picks in self.hint_match.picks() for n in picks.tolist())

    def numbers(self, also: Iterable[int] = ()) -> Numbers:
        """The candidates and `also`, sorted by name so that the catalog's order has no effect."""
        numbers = self._by_name(self._picked.union(also))
        if self.hint_match and (needed := self.hint_match.needed(numbers)):
            return self._by_name([*numbers, *needed])
        return numbers

    def _by_name(self, some: Iterable[int]) -> Numbers:
        numbers = np.fromiter(some, np.intp)
        return numbers[self._index.tie_order[numbers].argsort()]

    def of_servers(self, servers: Iterable[int]) -> list[int]:
        """The best few tools of each of these servers."""
        groups = (self._index.members([server]) for server in servers)
        return [n for own in groups for n in self._best(self._stage.scores[own], _PER_SERVER, own)]

    def _best(self, scores: NDArray[Any], count: int, among: Numbers | None = None) -> Numbers:
        if among is None:
            return best_first(scores, count, self._index.tie_order)
        # Rounded, since a matrix product may differ in its last digit between equal rows.
        return among[best_first(scores.round(5), count, self._index.tie_order[among])]

    def _by_query(self) -> Iterator[Numbers]:
        stage, query = self._stage, self._stage.query
        yield (best := self._best(stage.query_scores, _PER_QUERY))
        sharing = (query.lexical > 0).nonzero()[0]
        matched = query.lexical[sharing] * self._index.text.to_matched[sharing]
        yield self._best(matched, _PER_WORDS, sharing)
        leaders = best[:_LEADERS].tolist()
        if len(query.clause_dense):
            self.name_similarity = self._index.name_similarity(leaders)
            yield self._best(stage.query_scores + stage.span * self.name_similarity, _PER_NAMES)
            # The rest of the request says what a clause such as "and its reviews" is about.
            whole = 0.5 * stage.query_scores
            for dense, lexical in zip(query.clause_dense, query.clause_lexical, strict=True):
                yield (best := self._best(dense + stage.span * lexical + whole, _PER_CLAUSE))
                leaders.append(int(best[0]))
        yield self._look_ups(list(dict.fromkeys(leaders)))

    def _by_step(self) -> Iterator[Numbers]:
        stage = self._stage
        if stage.situation is not None:
            yield (best := self._best(stage.situation_scores, _PER_SITUATION))
            yield self._look_ups(best[:_LEADERS].tolist())
        for text in stage.seen.values():
            dense = np.maximum(text.dense, text.clause_dense.max(axis=0, initial=-1))
            yield self._best(dense + stage.span * text.lexical, _PER_STATE_TEXT)
        if history := stage.request.history:
            yield np.array(history[-RECENT_CALLS:])
            yield self._next_calls(history[-1])

    def _by_server(self) -> Iterator[Numbers]:
        """The best tools of the servers that the query names."""
        named = [server for server, share in self._stage.named_servers.items() if share >= 0.5]
        if named:
            members = self._index.members(named)
            yield self._best(self._stage.scores[members], _PER_SERVER * min(len(named), 2), members)

    def _by_priors(self) -> Iterator[Numbers]:
        """General tools, such as a shell or a web search, which tasks need but seldom name."""
        general = self._model.general_tools
        yield self._best(self._stage.scores[general], _PER_GENERAL, general)
        if len(self._stage.query.clause_dense) > 2:
            yield general[: 2 * _PER_GENERAL]

    def _by_logs(self) -> Iterator[Numbers]:
        stage, model = self._stage, self._model
        if len((rows := model.usage_rows).numbers):
            scores = (stage.usage_dense + stage.span * stage.usage_text)[rows.live_rows]
            yield self._best(scores, _PER_LOGS, rows.numbers)
        successors = stage.successors
        yield np.array(heapq.nlargest(_PER_LOGS, successors, key=successors.__getitem__), np.intp)
        if stage.next_tool_logits is not None:
            rows = model.next_tool_rows
            yield self._best(stage.next_tool_logits[rows.live_rows], _PER_LOGS, rows.numbers)

    def _look_ups(self, leaders: list[int]) -> Numbers:
        """The tools of the leaders' servers that are likely to be called before them."""
        index, priors = self._index, self._model.priors
        siblings = self._siblings(leaders)
        wanted = np.zeros(KEYS, bool)
        wanted[index.signatures[leaders, REQUIRED_IDS]] = True
        wanted[0] = False
        supplies = wanted[index.signatures[siblings, NAME]].any(axis=1)
        bonus = (0.1 + 0.3 * supplies) * (0.5 + index.traits[siblings, FINDS])
        if priors:
            before = priors.before(index.dense.vectors(leaders).mean(axis=0))
            bonus += (
                0.1 * index.dense.vectors(siblings) @ (before + priors.tool_weights[:, WITH_SERVER])
            )
        scores = self._stage.scores[siblings] + self._stage.span * bonus
        return self._best(scores, _PER_SIBLINGS + 2 * (len(leaders) - _LEADERS), siblings)

    def _next_calls(self, last: int) -> Numbers:
        """The tools of the last call's server that are likely to follow it."""
        index, priors = self._index, self._model.priors
        siblings = self._siblings([last])
        scores = self._stage.scores[siblings]
        if priors:
            after = priors.after(index.dense.vectors(last))
            scores += 0.1 * self._stage.span * (index.dense.vectors(siblings) @ after)
        return self._best(scores, _PER_SIBLINGS, siblings)

    def _siblings(self, numbers: Sequence[int]) -> Numbers:
        """The tools of these tools' servers, or the best of them if there are very many."""
        members = self._index.members(self._index.servers[numbers].tolist())
        if len(members) <= _MOST_SIBLINGS:
            return members
        return self._best(self._stage.scores[members], _MOST_SIBLINGS, members)
