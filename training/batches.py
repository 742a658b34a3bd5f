"""Batches for fine-tuning, in which a request's negatives are other tools of the same server."""

import dataclasses
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.text.passages import passage, situation_text, tool_text
from agent_tool_router.tools import Tool
from training.material import Material

NO_TOOL = 0
"""The number of the dummy "no tool" text, which requests that need no tool should match."""
_REQUESTS_PER_VISIT = 5
_TOOLS_PER_GROUP = 14
_REQUESTS_PER_BATCH = 64


@dataclasses.dataclass(frozen=True)
class Example:
    text: str
    needs: list[list[int]]
    """For each need, the numbers of the tools that meet it."""


@dataclasses.dataclass
class Batch:
    tools: list[int] = dataclasses.field(default_factory=list)
    examples: list[Example] = dataclasses.field(default_factory=list)


class BatchMaker:
    def __init__(self, materials: Sequence[Material], seed: int = 0) -> None:
        self.random = random.Random(seed)
        self.tools = [Tool("none")]
        self.families = ["none"]
        self._cases: list[tuple[Case, dict[str, int]]] = []
        for material in materials:
            named = {n for c in material.cases for names in (*c.gold, c.history) for n in names}
            numbers = {}
            for tool in (tool for tool in material.tools if tool.name in named):
                numbers[tool.name] = len(self.tools)
                self.tools.append(tool)
                self.families.append(tool.server or material.source)
            self._cases += [(case, numbers) for case in material.cases]

    def varied_text(self, number: int) -> str:
        """A tool's text, with its server, description or parameters dropped at random."""
        tool, draw = self.tools[number], self.random.random()
        folded = f"{tool.server or ''} {tool.bare_name}"
        return tool_text(
            Tool(
                self.random.choices((tool.name, tool.bare_name, folded), (6, 3, 1))[0],
                tool.description if draw > 0.06 else "",
                tool.parameters if draw > 0.3 else {},
            )
        )

    def epoch(self) -> list[Batch]:
        by_tool: dict[int, list[Example]] = defaultdict(list)
        for case, numbers in self._cases:
            for example in self._examples(case, numbers):
                by_tool[self.random.choice(self.random.choice(example.needs))].append(example)
        no_tool = by_tool.pop(NO_TOOL, [])
        batches = [Batch()]
        for group in self._groups(by_tool):
            if len(batches[-1].examples) >= _REQUESTS_PER_BATCH:
                batches.append(Batch())
            batches[-1].tools += [tool for tool in group.tools if tool not in batches[-1].tools]
            batches[-1].examples += group.examples
        for example in no_tool:
            self.random.choice(batches).examples.append(example)
        return batches

    def _examples(self, case: Case, numbers: dict[str, int]) -> Iterator[Example]:
        needs = [[numbers[name] for name in need] for need in case.gold]
        if not needs:
            if case.kind == "none":
                yield Example(passage(case.query), [[NO_TOOL]])
            return
        if not case.context or (case.kind == "switch" and self.random.random() < 0.4):
            yield Example(passage(case.query), needs)
        if case.context:
            knows_history = case.history and self.random.random() < 0.75
            last = self.tools[numbers[case.history[-1]]] if knows_history else None
            yield Example(situation_text(case.query, case.context, last), needs)

    def _groups(self, by_tool: dict[int, list[Example]]) -> list[Batch]:
        """Group tools by server, with several requests each, so that one encoding serves many."""
        rounds: dict[tuple[str, int], list[Batch]] = defaultdict(list)
        for tool, examples in by_tool.items():
            self.random.shuffle(examples)
            visits = max(1, round(len(examples) / _REQUESTS_PER_VISIT))
            for visit in range(visits):
                rounds[self.families[tool], visit].append(Batch([tool], examples[visit::visits]))
        groups = []
        for siblings in rounds.values():
            self.random.shuffle(siblings)
            count = -(-len(siblings) // _TOOLS_PER_GROUP)
            for part in (siblings[start::count] for start in range(count)):
                examples = [example for sibling in part for example in sibling.examples]
                groups.append(Batch([sibling.tools[0] for sibling in part], examples))
        self.random.shuffle(groups)
        return groups
