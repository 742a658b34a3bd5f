"""Train a multilingual student to give the English encoder's embeddings."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from torch import Tensor, nn
from tqdm import tqdm

from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.text.passages import NO_TOOL_TEXT, tool_text
from training.corpora.translations import Translation
from training.finetune import SCALE, embed_spans
from training.material import Data
from training.multilingual.pairs import Pair, PairMaker

EPOCHS = 2
LEARNING_RATE, WORD_LEARNING_RATE = 1.3e-4, 7e-4
_WARM_UP_TEXTS, _ENGLISH_PER_EPOCH, _HEAD_TEXTS = 24_000, 6000, 3000
# English alone would pull the lower layers, in which languages meet, towards English.
_FROZEN_FOR_ENGLISH = 4
_TOKENS_PER_STEP, _TYPICAL_ROWS = 1000, 50
_COSINE_WEIGHT, _SPAN_WEIGHT = 8.0, 0.5


class Student(nn.Module):
    """A sentence encoder, and a linear head that turns its space into the teacher's."""

    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model.eval()  # As in fine-tuning, dropout is not worth its time.
        bert: Any = model[0].auto_model
        self.bert = bert
        self.head = nn.Parameter(torch.eye(bert.config.hidden_size, device=model.device))

    def forward(self, pairs: Sequence[Pair]) -> Tensor:
        vectors = embed_spans(self.model, [p.text for p in pairs], [p.spans for p in pairs])
        return nn.functional.normalize(vectors @ self.head, dim=2)


class Distillation:
    def __init__(self, student: Student, teacher: Encoder, data: Data) -> None:
        self.student, self._teacher, self._random = student, teacher, random.Random(0)
        self._pairs = PairMaker(data, self._random)
        tools = teacher.embed_tools([NO_TOOL_TEXT, *map(tool_text, data.tools)])
        self._tools = torch.from_numpy(tools).to(student.head.device)

    def run(self, translations: Sequence[Translation], checkpoint: Path) -> None:
        """A stage on English and then `EPOCHS` on translations. It resumes after a whole stage."""
        done = 0
        if checkpoint.exists():
            done, weights = torch.load(checkpoint, map_location=self.student.head.device)
            self.student.load_state_dict(weights)
        for stage in range(done, 1 + EPOCHS):
            self._random.seed(stage)
            if stage:
                self.learn_translations(translations)
            else:
                self.learn_english()
            partial = checkpoint.with_suffix(".partial")
            torch.save((stage + 1, self.student.state_dict()), partial)
            partial.replace(checkpoint)

    def learn_english(self) -> None:
        pairs, bert = self._pairs.in_english(_WARM_UP_TEXTS), self.student.bert
        self._fit_head(pairs[:_HEAD_TEXTS])
        for frozen in (bert.embeddings, *bert.encoder.layer[:_FROZEN_FOR_ENGLISH]):
            frozen.requires_grad_(False)
        self._train(pairs, "English")

    def learn_translations(self, translations: Sequence[Translation]) -> None:
        pairs = [pair for one in translations for pair in self._pairs.of_language(one)]
        self.student.requires_grad_(True)
        self._train(pairs + self._pairs.in_english(_ENGLISH_PER_EPOCH), "Translations")

    @torch.no_grad()
    def _fit_head(self, pairs: Sequence[Pair]) -> None:
        """Start from the best linear map, by ridge regression."""
        own, wanted = self.student(pairs)[:, 0], self._targets(pairs)[:, 0]
        ridge = 0.1 * torch.eye(own.shape[1], device=own.device)
        self.student.head.data = torch.linalg.solve(own.T @ own + ridge, own.T @ wanted)

    def _train(self, pairs: Sequence[Pair], name: str) -> None:
        words = self.student.bert.embeddings.word_embeddings
        words.sparse = True  # A step touches a few hundred of its 250,000 rows.
        dense = [p for p in self.student.parameters() if p.requires_grad and p is not words.weight]
        optimizers = {
            torch.optim.AdamW(dense, betas=(0.9, 0.98), weight_decay=0, fused=True): LEARNING_RATE,
            torch.optim.SparseAdam([words.weight], betas=(0.9, 0.98)): WORD_LEARNING_RATE,
        }
        batches = self._batches(pairs)
        for step, batch in enumerate(progress := tqdm(batches, name)):
            loss = self._loss(batch)
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(dense, 1.0)
            for optimizer, rate in optimizers.items():
                optimizer.param_groups[0]["lr"] = rate * min(
                    (step + 1) / 40, 1, 1.5 * (1 - step / len(batches))
                )
                optimizer.step()
                optimizer.zero_grad()
            progress.set_postfix(loss=f"{loss.item():.2f}", refresh=False)

    def _batches(self, pairs: Sequence[Pair]) -> list[list[Pair]]:
        """Pairs of about one length share a batch, to minimise padding."""
        lengths = list(map(len, self.student.model.tokenizer([p.text for p in pairs]).input_ids))
        batches: list[list[Pair]] = [[]]
        for at in sorted(range(len(pairs)), key=lambda at: lengths[at] + self._random.random()):
            if batches[-1] and (len(batches[-1]) + 1) * lengths[at] > _TOKENS_PER_STEP:
                batches.append([])
            batches[-1].append(pairs[at])
        self._random.shuffle(batches)
        return batches

    def _targets(self, pairs: Sequence[Pair]) -> Tensor:
        """The teacher's embeddings, padded with zeros as the student's are."""
        shape = len(pairs), 1 + max(len(pair.spans) for pair in pairs), self._tools.shape[1]
        targets = np.zeros(shape, np.float32)
        for row, pair in zip(targets, pairs, strict=True):
            row[: 1 + len(pair.spans)] = self._teacher.encode_spans(
                pair.english, pair.english_spans
            )
        return torch.from_numpy(targets).to(self._tools.device)

    def _loss(self, pairs: Sequence[Pair]) -> Tensor:
        """The distance from the teacher's embedding, and from its softmax over the tools."""
        wanted = self._targets(pairs)
        present = wanted.any(2)
        weights = torch.where(present.nonzero()[:, 1] > 0, _SPAN_WEIGHT, 1.0)
        own, wanted = self.student(pairs)[present], wanted[present]
        ours, theirs = ((SCALE * side @ self._tools.T).log_softmax(1) for side in (own, wanted))
        divergence = (theirs.exp() * (theirs - ours)).sum(1)
        distance = 1 - (own * wanted).sum(1)
        losses: Tensor = weights * (_COSINE_WEIGHT * distance + divergence)
        return losses.sum() / _TYPICAL_ROWS
