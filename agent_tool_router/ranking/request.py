"""The input to ranking: a query, its context and its history."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Request:
    query: str
    context: tuple[str, ...]
    """The latest messages that are not blank, oldest first."""
    history: tuple[int, ...]
    """The tools called so far, oldest first, by their numbers in the tool index."""
