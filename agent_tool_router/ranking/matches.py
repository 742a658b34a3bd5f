"""What `Router.rank` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from agent_tool_router.tools import Tool


@dataclass(frozen=True, slots=True)
class Match:
    tool: Tool
    score: float
    """The chance that the request needs this tool. Scores compare across requests."""
    signals: Mapping[str, float]
    """Each signal's share of the score. They sum to 1."""
    score_without_results: float | None = None
    """Set if the latest results raised the tool."""

    @property
    def name(self) -> str:
        return self.tool.name


class Ranking(list[Match]):
    """The matches, best first. `confidence` is the chance that the catalog has a tool that fits."""

    def __init__(self, matches: Iterable[Match] = (), confidence: float = 0.0) -> None:
        super().__init__(matches)
        self.confidence = confidence

    @property
    def no_tool_fits(self) -> bool:
        return self.confidence < 0.5
