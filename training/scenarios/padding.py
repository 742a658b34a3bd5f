"""Data augmentation: pad tools with irrelevant text, so that the ranker learns to ignore it."""

import dataclasses
import random
from collections.abc import Sequence

from agent_tool_router.common.limits import MAX_NAME_CHARS
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.text.words import name_text
from agent_tool_router.tools import Tool

_SHORTEST, _LONGEST = 400, 80_000
_VAGUE_NAMES = ("helper", "assistant", "do_task", "universal_tool", "handle", "misc", "guide")


class Padding:
    """Pads one catalog with its own text, its requests, or the lists of texts in `unrelated`."""

    def __init__(
        self,
        rng: random.Random,
        tools: Sequence[Tool],
        cases: Sequence[Case],
        unrelated: Sequence[Sequence[str]],
    ) -> None:
        self._random = rng
        self._names = [name_text(tool.bare_name) for tool in tools]
        descriptions = [tool.description[:200] for tool in tools]
        self._copied = [self._names, descriptions, [*self._names, *descriptions]]
        self._unrelated = unrelated
        self._sources = [*unrelated, *unrelated, *self._copied, [case.query for case in cases]]

    def added_to(self, tool: Tool) -> Tool:
        texts = self._texts(self._random.choice(self._sources))
        if self._random.random() < 0.85:
            return dataclasses.replace(tool, description=" ".join([tool.description, *texts]))
        options = {f"option_{at}": {"description": text} for at, text in enumerate(texts)}
        schema = {"allOf": [tool.parameters, {"properties": options}]}
        return dataclasses.replace(tool, parameters=schema)

    def around(self, name: str, jobs: Sequence[Tool]) -> Tool:
        """Merge `jobs` into one tool, with their descriptions scattered among unrelated text."""
        texts = self._texts(self._random.choice(self._unrelated), longest=_LONGEST // 8)
        for job in jobs:
            index = self._random.randint(min(4, len(texts)), len(texts))
            texts.insert(index, f"{name_text(job.bare_name)}: {job.description[:200]}")
        return Tool(name, " ".join(texts))

    def filler_tools(self) -> list[Tool]:
        """Up to two distractor tools, made only of padding."""
        tools = []
        for name in self._random.sample(_VAGUE_NAMES, self._random.randrange(3)):
            text = " ".join(self._texts(self._random.choice([*self._sources, *self._copied])))
            if self._random.random() < 0.1:
                name = "_".join(self._texts(self._names))[:MAX_NAME_CHARS]
            tools.append(Tool(name, text))
        return tools

    def _texts(self, source: Sequence[str], longest: int = _LONGEST) -> list[str]:
        room = int(_SHORTEST * (longest / _SHORTEST) ** self._random.random() ** 1.5)
        texts = []
        while room > 0:
            texts.append(self._random.choice(source)[:room])
            room -= len(texts[-1]) + 1
        return texts
