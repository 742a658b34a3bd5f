"""Fine-tune a sentence encoder so that requests embed near the tools that they need."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from tqdm import tqdm

from agent_tool_router.text.passages import NO_TOOL_TEXT, tool_text
from training.batches import NO_TOOL, Batch, BatchMaker, Example
from training.material import Material

SCALE = 20.0
LEARNING_RATE = 1.2e-4
FROZEN_LAYERS = 1
MAX_TOKENS = 80
_TOKENS_PER_PASS = 384
# Above this cosine with the gold tool, another server's tool may be a false negative: mask it.
_TWIN_COSINE = 0.72
_CHECKPOINT_STEPS = 100


def load_base(name: str, revision: str | None = None) -> SentenceTransformer:
    """Load with eager attention, which is faster on a CPU for short texts."""
    return SentenceTransformer(
        name, revision=revision, model_kwargs={"attn_implementation": "eager"}
    )


def finetune(
    base: SentenceTransformer, materials: Sequence[Material], epochs: int, checkpoint: Path
) -> SentenceTransformer:
    """A tuned copy of `base`. An interrupted run resumes from `checkpoint`."""
    model = copy.deepcopy(base).eval()  # Dropout would take a seventh of the training time.
    bert: Any = model[0].auto_model
    for frozen in (bert.embeddings, *bert.encoder.layer[:FROZEN_LAYERS]):
        frozen.requires_grad_(False)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, LEARNING_RATE, (0.9, 0.98), weight_decay=0, fused=True)
    maker = BatchMaker(materials)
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
        vectors = _embed(model, tool_texts + [example.text for example in batch.examples])
        tools, queries = vectors[: len(tool_texts)], vectors[len(tool_texts) :]
        loss = _loss(batch, queries, tools, bank, families)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 40, 1 - step / len(plan))
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        latest[[NO_TOOL, *batch.tools]] = tools.detach()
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


def _embed(model: SentenceTransformer, texts: list[str]) -> torch.Tensor:
    """Embed texts in batches of similar length, to minimise padding."""
    ids = model.tokenizer(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"]
    order = sorted(range(len(texts)), key=lambda number: -len(ids[number]))
    on_gpu = model.device.type == "cuda"
    has_bf16 = torch.cuda.is_bf16_supported() if on_gpu else torch.cpu._is_avx512_bf16_supported()
    parts, start = [], 0
    while start < len(order):
        count = len(order) if on_gpu else _TOKENS_PER_PASS // len(ids[order[start]])
        rows = [ids[number] for number in order[start : start + count]]
        features = model.tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(model.device)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=has_bf16):
            parts.append(model(dict(features))["sentence_embedding"].float())
        start += count
    return torch.nn.functional.normalize(torch.cat(parts))[torch.tensor(order).argsort()]


def _loss(
    batch: Batch,
    queries: torch.Tensor,
    tools: torch.Tensor,
    bank: torch.Tensor,
    families: torch.Tensor,
) -> torch.Tensor:
    """Contrastive loss over the batch's tools, plus one over the memory bank of all tools."""
    owners, right, masked = _labels(batch.examples, bank, families)
    weights = torch.bincount(owners)[owners] ** -0.5
    columns = [NO_TOOL, *batch.tools]
    near = _softmax_loss((queries @ tools.T)[owners], right[:, columns], masked[:, columns])
    far = _softmax_loss((queries @ bank.T)[owners], right, masked)
    return ((near + 0.4 * far) * weights).sum() / len(queries)


def _labels(
    examples: Sequence[Example], bank: torch.Tensor, families: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """For each need: its example, its positives, and the tools to mask as false negatives."""
    needs = [(number, need) for number, example in enumerate(examples) for need in example.needs]
    owners = torch.tensor([number for number, _ in needs], device=bank.device)
    right = torch.zeros(len(needs), len(bank), dtype=torch.bool, device=bank.device)
    for row, (_, need) in enumerate(needs):
        right[row, need] = True
    first = [need[0] for _, need in needs]
    twins = (bank[first] @ bank.T > _TWIN_COSINE) & (families[first, None] != families)
    same_example = (owners[:, None] == owners).float()
    return owners, right, (twins | (same_example @ right.float() > 0)) & ~right


def _softmax_loss(cosines: torch.Tensor, right: torch.Tensor, masked: torch.Tensor) -> torch.Tensor:
    logits = (SCALE * cosines).masked_fill(masked, -1e4)
    loss = logits.logsumexp(1) - logits.masked_fill(~right, -1e4).logsumexp(1)
    return loss * right.any(1)
