"""The hint ranker's own features: of a tool's examples, of its needs, and of the imagined tasks."""

import math

import numpy as np

from agent_tool_router.encoding.vectors import Vectors, product, softmax
from agent_tool_router.index.top_k import best_first
from agent_tool_router.model.network import HINT_RELATIONS, RELATIONS
from agent_tool_router.ranking.candidates import RECENT_CALLS
from agent_tool_router.ranking.features.table import SOFTMAX_SCALE, Features
from agent_tool_router.ranking.hint_match import HintMatch

_NEAREST_TASKS = 256
_SHARED = [RELATIONS.index(name) for name in HINT_RELATIONS[:2]]
_NEEDS, _TOGETHER = map(HINT_RELATIONS.index, ("needs", "together"))


def add_hints(features: Features, match: HintMatch) -> None:
    count, values = len(features.numbers), features.values
    features.hint_relations = np.zeros((len(HINT_RELATIONS), count, count), np.float32)
    features.hint_relations[: len(_SHARED)] = features.relations[_SHARED]
    values["hints.hinted"] = hinted = match.hints.hinted[features.numbers]
    values["hints.covered"] = np.count_nonzero(hinted) / count
    positions = np.full(len(match.hints.hinted), -1)
    positions[features.numbers] = np.arange(count)
    called = positions[list(features.first_stage.request.history[-RECENT_CALLS:])]
    _add_examples(features, match)
    _add_needs(features, match, called)
    if match.hints.tasks.size:
        _add_task_counts(features, match)
        _add_similar_tasks(features, match, positions, called)


def _add_examples(features: Features, match: HintMatch) -> None:
    stage, values, at = features.first_stage, features.values, features.numbers
    examples = match.hints.examples
    counts = examples.counts[at]
    has = counts.nonzero()[0]
    if not len(has):
        return
    starts = counts.cumsum() - counts
    rows = (examples.starts[at] - starts).repeat(counts) + np.arange(counts.sum())
    texts = match.vectors
    if said := stage.seen.get("assistant"):
        texts = np.vstack([texts, said.vectors[:1]])
    nearest = np.zeros((len(texts), len(at)), np.float32)
    cosines = examples.dense.cosines_of(rows, texts)
    nearest[:, has] = features.scale(np.maximum.reduceat(cosines, starts[has], 1))
    centroid = examples.centroids.cosines_of(examples.owners.searchsorted(at[has]), texts)
    if len(has) < len(at):  # A tool with no examples has only its description.
        centroid, own = product(texts, features.vectors.T), centroid
        centroid[:, has] = own
    centroid, text = features.scale(centroid), match.lexical[at]
    values["hints.examples"], values["hints.with_examples"] = np.log1p(counts), len(has) / len(at)
    values["hints.cosine"] = np.maximum(nearest[0] / features.scale(1.0), 0) ** 4
    features.add_with_gap("hints.nearest", nearest[0])
    features.add_with_gap("hints.centroid", centroid[0])
    features.add_with_gap("hints.text", text)
    features.add_score("hints.both", centroid[0] + text)
    if clauses := len(stage.query.clause_dense):
        part = slice(1, 1 + clauses)
        both = centroid[part] + stage.query.clause_lexical[:, at] + 0.4 * (centroid[0] + text)
        chances = softmax(both * SOFTMAX_SCALE)
        features.add_with_gap("hints.clause_nearest", nearest[part].max(axis=0))
        features.add_with_gap("hints.clause_centroid", centroid[part].max(axis=0))
        values["hints.clause_lead"] = (both - both.max(axis=1, keepdims=True)).max(axis=0)
        values["hints.clause_chance"] = chances.max(axis=0)
        values["hints.clause_votes"] = both.max(axis=1) @ chances
    for name, row, present in (
        ("situation", 1 + clauses, stage.situation is not None),
        ("assistant", -1, said),
    ):
        if present:
            features.add_with_gap(f"hints.{name}", centroid[row])
            values[f"hints.{name}_nearest"] = nearest[row]


def _add_needs(features: Features, match: HintMatch, called: np.ndarray) -> None:
    """Row `i`, column `j` of the relation is high if tool `j` needs tool `i`."""
    hints, values, at = match.hints, features.values, features.numbers
    needs, numbers = features.hint_relations[_NEEDS], at.tolist()
    positions = {number: position for position, number in enumerate(numbers)}
    for column, number in enumerate(numbers):
        for rank, need in enumerate(hints.needs.get(number, ())):
            if need in positions:
                needs[positions[need], column] = 0.7 if rank else 1
    values["hints.needed_by"] = np.log1p(np.minimum(hints.needed_by[at], 50))
    values["hints.has_needs"] = hints.has_needs[at]
    if len(called):
        values["hints.needs_last"] = needs[called[-1]]
        met = needs[list(set(called.tolist()))].sum(axis=0)
        values["hints.needs_met"], values["hints.needs_open"] = met, needs.sum(axis=0) - met
        values["hints.needed_by_called"] = needs[:, called].max(axis=1)


def _add_task_counts(features: Features, match: HintMatch) -> None:
    tasks, values, at = match.hints.tasks, features.values, features.numbers
    counts = tasks.counts[at]
    values["hints.tasks"] = math.log1p(min(tasks.size, 300))
    values["hints.task_count"] = np.log1p(np.minimum(counts, 60))
    values["hints.task_share"] = np.sqrt(counts / (tasks.size + 10))
    values["hints.share_of_server"] = counts / (tasks.server_counts[at] + 2)
    values["hints.opens"] = tasks.first_counts[at] / (counts + 1)
    history = features.first_stage.request.history
    if history and (after := tasks.successors.get(history[-1])):
        follows = np.array([after.get(number, 0) for number in at.tolist()])
        values["hints.follows"] = follows / (after.total() + 1)
        values["hints.follows_count"] = np.log1p(np.minimum(follows, 30))


def _add_similar_tasks(
    features: Features, match: HintMatch, positions: np.ndarray, called: np.ndarray
) -> None:
    """The tasks that are like the request vote for their tools."""
    tasks, values, scores = match.hints.tasks, features.values, match.task_scores
    rows, owners = positions[tasks.tools], tasks.owners
    if tasks.size > _NEAREST_TASKS:
        nearest = best_first(scores, _NEAREST_TASKS, np.arange(tasks.size))
        columns = np.full(tasks.size, -1)
        columns[nearest] = np.arange(len(nearest))
        scores, owners = scores[nearest], columns[owners]
    # Entries of other tools and tasks land in a last row and column, which are then dropped.
    steps = np.zeros((len(features.numbers) + 1, len(scores) + 1), np.float32)
    steps[rows, owners] = tasks.steps
    steps = steps[:-1, :-1]
    uses: Vectors = np.sign(steps)
    sharp, broad = softmax(scores * 10), softmax(scores * 4)
    values["hints.best_task"] = scores.max()
    features.add_with_gap("hints.task", (uses * scores).max(axis=1))
    values["hints.votes"], values["hints.broad_votes"] = (
        np.sqrt(uses @ sharp),
        np.sqrt(uses @ broad),
    )
    # Row `i`, column `j`: of the tasks that call `j`, the like ones most, how many call `i` too.
    weights = np.sqrt(broad / broad.max())
    together = product(uses, (uses * weights).T) / (uses @ weights + 0.5)
    np.fill_diagonal(together, 0)
    features.hint_relations[_TOGETHER] = together
    done = steps[called].max(axis=0) if len(called) else 0
    if len(called):
        values["hints.with_called"] = together[:, called].max(axis=1)
        values["hints.with_last"] = together[:, called[-1]]
        broad = softmax(scores * 4 + uses[called[-4:]].sum(axis=0) + uses[called[-1]])
    values["hints.later_votes"] = np.sqrt((steps > done) @ broad)
    values["hints.next_votes"] = np.sqrt((steps == done + 1) @ broad)
