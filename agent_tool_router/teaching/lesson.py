"""One run of `teach`: what there is to ask, and what has been added so far."""

from collections.abc import Collection
from pathlib import Path

from agent_tool_router.hints import Hints
from agent_tool_router.router import Router
from agent_tool_router.teaching.answers import read_answer
from agent_tool_router.teaching.hints_file import HintsFile


class Lesson:
    def __init__(self, router: Router, path: Path, about: str = "") -> None:
        self.router, self.about = router, about
        self.file = HintsFile(path, router)
        self.added = Hints()
        self.unknown: dict[str, None] = {}
        """The names in the answers that are no tool's."""

    def take(self, text: str, asked: Collection[str]) -> None:
        """Save an answer's hints at once, so that a run that is cut off loses none."""
        answer = read_answer(text, asked, self.router)
        self.unknown |= dict.fromkeys(answer.unknown)
        self.added = self.added.joined(self.file.add(answer.hints))
