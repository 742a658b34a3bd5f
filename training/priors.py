"""Learn the priors: what agents tend to do, as linear maps from the tuned encoder's embeddings."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.model.priors import Priors
from agent_tool_router.text.passages import tool_text
from training.corpora.runs import Catalog
from training.material import Data

_RIDGE = 3.0
_RANK, _UPDATES, _WEIGHT_DECAY = 32, 200, 0.004
_REQUESTS = 6000


def learn_priors(encoder: Encoder, data: Data) -> Priors:
    vectors = [encoder.embed_tools(list(map(tool_text, c.tools))) for c in data.catalogs]
    rates = np.array([row for catalog in data.catalogs for row in _tool_rates(catalog)])
    queries, kinds = zip(*_query_kinds(data), strict=True)
    return Priors(
        *_ridge(np.concatenate(vectors), rates),
        *_ridge(encoder.encode(queries), np.array(kinds)),
        *_order_of_calls(data.catalogs, vectors),
    )


def _tool_rates(catalog: Catalog) -> Iterator[list[float]]:
    """For each tool, a value of each of `TOOL_PRIORS`, or NaN where the runs do not tell."""
    servers = {tool.name: tool.server for tool in catalog.tools}
    used, opened, implied, visits = (Counter[str | None]() for _ in range(4))
    for turn in catalog.turns:
        firsts = {servers[name]: name for name in reversed(turn.trace.tools)}
        used.update(turn.trace.tools)
        implied.update(turn.implied)
        visits.update(firsts.keys())
        opened.update(firsts.values())
    for name, server in servers.items():
        yield [
            math.nan if catalog.is_rest else math.log1p(used[name]) ** 2,
            math.sqrt(used[name] / (visits[server] + 2)),
            math.sqrt(opened[name] / (visits[server] + 2)),
            implied[name] / used[name] if used[name] else math.nan,
        ]


def _query_kinds(data: Data) -> Iterator[tuple[str, list[float]]]:
    """Queries, each with a value of each of `QUERY_PRIORS`."""
    cases = [case for case in data.materials[0].cases if case.gold and not case.context]
    searches = (case for catalog in data.catalogs for case in catalog.searches)
    for case in (*cases[:: len(cases) // _REQUESTS + 1], *searches):
        vague = {"goal": 1, "direct": 0, "keyword": 0}.get(case.kind, math.nan)
        yield case.query, [case.kind == "keyword", vague, math.log(len(case.gold)), math.nan]
    for turn in (turn for catalog in data.catalogs for turn in catalog.turns):
        if (tools := turn.trace.tools) and not turn.trace.context:
            yield turn.trace.query, [0, math.nan, math.log(len(tools)), tools[0] in turn.implied]


def _ridge(vectors: Vectors, targets: np.ndarray) -> tuple[Vectors, Vectors]:
    """Weights and biases that predict each column, standardised, from the rows that have it."""
    weights, biases = [], []
    for column in targets.T:
        known = ~np.isnan(column)
        centre = vectors[known].mean(axis=0)
        inputs, wanted = vectors[known] - centre, column[known] - column[known].mean()
        gram = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1])
        weights.append(np.linalg.solve(gram, inputs.T @ wanted) / (wanted.std() + 1e-6))
        biases.append(-centre @ weights[-1])
    return np.array(weights, np.float32).T.copy(), np.array(biases, np.float32)


def _order_of_calls(catalogs: Sequence[Catalog], vectors: list[Vectors]) -> tuple[Vectors, Vectors]:
    """Two projections whose product predicts a run's next call from the last, and the reverse."""
    torch.manual_seed(0)
    earlier, later = (
        torch.randn(vectors[0].shape[1], _RANK).mul(0.1).requires_grad_() for _ in "ab"
    )
    tables = [(torch.from_numpy(v), *_pairs(c)) for c, v in zip(catalogs, vectors, strict=True)]
    total = sum(float(counts.sum()) for _, counts, _ in tables)
    # Other features tell of a shared server or topic, so the projections need not learn that.
    known = torch.tensor([2.0, 2.0], requires_grad=True)
    optimizer = torch.optim.Adam([earlier, later, known], 0.05)
    for _ in range(_UPDATES):
        loss = _WEIGHT_DECAY * (earlier.square().sum() + later.square().sum()) / _RANK
        for tools, counts, same_server in tables:
            logits = (tools @ earlier) @ (tools @ later).T
            logits = logits + known[0] * same_server + known[1] * (tools @ tools.T)
            loss = loss - (counts * (logits.log_softmax(0) + logits.log_softmax(1))).sum() / total
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
    return earlier.detach().numpy(), later.detach().numpy()


def _pairs(catalog: Catalog) -> tuple[torch.Tensor, torch.Tensor]:
    """How often each tool came before each other, and whether they share a server."""
    numbers = {tool.name: number for number, tool in enumerate(catalog.tools)}
    counts = np.zeros((len(numbers), len(numbers)), np.float32)
    for step in (step for trace in catalog.traces for step in trace.steps()):
        for distance, before in enumerate(reversed(step.history[-3:]), 1):
            counts[numbers[before], [numbers[name] for name in step.tools]] += distance**-2
    np.fill_diagonal(counts, 0)
    servers = np.array([tool.server for tool in catalog.tools])
    return torch.from_numpy(counts), torch.from_numpy(servers[:, None] == servers)
