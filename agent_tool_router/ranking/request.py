"""A request, read into the vectors and terms that the signals compare."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Request:
    query: str
    context: tuple[str, ...]
    """The latest messages that are not blank, oldest first."""
    history: tuple[int, ...]
    """The numbers in the catalog of the tools called so far."""
