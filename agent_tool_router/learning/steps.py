"""Encode sampled steps as embeddings and hashed terms, so that the model keeps no text."""

import dataclasses
import random
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from agent_tool_router.conversations.traces import Step
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.index.dense import DenseIndex
from agent_tool_router.index.lexical import entries_of
from agent_tool_router.learning.sample import MAX_STEPS, Sampled, cap_for
from agent_tool_router.model.context import context_vector, intent
from agent_tool_router.model.next_tool import history_terms, message_terms, step_vector
from agent_tool_router.model.replay_buffer import ReplayBuffer, Rows
from agent_tool_router.model.usage import UsageCentroids
from agent_tool_router.text.passages import passage
from agent_tool_router.text.terms import Terms, word_terms
from agent_tool_router.text.words import plain_words

Progress = Callable[[str, int, int], None]
# The target weight of a tool called later for the same request: it is needed, but not next.
_LATER_WEIGHT = 0.06
_STATELESS_SHARE = 0.2
_CHUNK = 256


class EncodedSteps:
    """Sampled steps with their embeddings, ready to add to the centroids and the replay buffer."""

    def __init__(self, sample: Sequence[Sampled], encoder: Encoder, progress: Progress) -> None:
        self.sample = sample
        self.steps = steps = [item.step for item in sample]
        self.stands_for = np.array([item.stands_for for item in sample], np.float32)
        texts = list(dict.fromkeys(passage(t) for s in steps for t in (s.query, *s.context)))
        vectors: dict[str, Vectors] = {}
        for start in range(0, len(texts), _CHUNK):
            chunk = texts[start : start + _CHUNK]
            vectors.update(zip(chunk, encoder.encode(chunk), strict=True))
            progress("Encoding", start + len(chunk), len(texts))
        self.queries = np.array([vectors[passage(step.query)] for step in steps])
        self.contexts = np.zeros_like(self.queries)
        for row, step in enumerate(steps):
            if step.context:
                self.contexts[row] = context_vector(step.context, lambda m: vectors[passage(m)])

    def add_to_usage(self, usage: UsageCentroids) -> UsageCentroids:
        names = list(dict.fromkeys(name for step in self.steps for name in step.tools))
        rows = {name: row for row, name in enumerate(names)}
        pairs = [(rows[name], at) for at, step in enumerate(self.steps) for name in step.tools]
        tools, steps = np.array(pairs).T
        used = sparse.csr_array((self.stands_for[steps], (tools, steps)))
        step_terms = self._shared_terms(
            [word_terms(plain_words(step.query)) for step in self.steps]
        )
        terms, owners, counts = entries_of(step_terms[at] for at in steps)
        entries = terms, tools[owners], counts.clip(max=1) * self.stands_for[steps[owners]]
        sums = used @ intent(self.queries, self.contexts)
        return usage.added(names, used.sum(axis=1), sums, entries)

    def add_to_replay(self, replay: ReplayBuffer | None) -> ReplayBuffer:
        known = replay.names if replay else ()
        names = tuple(
            dict.fromkeys((*known, *(n for s in self.steps for n in (*s.tools, *s.later))))
        )
        rows = {name: row for row, name in enumerate(names)}
        # Some steps lose their state, so that the model also serves callers who give none.
        draw = random.Random(0).random
        steps = [
            dataclasses.replace(step, state=None) if draw() < _STATELESS_SHARE else step
            for step in self.steps
        ]
        words = self._shared_terms([message_terms(s.query, s.context, s.state) for s in steps])
        histories = [_history(step, random.Random(at)) for at, step in enumerate(self.steps)]
        vectors = (
            step_vector(step_terms, history_terms(history, len(step.context), step.state))
            for step_terms, history, step in zip(words, histories, steps, strict=True)
        )
        called = [{rows[n]: 1 + (n == h[-1]) for n in h if n in rows} for h in histories]
        targets = [_targets(step, rows) for step in self.steps]
        new = ReplayBuffer(
            names,
            DenseIndex.of(self.queries).levels,
            DenseIndex.of(self.contexts).levels,
            Rows.of((vector.terms, vector.weights) for vector in vectors),
            Rows.of((row.keys(), row.values()) for row in called),
            Rows.of((row.keys(), row.values()) for row in targets),
            self.stands_for,
        )
        return _downsampled(replay.joined(new)) if replay else new

    def _shared_terms(self, rows: list[Terms]) -> list[Terms]:
        """Drop terms that occur in only one conversation: they may be names or secrets."""
        first: dict[int, int] = {}
        shared = {
            term
            for item, row in zip(self.sample, rows, strict=True)
            for term in row
            if first.setdefault(term, item.conversation) != item.conversation
        }
        return [{term: count for term, count in row.items() if term in shared} for row in rows]


def _history(step: Step, draw: random.Random) -> tuple[str, ...]:
    """The step's history with its last parallel calls shuffled, since their order is arbitrary."""
    count = len(step.previous)
    return (*step.history[: len(step.history) - count], *draw.sample(step.previous, count))


def _targets(step: Step, rows: dict[str, int]) -> dict[int, float]:
    later = _LATER_WEIGHT / max(1, len(step.later)) ** 0.5
    return {rows[name]: 1.0 for name in step.tools} | {rows[name]: later for name in step.later}


def _downsampled(replay: ReplayBuffer) -> ReplayBuffer:
    """Downsample to about `MAX_STEPS` rows, favouring rows that represent more logged steps."""
    tools = replay.targets.keys[replay.targets.sizes.cumsum() - replay.targets.sizes].astype(
        np.intp
    )
    sizes, totals = np.bincount(tools), np.bincount(tools, replay.stands_for)
    cap = cap_for(sizes, MAX_STEPS)
    draws = np.random.default_rng(0).exponential(size=len(tools)) / replay.stands_for
    order = np.lexsort((draws, tools))
    kept = np.zeros(len(tools), bool)
    kept[order] = np.arange(len(order)) - tools[order].searchsorted(tools[order]) < cap
    stands_for = np.where(sizes[tools] > cap, totals[tools] / cap, replay.stands_for)
    return dataclasses.replace(replay, stands_for=stands_for.astype(np.float32)).only(kept)
