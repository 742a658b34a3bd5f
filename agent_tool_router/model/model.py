"""`Model`, which holds a router's parts, and the map from its tools to their learned rows."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent_tool_router.encoding.calibration import Calibration
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.index.tool_index import ToolIndex
from agent_tool_router.index.top_k import Numbers, best_first
from agent_tool_router.model.encoded_hints import EncodedHints
from agent_tool_router.model.hint_index import HintIndex
from agent_tool_router.model.next_tool import NextTool
from agent_tool_router.model.priors import GENERAL, Priors
from agent_tool_router.model.ranker import HintRanker, Ranker
from agent_tool_router.model.replay_buffer import ReplayBuffer
from agent_tool_router.model.transitions import Transitions
from agent_tool_router.model.usage import UsageCentroids

_GENERAL_TOOLS = 30


@dataclass(frozen=True, eq=False)
class RowMap:
    """Maps tool numbers to the rows of a learned part, which may include removed tools."""

    rows: NDArray[np.intp]
    """For each tool of the catalog, its row in the part, or -1."""
    numbers: NDArray[np.intp]
    """The numbers of the tools that have a row."""

    @classmethod
    def of(cls, tool_index: ToolIndex, names: tuple[str, ...]) -> "RowMap":
        positions = {name: row for row, name in enumerate(names)}
        rows = np.array([positions.get(tool.name, -1) for tool in tool_index.tools], np.intp)
        return cls(rows, np.flatnonzero(rows >= 0))

    @functools.cached_property
    def live_rows(self) -> NDArray[np.intp]:
        """The row of each tool in `numbers`."""
        return self.rows[self.numbers]


@dataclass(frozen=True, eq=False)
class Model:
    """The immutable state behind a `Router`: all that is needed to rank, fit again or save."""

    encoder: Encoder
    calibration: Calibration
    ranker: Ranker
    tool_index: ToolIndex
    usage: UsageCentroids
    transitions: Transitions = field(default_factory=Transitions)
    next_tool: NextTool | None = None
    replay: ReplayBuffer | None = None
    priors: Priors | None = None
    """They belong to the encoder, so a model with another encoder has none."""
    hint_ranker: HintRanker | None = None
    """Only a model that is still being trained has none."""
    multilingual_ranker: Ranker | None = None
    """Takes the place of `ranker` for a request that the encoder does not read as English."""
    hints: EncodedHints | None = None
    sources: tuple[dict[str, Any], ...] = ()
    """The training data. Each source has a `name`, the `part` that it trained and a `count`."""
    loaded_from: dict[Path, Mapping[str, str]] = field(default_factory=dict)
    """The source folder's checksums at the last load or save. Derived models share this dict."""

    @classmethod
    def without_tools(
        cls,
        encoder: Encoder,
        calibration: Calibration,
        ranker: Ranker,
        sources: tuple[dict[str, Any], ...] = (),
        priors: Priors | None = None,
        hint_ranker: HintRanker | None = None,
    ) -> "Model":
        width = len(calibration.no_tool)
        tool_index, usage = ToolIndex.empty(width), UsageCentroids.empty(width)
        trained: dict[str, Any] = {"priors": priors, "hint_ranker": hint_ranker, "sources": sources}
        return cls(encoder, calibration, ranker, tool_index, usage, **trained)

    @functools.cached_property
    def hint_index(self) -> HintIndex | None:
        """None unless the hints bear on some tool of the catalog."""
        index = self.hints and HintIndex(self.hints, self.tool_index)
        return index if index and index.hinted.any() else None

    @functools.cached_property
    def general_tools(self) -> Numbers:
        """The tools that the widest range of tasks use, most general first."""
        if self.priors is None:
            return np.zeros(0, np.intp)
        scores = self.tool_index.dense.cosines(self.priors.tool_weights[:, GENERAL])
        return best_first(scores.round(5), _GENERAL_TOOLS, self.tool_index.tie_order)

    @functools.cached_property
    def usage_rows(self) -> RowMap:
        return RowMap.of(self.tool_index, self.usage.names)

    @functools.cached_property
    def next_tool_rows(self) -> RowMap:
        return RowMap.of(self.tool_index, self.next_tool.names if self.next_tool else ())

    def next_tool_applies(self, history: tuple[int, ...]) -> bool:
        """Whether the next-tool model should be used after this history."""
        if self.next_tool and self.next_tool.continues_only:
            return bool(history) and bool(self.next_tool_rows.rows[history[-1]] >= 0)
        return bool(len(self.next_tool_rows.numbers))

    def successors(self, number: int) -> dict[int, float]:
        """How often each tool of the catalog was called right after tool `number`."""
        numbers = self.tool_index.numbers
        counts = self.transitions.after(self.tool_index.tools[number].name)
        return {numbers[name]: count for name, count in counts.items() if name in numbers}
