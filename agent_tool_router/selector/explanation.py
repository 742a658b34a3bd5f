"""What `Selector.explain` returns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class OfferedTool:
    name: str
    reason: str
    """One of "picked", "forced", "called", "found", "always", "search", "provider's" and "all"."""
    score: float | None
    """The chance that the step needs it, if it was ranked. A strategy's picks have 1."""
    tokens: int

    def __str__(self) -> str:
        return f"{self.name} ({self.reason}{'' if self.score is None else f' {self.score:.2g}'})"


@dataclass(frozen=True, slots=True)
class Explanation:
    """What is offered at a step, and why. It holds no text of the conversation."""

    offered: tuple[OfferedTool, ...]
    decision: str
    """Why the list has this size, or why it stays or changes."""
    catalog_tools: int
    catalog_tokens: int

    @property
    def tokens(self) -> int:
        return sum(tool.tokens for tool in self.offered)

    def __str__(self) -> str:
        listed = ", ".join(str(tool) for tool in self.offered if tool.reason != "all")
        return (
            f"{len(self.offered)} of {self.catalog_tools} tools, {self.tokens:,} of "
            f"{self.catalog_tokens:,} tokens; {self.decision}. {listed}"
        ).rstrip()
