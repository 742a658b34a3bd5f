"""Train the ranker's two networks, and the hint ranker."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from agent_tool_router.model.network import member_logits, neighbour_features
from agent_tool_router.model.ranker import HintRanker, Ranker, confidence_inputs
from training.shortlists import Shortlist

Layers = Mapping[str, NDArray[Any]]
EPOCHS, FINE_TUNING_EPOCHS, CONFIDENCE_EPOCHS = 8, 3, 5
_LEARNING_RATE, _FINE_TUNING_RATE = 5e-3, 1.5e-3
# An ensemble, since on unfamiliar catalogs one network varies by several points with its seed.
MEMBERS, WIDTH, HIDDEN = 3, 64, 32
HINT_MEMBERS, HINT_EPOCHS = 2, 5
_LISTS_PER_BATCH = 128
_MOST_NEEDS = 16
_SURPLUS_TARGET = 0.5
_FOUND_LOGIT = -8.0
# Requests that no tool fits are rarer in training than in use, so they count for more. The weight
# is the highest at which under 5% of plain dev requests are wrongly refused.
_NO_TOOL_WEIGHT = 3.5
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_PADDING = -2


class _Batch(NamedTuple):
    features: Tensor
    relations: Tensor
    needs: Tensor
    targets: Tensor


def train_ranker(
    start: Ranker,
    lists: Sequence[Shortlist],
    seed: int = 0,
    no_tool_weight: float = _NO_TOOL_WEIGHT,
) -> Ranker:
    """A copy of `start` with trained scoring and confidence networks.

    If `start` has networks, they are fine-tuned.
    """
    epochs = FINE_TUNING_EPOCHS if start.layers else EPOCHS
    network, groups = _train_scoring(lists, seed, MEMBERS, epochs, start.layers, adjusts=False)
    with torch.no_grad():
        logits = [row for g in groups for row in network(_padded(g))[1].mean(1).cpu().numpy()]
    scored = zip((item for g in groups for item in g), logits, strict=True)
    confidence = _train_confidence(scored, start.confidence_layers, no_tool_weight)
    typical = network.mean.cpu().numpy()
    return dataclasses.replace(
        start, layers=network.arrays(), confidence_layers=confidence, typical=typical
    )


def train_hint_ranker(start: HintRanker, lists: Sequence[Shortlist], seed: int = 0) -> HintRanker:
    network, _ = _train_scoring(lists, seed, HINT_MEMBERS, HINT_EPOCHS, {}, adjusts=True)
    return dataclasses.replace(start, layers=network.arrays())


def _train_scoring(
    lists: Sequence[Shortlist],
    seed: int,
    members: int,
    epochs: int,
    start: Layers,
    *,
    adjusts: bool,
) -> tuple["_ScoringNetwork", list[list[Shortlist]]]:
    """The trained network, and the lists in their batches."""
    torch.manual_seed(seed)
    sample = np.concatenate([item.features for item in lists[::23]]).astype(np.float32)
    network = _ScoringNetwork(sample, members, len(lists[0].relations), adjusts)
    network.start_from(start)
    # Lists of about one size share a batch, but from all scenarios.
    jitter = np.random.default_rng(seed).uniform(0.85, 1.15, len(lists))
    order = np.argsort([len(item.needs) for item in lists] * jitter)
    groups = [
        [lists[at] for at in part]
        for part in np.array_split(order, 1 + len(order) // _LISTS_PER_BATCH)
    ]
    # Each batch is padded when it is used, since all of them would take as much memory again.
    _optimise(network, groups, lambda g: _ranking_loss(network, _padded(g)), epochs, "Ranker")
    return network, groups


class _Standardised(nn.Module):
    """Learns on standardised inputs, and folds the standardisation into its first layer."""

    mean: Tensor
    spread: Tensor

    def __init__(self, sample: NDArray[np.float32]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.from_numpy(sample.mean(axis=0)))
        self.register_buffer("spread", torch.from_numpy(sample.std(axis=0).clip(0.1)))
        self.learning_rate = _LEARNING_RATE
        self.names: list[str] = []
        self.values = nn.ParameterList()

    def add(self, name: str, *shape: int, bias: bool = True) -> None:
        bound = shape[-2] ** -0.5
        shapes = {
            "weight": shape,
            "bias": (*shape[:-2], 1, shape[-1]) if shape[:-2] else shape[-1:],
        }
        for part in ("weight", "bias")[: 1 + bias]:
            self.names.append(f"{name}.{part}")
            self.values.append(torch.empty(shapes[part]).uniform_(-bound, bound))

    @torch.no_grad()
    def start_from(self, layers: Layers) -> None:
        """Take these trained weights, if there are any. It undoes what `layers` does."""
        if layers:
            self.learning_rate = _FINE_TUNING_RATE
            weight, bias, *rest = (torch.tensor(layers[name]) for name in self.names)
            unfolded = (weight * self.spread[:, None], bias + self.mean @ weight, *rest)
            for values, trained in zip(self.values, unfolded, strict=True):
                values.copy_(trained)

    def layers(self) -> dict[str, Tensor]:
        weight, bias, *rest = self.values
        weight = weight / self.spread[:, None]
        folded = (weight, bias - self.mean @ weight, *(values * 1 for values in rest))
        return dict(zip(self.names, folded, strict=True))

    def arrays(self) -> dict[str, Any]:
        return {name: values.detach().cpu().numpy() for name, values in self.layers().items()}


class _ScoringNetwork(_Standardised):
    def __init__(
        self, sample: NDArray[np.float32], members: int, relations: int, adjusts: bool
    ) -> None:
        super().__init__(sample)
        self.adjusts = adjusts
        self.add("input", sample.shape[1], members * WIDTH)
        self.add("hidden", members, WIDTH, HIDDEN)
        self.add("first", members, HIDDEN, 1)
        self.add("joined", members, HIDDEN, HIDDEN)
        self.add("neighbours", members, neighbour_features(relations), HIDDEN, bias=False)
        self.add("final", members, HIDDEN, 1)

    def forward(self, batch: _Batch) -> tuple[Tensor, Tensor]:
        features, present = batch.features.float(), batch.needs != _PADDING
        relations = batch.relations / 255
        return member_logits(self.layers(), features, relations, present, torch, self.adjusts)


class _ConfidenceNetwork(_Standardised):
    def __init__(self, sample: NDArray[np.float32]) -> None:
        super().__init__(sample)
        for depth, shape in enumerate(((sample.shape[1], 96), (96, 32), (32, 1))):
            self.add(str(depth), *shape)

    def forward(self, values: Tensor) -> Tensor:
        layers = self.layers()
        for depth in range(len(layers) // 2):
            values = nn.functional.dropout(values.relu(), 0.2) if depth else values
            values = values @ layers[f"{depth}.weight"] + layers[f"{depth}.bias"]
        return values[:, 0]


def _train_confidence(
    scored: Iterable[tuple[Shortlist, NDArray[Any]]], start: Layers, no_tool_weight: float
) -> dict[str, Any]:
    """Requests whose tool exists but scores low are skipped: they would teach blind confidence."""
    rows, fits = [], []
    for item, padded in scored:
        logits = padded[: len(item.needs)]
        if not item.fits or ((item.needs >= 0) & (logits > _FOUND_LOGIT)).any():
            rows.append(confidence_inputs(item.features.astype(np.float32), logits))
            fits.append(item.fits)
    sample = np.array(rows, np.float32)
    network = _ConfidenceNetwork(sample)
    network.start_from(start)
    inputs, labels = torch.from_numpy(sample).to(_DEVICE), torch.tensor(fits).float().to(_DEVICE)
    weights = no_tool_weight + (1 - no_tool_weight) * labels

    def loss(at: Tensor) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(
            network(inputs[at]), labels[at], weights[at]
        )

    parts = torch.split(torch.randperm(len(labels)).to(_DEVICE), 512)
    _optimise(network, parts, loss, CONFIDENCE_EPOCHS, "Confidence")
    return network.arrays()


def _optimise(
    network: _Standardised,
    batches: Sequence[Any],
    loss: Callable[[Any], Tensor],
    epochs: int,
    name: str,
) -> None:
    updates = [at for _ in range(epochs) for at in torch.randperm(len(batches)).tolist()]
    optimizer = torch.optim.AdamW(network.to(_DEVICE).parameters(), weight_decay=0.1, fused=True)
    steps = max(len(updates), 20)  # With a warm-up of exactly one step, it divides by zero.
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, network.learning_rate, steps, pct_start=0.1
    )
    for at in tqdm(updates, name):
        optimizer.zero_grad()
        loss(batches[at]).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()


def _padded(lists: Sequence[Shortlist]) -> _Batch:
    count, size = len(lists), max(len(item.needs) for item in lists)
    features = np.zeros((count, size, lists[0].features.shape[1]), np.float16)
    relations = np.zeros((count, len(lists[0].relations), size, size), np.uint8)
    needs, targets = np.full((count, size), _PADDING), np.zeros((count, size), np.float32)
    for row, item in enumerate(lists):
        own = slice(len(item.needs))
        features[row, own], relations[row, :, own, own] = item.features, item.relations
        needs[row, own], targets[row, own] = item.needs, item.targets
    return _Batch(*(torch.from_numpy(a).to(_DEVICE) for a in (features, relations, needs, targets)))


def _ranking_loss(network: _ScoringNetwork, batch: _Batch) -> Tensor:
    """A listwise loss for each need, plus a pointwise loss that calibrates the scores.

    Of the tools that meet one need, all but the best are surplus: they rank below other needs'.
    """
    first, final = network(batch)
    logits = torch.cat([first, final], 1)  # List, member and stage, candidate.
    needs, targets = batch.needs[:, None], batch.targets[:, None]
    meets = needs[:, :, None] == torch.arange(_MOST_NEEDS, device=_DEVICE)[:, None]
    own = logits[:, :, None].masked_fill(~meets, -1e4)
    surplus = (meets & (own < own.amax(3, keepdim=True))).any(2)
    weights = (meets * targets[:, :, None]).amax(3)
    lesser = surplus[:, :, None] | (targets[:, :, None] < weights[..., None])
    rivals = lesser & ~meets & (needs != _PADDING)[:, :, None]
    wrong = logits[:, :, None].masked_fill(~rivals, -1e4).logsumexp(3)
    ordering = (nn.functional.softplus(wrong - own.logsumexp(3)) * weights).sum(2)
    ordering = ordering / weights.sum(2).clamp(1) ** 0.5
    wanted = targets * torch.where(surplus, _SURPLUS_TARGET, 1)
    each = nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    losses = (ordering + 0.5 * (each * (needs != _PADDING)).sum(2)).mean(0)
    return 0.3 * losses[: first.shape[1]].mean() + losses[first.shape[1] :].mean()
