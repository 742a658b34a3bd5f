"""Two encoders that share one vector space: a fast one for English, and one for the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from agent_tool_router.encoding.detector import Detector
from agent_tool_router.encoding.encoder import Encoder, checksums_of, identity_of
from agent_tool_router.encoding.onnx_encoder import OnnxEncoder
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.text.clauses import Span


class MultilingualEncoder(Encoder):
    """Gives each text to the encoder for its language. `other` loads when one first needs it."""

    def __init__(self, english: OnnxEncoder, other: OnnxEncoder, detector_file: bytes) -> None:
        encoders = {"english": english.identity, "other": other.identity}
        super().__init__(identity_of(encoders | checksums_of({"detector": detector_file})))
        self.english, self.other, self.detector = english, other, Detector(detector_file)

    def __reduce__(self) -> tuple[Any, ...]:
        return MultilingualEncoder, (self.english, self.other, self.detector.file)

    def reads_as_english(self, text: str) -> bool:
        return self.detector.is_english(text)

    def _load(self) -> None:
        """Nothing to load: the two encoders hold their models."""

    def _encode(self, texts: Sequence[str]) -> Vectors:
        is_english = np.array(list(map(self.reads_as_english, texts)))
        groups = {self.english: is_english.nonzero()[0], self.other: (~is_english).nonzero()[0]}
        parts = [
            e.encode([texts[at] for at in own.tolist()]) for e, own in groups.items() if len(own)
        ]
        return np.concatenate(parts)[np.concatenate(list(groups.values())).argsort()]

    def _encode_spans(self, text: str, spans: Sequence[Span]) -> Vectors:
        encoder = self.english if self.reads_as_english(text) else self.other
        return encoder.encode_spans(text, spans)
