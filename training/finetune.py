"""Fine-tune a sentence encoder so that requests embed near the tools that they need."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from tqdm import tqdm

from agent_tool_router.text.clauses import Span
from agent_tool_router.text.passages import NO_TOOL_TEXT, tool_text
from training.batches import Batch, BatchMaker
from training.examples import NO_TOOL
from training.export import MAX_TOKENS
from training.material import Data

SCALE = 20.0
LEARNING_RATE = 1.2e-4
FROZEN_LAYERS = 1
_TOKENS_PER_PASS = {False: 1024, True: 24_000}
"""On a CPU, and on a GPU."""
# Above this cosine with the gold tool, another server's tool may be a false negative: mask it.
_TWIN_COSINE = 0.72
_CHECKPOINT_STEPS = 250


def load_base(name: str, revision: str | None = None) -> SentenceTransformer:
    """Load with eager attention, which is faster on a CPU for short texts."""
    return SentenceTransformer(
        name, revision=revision, model_kwargs={"attn_implementation": "eager"}
    )


def finetune(
    base: SentenceTransformer, data: Data, epochs: int, checkpoint: Path
) -> SentenceTransformer:
    """A tuned copy of `base`. An interrupted run resumes from `checkpoint`."""
    model = copy.deepcopy(base).eval()  # Dropout would take a seventh of the training time.
    bert: Any = model[0].auto_model
    for frozen in (bert.embeddings, *bert.encoder.layer[:FROZEN_LAYERS]):
        frozen.requires_grad_(False)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, LEARNING_RATE, (0.9, 0.98), weight_decay=0, fused=True)
    maker = BatchMaker(data)
    plan = [
        (batch, [NO_TOOL_TEXT, *map(maker.varied_text, batch.tools)], number == 0)
        for _ in range(epochs)
        for number, batch in enumerate(maker.epoch())
    ]
    families = torch.as_tensor(np.unique(maker.families, return_inverse=True)[1]).to(model.device)
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=model.device)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        start, latest, bank = state["step"], state["latest"], state["bank"]
    else:
        texts = [NO_TOOL_TEXT, *map(tool_text, maker.tools[1:])]
        latest = model.encode(
            texts, convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=True
        ).clone()
        start, bank = 0, latest
    progress = tqdm(range(start, len(plan)), "Fine-tuning", initial=start, total=len(plan))
    for step in progress:
        batch, tool_texts, opens_epoch = plan[step]
        if opens_epoch:
            # Refresh the whole memory bank at once, or the model learns to tell old vectors by age.
            bank = latest.clone()
        loss, tools = _loss(model, batch, tool_texts, bank, families)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 40, 1 - step / len(plan))
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        latest[[NO_TOOL, *batch.tools]] = tools
        progress.set_postfix(loss=f"{loss.item():.2f}", refresh=False)
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == len(plan):
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            partial = checkpoint.with_suffix(".partial")
            torch.save(state | {"step": step + 1, "latest": latest, "bank": bank}, partial)
            partial.replace(checkpoint)
    return model


def blend(
    tuned: SentenceTransformer, base: SentenceTransformer, share: float
) -> SentenceTransformer:
    """Interpolate the weights, `share` of the way from base to tuned, to limit forgetting."""
    model, start = copy.deepcopy(base), base.state_dict()
    model.load_state_dict({k: start[k].lerp(v, share) for k, v in tuned.state_dict().items()})
    return model


def embed_spans(
    model: SentenceTransformer, texts: list[str], spans: Sequence[Sequence[Span]]
) -> torch.Tensor:
    """For each text, the embedding of the whole and then of each span, padded with zeros.

    Texts go through the model in batches of similar length, to minimise padding.
    """
    bert: Any = model[0].auto_model
    longest = min(MAX_TOKENS, bert.config.max_position_embeddings)
    tokens = model.tokenizer(
        texts, truncation=True, max_length=longest, return_offsets_mapping=True
    )
    ids = tokens["input_ids"]
    bounds = np.zeros((len(texts), 1 + max(map(len, spans)), 2), np.int64)
    for number, own in enumerate(spans):
        bounds[number, : 1 + len(own)] = [(-1, len(texts[number])), *own]
    order = sorted(range(len(texts)), key=lambda number: -len(ids[number]))
    on_gpu = model.device.type == "cuda"
    has_bf16 = torch.cuda.is_bf16_supported() if on_gpu else torch.cpu._is_avx512_bf16_supported()
    parts, start = [], 0
    while start < len(order):
        width = len(ids[order[start]])
        chosen = order[start : start + _TOKENS_PER_PASS[on_gpu] // width]
        rows, ends = np.zeros((len(chosen), width), np.int64), np.full((len(chosen), 1, width), -1)
        for row, number in enumerate(chosen):
            rows[row, : len(ids[number])] = ids[number]
            ends[row, 0, : len(ids[number])] = [end for _, end in tokens["offset_mapping"][number]]
        inside = (bounds[chosen, :, :1] < ends) & (ends <= bounds[chosen, :, 1:])
        pooling = torch.from_numpy(inside).to(model.device)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=has_bf16):
            states = bert(torch.from_numpy(rows).to(model.device), pooling[:, 0])[0]
        parts.append(pooling.float() @ states.float())
        start += len(chosen)
    return torch.nn.functional.normalize(torch.cat(parts), dim=2)[np.argsort(order)]


def _loss(
    model: SentenceTransformer,
    batch: Batch,
    tool_texts: list[str],
    bank: torch.Tensor,
    families: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Contrastive loss over the batch's tools, plus one over the memory bank of all tools.

    Also returns the embeddings of the batch's tools.
    """
    examples = batch.examples
    spans = [sorted({span for need in e.needs for span in need.spans}) for e in examples]
    texts = [*tool_texts, *(example.text for example in examples)]
    vectors = embed_spans(model, texts, [*[()] * len(tool_texts), *spans])
    tools, messages = vectors[: len(tool_texts), 0], vectors[len(tool_texts) :]
    needs = [need for example in examples for need in example.needs]
    owners = [number for number, example in enumerate(examples) for _ in example.needs]
    choices = [
        [1 + spans[owner].index(span) for span in need.spans] or [0]
        for owner, need in zip(owners, needs, strict=True)
    ]
    first = torch.tensor([need.tools[0] for need in needs], device=bank.device)
    options = messages[owners]
    nearness = (options.detach() @ bank[first, :, None])[..., 0]
    chosen = nearness.masked_fill(~_marked(choices, nearness.shape[1], bank), -2).argmax(1)
    queries = options[torch.arange(len(needs)), chosen]
    right = _marked([need.tools for need in needs], len(bank), bank)
    twins = (bank[first] @ bank.T > _TWIN_COSINE) & (families[first, None] != families)
    masked = (twins | _marked([need.spared for need in needs], len(bank), bank)) & ~right
    columns = torch.tensor([NO_TOOL, *batch.tools], device=bank.device)
    near = _softmax_loss(queries @ tools.T, right[:, columns], masked[:, columns])
    far = _softmax_loss(queries @ bank.T, right, masked)
    weights = torch.tensor([need.weight for need in needs], device=bank.device)
    return ((near + 0.4 * far) * weights).sum() / len(examples), tools.detach()


def _marked(rows: Sequence[Sequence[int]], width: int, beside: torch.Tensor) -> torch.Tensor:
    """A mask that is true at the columns that each row lists."""
    mask = torch.zeros(len(rows), width, dtype=torch.bool, device=beside.device)
    owners = np.arange(len(rows)).repeat(list(map(len, rows)))
    mask[owners, np.array([column for row in rows for column in row], np.int64)] = True
    return mask


def _softmax_loss(cosines: torch.Tensor, right: torch.Tensor, masked: torch.Tensor) -> torch.Tensor:
    logits = (SCALE * cosines).masked_fill(masked, -1e4)
    loss = logits.logsumexp(1) - logits.masked_fill(~right, -1e4).logsumexp(1)
    return loss * right.any(1)
