"""An encoder that understands nothing, from which the ranker learns to fall back on words."""

from collections.abc import Sequence

import numpy as np

from agent_tool_router.encoding.calibration import Calibration
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.vectors import Vectors, unit
from agent_tool_router.index.signatures import KEYS, keys_of
from agent_tool_router.text.words import words

_WIDTH = 32


class WeakEncoder(Encoder):
    """Embeds a text as the sum of a short random vector for each of its words."""

    def __init__(self) -> None:
        super().__init__("random words")

    def _load(self) -> Vectors:
        return np.random.default_rng(0).standard_normal((KEYS, _WIDTH), np.float32)

    def _encode(self, texts: Sequence[str]) -> Vectors:
        return unit(np.array([self.model[[0, *keys_of(words(text))]].sum(0) for text in texts]))

    def calibrate(self) -> Calibration:
        """A sound encoder's scale, so that noise can look like a match."""
        return Calibration(0.0, 0.45, self.encode(["no tool"])[0])
