"""Train the ranker on the features that the router itself computes."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import block_diag
from torch import nn
from tqdm import tqdm

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.model.context import recent
from agent_tool_router.model.model import Model
from agent_tool_router.model.ranker import Ranker, fit_inputs
from agent_tool_router.ranking.features import Features
from agent_tool_router.ranking.first_stage import FirstStage
from agent_tool_router.ranking.request import Request
from training.scenarios import Scenario

_MOST_NEEDS = 8
_FOUND_LOGIT = -2.5
_EPOCHS, _BATCH = 8, 128
# An ensemble, since on unfamiliar catalogs one network varies by several points with its seed.
_MEMBERS = 3


@dataclasses.dataclass(frozen=True)
class Shortlist:
    """One training example: the first stage's candidates for a request."""

    features: NDArray[np.float16]
    needs: NDArray[np.int8]
    """For each candidate, the index of the need that it meets, or -1."""
    fits: bool
    """Whether the catalog has a tool for the request, among the candidates or not."""


def shortlists(scenarios: Iterable[Scenario], names: Sequence[str]) -> list[Shortlist]:
    pairs = ((model, case) for model, cases in scenarios for case in cases)
    return [_shortlist(model, case, names) for model, case in tqdm(pairs, "Ranker features")]


def _shortlist(model: Model, case: Case, names: Sequence[str]) -> Shortlist:
    catalog = model.tool_index
    request = Request(case.query, recent(case.context), tuple(catalog.resolve_all(case.history)))
    first_stage = FirstStage(model, request)
    numbers = first_stage.candidates()
    gold = {
        catalog.numbers[name]: index
        for index, need in enumerate(case.gold)
        for name in need
        if name in catalog.numbers
    }
    needs = np.array([gold.get(number, -1) for number in numbers.tolist()], np.int8)
    return Shortlist(
        Features(first_stage, numbers).matrix(names).astype(np.float16), needs, bool(gold)
    )


def train_ranker(start: Ranker, lists: Sequence[Shortlist], seed: int = 0) -> Ranker:
    """A copy of `start` with newly trained scoring and confidence networks."""
    torch.manual_seed(seed)
    sample = np.concatenate([item.features for item in lists[::5]]).astype(np.float32)
    members = [_Network(sample, (64, 32)) for _ in range(_MEMBERS)]
    by_size = sorted(lists, key=lambda item: len(item.needs))
    batches = [_padded(by_size[at : at + 16]) for at in range(0, len(by_size), 16)]
    for member in members:
        _optimise(member, batches, _ranking_loss, _BATCH // 16, "Ranker")
    ranker = dataclasses.replace(start, layers=_averaged(members), typical=sample.mean(axis=0))
    inputs, labels = _fit_examples(ranker, lists)
    fit = _Network(inputs, (32, 16))
    parts = [
        (torch.from_numpy(inputs)[at], labels[at])
        for at in torch.split(torch.randperm(len(labels)), 256)
    ]
    _optimise(fit, parts, _fit_loss, 1, "No-tool head")
    return dataclasses.replace(ranker, layers={**ranker.layers, **fit.layers("fit")})


def _fit_examples(ranker: Ranker, lists: Sequence[Shortlist]) -> tuple[NDArray[Any], torch.Tensor]:
    """The confidence network's inputs and labels.

    Requests whose tool exists but scores low are skipped: they would teach unfounded confidence.
    """
    inputs, labels = [], []
    for item in lists:
        matrix = item.features.astype(np.float32)
        logits = ranker.logits(matrix)
        if not item.fits or ((item.needs >= 0) & (logits > _FOUND_LOGIT)).any():
            inputs.append(fit_inputs(matrix, logits))
            labels.append(float(item.fits))
    return np.array(inputs), torch.tensor(labels)


class _Network(nn.Module):
    def __init__(self, sample: NDArray[np.float32], widths: tuple[int, int]) -> None:
        super().__init__()
        self.mean = torch.from_numpy(sample.mean(axis=0))
        self.spread = torch.from_numpy(sample.std(axis=0).clip(0.1))
        sizes = zip((sample.shape[1], *widths), (*widths, 1), strict=True)
        self.linear = nn.ModuleList(nn.Linear(*size) for size in sizes)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        values = (features.float() - self.mean) / self.spread
        for depth, layer in enumerate(self.linear):
            values = layer(values.relu() if depth else values)
        return values[..., 0]

    def layers(self, name: str) -> dict[str, NDArray[np.float32]]:
        """The weights for `Ranker`, with the standardisation folded into the first layer."""
        state = {key.removeprefix("linear."): value for key, value in self.state_dict().items()}
        state["0.weight"] = state["0.weight"] / self.spread
        state["0.bias"] = state["0.bias"] - state["0.weight"] @ self.mean
        return {f"{name}.{key}": value.numpy().T.copy() for key, value in state.items()}


def _averaged(members: Sequence[_Network]) -> dict[str, NDArray[np.float32]]:
    """Merge the ensemble into one wide network that outputs the mean of their logits."""
    layers = [member.layers("tool") for member in members]
    parts = {name: [each[name] for each in layers] for name in layers[0]}
    return {
        **{
            name: np.hstack(parts[name]) for name in ("tool.0.weight", "tool.0.bias", "tool.1.bias")
        },
        "tool.1.weight": block_diag(*parts["tool.1.weight"]),
        "tool.2.weight": np.vstack(parts["tool.2.weight"]) / len(members),
        "tool.2.bias": np.mean(parts["tool.2.bias"], axis=0),
    }


def _optimise(network: _Network, parts: Sequence[Any], loss: Any, together: int, name: str) -> None:
    """Train on the minibatches in `parts`, averaging `together` of them in each update."""
    updates = [
        at for _ in range(_EPOCHS) for at in torch.split(torch.randperm(len(parts)), together)
    ]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, len(updates), pct_start=0.1)
    for chosen in tqdm(updates, name):
        optimizer.zero_grad()
        torch.stack([loss(network(parts[at][0]), parts[at][1]) for at in chosen]).mean().backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()


def _padded(lists: Sequence[Shortlist]) -> tuple[torch.Tensor, torch.Tensor]:
    pad = nn.utils.rnn.pad_sequence
    return (
        pad([torch.from_numpy(item.features) for item in lists], batch_first=True),
        pad([torch.from_numpy(item.needs) for item in lists], batch_first=True, padding_value=-2),
    )


def _ranking_loss(logits: torch.Tensor, needs: torch.Tensor) -> torch.Tensor:
    """A listwise softmax loss for each need, plus a pointwise loss that calibrates the scores."""
    meets = needs[:, None] == torch.arange(_MOST_NEEDS)[:, None]
    right = logits[:, None].masked_fill(~meets, -1e4).logsumexp(2)
    wrong = logits.masked_fill(needs != -1, -1e4).logsumexp(1, keepdim=True)
    present = meets.any(2)
    ordering = (nn.functional.softplus(wrong - right) * present).sum(1) / present.sum(1).clamp(
        1
    ) ** 0.5
    each = nn.functional.binary_cross_entropy_with_logits(
        logits, (needs >= 0).float(), reduction="none"
    )
    return (ordering + 0.5 * (each * (needs != -2)).sum(1)).mean()


def _fit_loss(logits: torch.Tensor, fits: torch.Tensor) -> torch.Tensor:
    """Requests that no tool fits are rarer in training than in use, so they count double."""
    return nn.functional.binary_cross_entropy_with_logits(logits, fits, weight=2 - fits)
