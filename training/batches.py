"""Batches for fine-tuning, in which a text's negatives are tools that could be beside its own."""

import dataclasses
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator

from agent_tool_router.text.passages import tool_text
from agent_tool_router.tools import Tool
from training.corpora.runs import Catalog
from training.examples import NO_TOOL, Example, ExampleMaker
from training.material import Data

_REQUESTS_PER_VISIT = 5
_TOOLS_PER_GROUP = 14
_REQUESTS_PER_BATCH, _TURNS_PER_BATCH = 64, 22
_JOINED_PER_BATCH, _BURIED_PER_BATCH, _UNUSED_TOOLS_PER_BATCH = 6, 3, 30


@dataclasses.dataclass
class Batch:
    tools: list[int] = dataclasses.field(default_factory=list)
    examples: list[Example] = dataclasses.field(default_factory=list)


class BatchMaker:
    def __init__(self, data: Data, seed: int = 0) -> None:
        self.random = random.Random(seed)
        self.tools = [Tool("none")]
        self.families = ["none"]
        self._numbers: dict[tuple[str, str], int] = {}
        self._cases = []
        for material in data.materials:
            named = {n for c in material.cases for names in (*c.gold, c.history) for n in names}
            numbers = self._add((t for t in material.tools if t.name in named), material.source)
            self._cases += [(case, numbers) for case in material.cases]
        self._catalogs = [(each, self._add(each.tools, each.name)) for each in data.catalogs]
        self._cases += [(case, numbers) for c, numbers in self._catalogs for case in c.searches]
        self._pastes = data.pastes
        self._maker = ExampleMaker(self.tools, data.pastes, self.random)

    def _add(self, tools: Iterable[Tool], source: str) -> dict[str, int]:
        """Number these tools. One that is in several catalogs has one number."""
        numbers = {}
        for tool in tools:
            key = tool.name, tool.description
            if key not in self._numbers:
                self._numbers[key] = len(self.tools)
                self.tools.append(tool)
                self.families.append(tool.server or source)
            numbers[tool.name] = self._numbers[key]
        return numbers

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
        batches = self._of_requests()
        batches += [batch for pair in self._catalogs for batch in self._of_runs(*pair)]
        self.random.shuffle(batches)
        return batches

    def _of_requests(self) -> list[Batch]:
        by_tool: dict[int, list[Example]] = defaultdict(list)
        for case, numbers in self._cases:
            for example in self._maker.of_case(case, numbers):
                by_tool[self.random.choice(self.random.choice(example.needs).tools)].append(example)
        no_tool = by_tool.pop(NO_TOOL, [])
        batches = [Batch()]
        for group in self._groups(by_tool):
            if len(batches[-1].examples) >= _REQUESTS_PER_BATCH:
                batches.append(Batch())
            batches[-1].tools += [tool for tool in group.tools if tool not in batches[-1].tools]
            batches[-1].examples += group.examples
        for batch in batches:
            batch.examples += self._composed(batch.examples)
        for example in no_tool:
            self.random.choice(batches).examples.append(example)
        return batches

    def _composed(self, examples: list[Example]) -> list[Example]:
        """Longer messages made of short requests, in which each clause's tool is known."""
        short = [e for e in examples if len(e.needs) == 1 and " | " not in e.text]
        if len(short) < 4:
            return []
        draw, maker = self.random, self._maker
        several = (draw.sample(short, draw.randint(2, 4)) for _ in range(_JOINED_PER_BATCH))
        hidden = draw.sample(short, _BURIED_PER_BATCH) if self._pastes else []
        return [*map(maker.said_together, several), *map(maker.in_a_paste, hidden)]

    def _of_runs(self, catalog: Catalog, numbers: dict[str, int]) -> Iterator[Batch]:
        turns = self.random.sample(catalog.turns, len(catalog.turns))
        count = -(-len(turns) // _TURNS_PER_BATCH)
        for some in (turns[start::count] for start in range(count)):
            examples = [example for turn in some for example in self._maker.of_turn(turn, numbers)]
            tools = {tool for e in examples for need in e.needs for tool in need.tools}
            tools.update(self.random.choices(list(numbers.values()), k=_UNUSED_TOOLS_PER_BATCH))
            yield Batch(sorted(tools - {NO_TOOL}), examples)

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
