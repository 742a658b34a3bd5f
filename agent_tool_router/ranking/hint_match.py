"""The first stage for hints: score the examples and the imagined tasks against a request."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.vectors import Vectors, softmax
from agent_tool_router.index.top_k import Numbers, best_first
from agent_tool_router.model.hint_index import HintIndex
from agent_tool_router.ranking.first_stage import FirstStage

# How many candidates each source contributes.
_PER_EXAMPLES, _PER_TASKS, _PER_SUCCESSORS = 12, 10, 3
_MOST_NEEDED = 48
_TASK_SCALE = 4.0


class HintMatch:
    def __init__(self, first_stage: FirstStage, hints: HintIndex) -> None:
        self._stage, self.hints = first_stage, hints
        query, examples = first_stage.query, hints.examples
        self.same = examples.tools_of(first_stage.request.query)
        lexical = hints.text.cosines(query.terms)
        self.lexical = lexical[: len(hints.hinted)]
        """Each tool's lexical score, with the terms of its examples."""
        self.vectors = query.vectors
        """The query's embedding and those of its clauses. Then the situation's, if there is one."""
        if first_stage.situation is not None:
            self.vectors = np.vstack([query.vectors, first_stage.situation_vector])
        cosines: Vectors = self.vectors[:, :0]
        if len(hints.dense.levels):
            cosines = hints.dense.scan(self.vectors)
        self._whole = cosines[0]
        if first_stage.situation is not None:
            self._whole = np.maximum(cosines[0], cosines[-1])
        self._clauses = cosines[1 : len(query.vectors), : len(examples.owners)]
        if hints.tasks.size:
            dense = first_stage.model.calibration.scale(self._whole[len(examples.owners) :])
            self.task_scores = dense + lexical[len(hints.hinted) :]
            self.task_chances = softmax(self.task_scores * _TASK_SCALE)

    def picks(self) -> Iterator[Numbers]:
        """Candidates by the examples and the tasks."""
        if len(self.hints.examples.owners):
            yield from self._by_examples()
        if (tasks := self.hints.tasks).size:
            votes = np.bincount(tasks.tools, self.task_chances[tasks.owners])
            yield self._best(votes[tasks.called].round(6), _PER_TASKS, tasks.called)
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
        owners = examples.owners
        yield np.array(self.same[:_MOST_NEEDED], np.intp)
        scores = self._whole[: len(owners)] + stage.span * self.lexical[owners]
        yield self._best(scores, _PER_EXAMPLES, owners)
        yield owners[(self._clauses + 0.5 * scores).argmax(axis=1)]

    def _best(self, scores: NDArray[Any], count: int, among: Numbers) -> Numbers:
        return among[best_first(scores, count, self._stage.model.tool_index.tie_order[among])]
