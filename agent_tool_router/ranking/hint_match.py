"""The first stage for hints: score the examples and the imagined tasks against a request."""

from collections.abc import Iterator

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, softmax
from agent_tool_router.index.top_k import Numbers, best_first
from agent_tool_router.model.hint_index import HintIndex
from agent_tool_router.ranking.first_stage import FirstStage

# How many candidates each source contributes.
_PER_EXAMPLES, _PER_CLAUSE, _PER_TASKS, _PER_SUCCESSORS = 12, 2, 12, 4
_MOST_NEEDED = 48
_TASK_SCALE = 4.0


class HintMatch:
    def __init__(self, first_stage: FirstStage, hints: HintIndex) -> None:
        self._stage, self.hints = first_stage, hints
        query, tasks = first_stage.query, hints.tasks
        self.same = hints.examples.tools_of(first_stage.request.query)
        self.lexical = hints.examples.text.cosines(query.terms)
        self.vectors = query.vectors
        """The query's embedding and those of its clauses. Then the situation's, if there is one."""
        if first_stage.situation is not None:
            self.vectors = np.vstack([query.vectors, first_stage.situation_vector])
        if tasks.size:
            whole = self.vectors[[0, -1]] if first_stage.situation is not None else self.vectors[:1]
            dense = first_stage.model.calibration.scale(tasks.dense.scan(whole).max(axis=0))
            self.task_scores = dense + tasks.text.cosines(query.terms)
            self.task_chances = softmax(self.task_scores * _TASK_SCALE)

    def picks(self) -> Iterator[Numbers]:
        """Candidates by the examples and the tasks."""
        yield np.array(self.same[:_MOST_NEEDED], np.intp)
        if len(self.hints.examples.tools):
            yield from self._by_examples()
        if (tasks := self.hints.tasks).size:
            yield self._best(np.bincount(tasks.tools, self.task_chances[tasks.owners]), _PER_TASKS)
            for last in self._stage.request.history[-1:]:
                if after := tasks.successors.get(last):
                    yield np.array([n for n, _ in after.most_common(_PER_SUCCESSORS)], np.intp)

    def needed(self, numbers: Numbers) -> list[int]:
        """The other tools that these need, and that those need in turn. The likeliest go first."""
        stage, needs = self._stage, self.hints.needs
        scores = stage.scores[numbers] + stage.span * self.lexical[numbers]
        waiting = numbers[np.argsort(scores, kind="stable")].tolist()
        known, found = set(waiting), list[int]()
        while waiting and len(found) < _MOST_NEEDED:
            new = [need for need in needs.get(waiting.pop(), ()) if need not in known]
            known.update(new)
            found += new
            waiting += new
        return found

    def _by_examples(self) -> Iterator[Numbers]:
        stage, examples = self._stage, self.hints.examples
        hinted = examples.counts.nonzero()[0]
        nearest = np.maximum.reduceat(examples.dense.scan(self.vectors), examples.starts[hinted], 1)
        scores = nearest + 0.5 * (stage.query.dense + stage.span * 2 * self.lexical)[hinted]
        for row, own in enumerate(scores):
            whole = row in (0, len(stage.query.vectors))
            order = stage.model.tool_index.tie_order[hinted]
            yield hinted[best_first(own, _PER_EXAMPLES if whole else _PER_CLAUSE, order)]

    def _best(self, scores: Vectors, count: int) -> Numbers:
        some = scores.nonzero()[0]
        order = self._stage.model.tool_index.tie_order[some]
        return some[best_first(scores[some].round(6), count, order)]
