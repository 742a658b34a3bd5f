"""The result of solving a task."""

from collections.abc import Mapping
from dataclasses import dataclass

from agent_tool_router.solver.errors import SolverError

PHASES = ("understand", "retrieve", "write", "solve")


@dataclass(frozen=True, slots=True)
class Usage:
    """The calls to the LLM in one phase, and their tokens as the provider counted them."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True, slots=True)
class Solution:
    answer: str
    steps: tuple[str, ...]
    reused: tuple[str, ...]
    """The tools that were found, among the caller's and in the store."""
    written: tuple[str, ...]
    usage: Mapping[str, Usage]
    """For each of the phases: understand, retrieve, write and solve."""

    @property
    def tokens(self) -> int:
        return sum(usage.tokens for usage in self.usage.values())


class UnsolvedError(SolverError):
    """The solver gave up. `solution` has an empty answer, and records the work and tokens spent."""

    def __init__(self, reason: str, solution: Solution) -> None:
        super().__init__(reason, solution)
        self.solution = solution

    def __str__(self) -> str:
        return str(self.args[0])
