"""The catalogs and requests that the ranker is trained on.

They cover the range of real use: one tool or thousands, with servers or without, with logs that
cover some tools, all or none, and with requests that no tool of the catalog fits.
"""

import dataclasses
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case, position, step_cases
from agent_tool_router.learning.fit import fit_counts
from agent_tool_router.model.model import Model
from agent_tool_router.text.passages import tool_text
from agent_tool_router.text.words import name_text, words
from agent_tool_router.tools import Tool
from training.corpora import dialogues
from training.corpora.apis import in_a_crowd
from training.corpora.corpus import in_order
from training.corpora.requests import batch_of, pooled_tools
from training.corpora.servers import well_known_tools
from training.material import Material
from training.padding import Padding
from training.renaming import as_functions, renamed

Scenario = tuple[Model, list[Case]]
Item = TypeVar("Item")
_TALK_KINDS = ("opening", "followup")
_BOILERPLATE = (
    "This function belongs to a suite that is maintained in house.",
    "Callers must follow the usage policy, which may change without notice.",
    "Each call counts against the limits of the account.",
    "Read the notes below with care before you rely on the result.",
    "It behaves alike in every supported environment and version.",
    "Inputs are validated first, and problems are reported in the usual way.",
)


def as_trace(case: Case) -> Trace:
    calls = in_order(need[0] for need in case.gold)
    return Trace(case.query, calls, case.context, case.history, case.task)


class Scenarios:
    """Yields catalogs built on the empty model `base`, with `share` of the requests."""

    def __init__(self, base: Model, materials: Sequence[Material], share: float = 1.0) -> None:
        self.base, self.share, self.random = base, share, random.Random(0)
        own, made_up, *self.public = [
            dataclasses.replace(m, cases=self._some(m.cases)) for m in materials
        ]
        self.api_tools = made_up.tools
        self.api_requests = [case for case in made_up.cases if case.kind not in _TALK_KINDS]
        self.api_talks = [c for c in made_up.cases if c.kind in _TALK_KINDS and c.gold]
        self.no_tool = [case for case in own.cases if case.kind == "none"]
        answered = [case for case in own.cases if case.gold]
        self.well_known = [case for case in answered if batch_of(case).startswith("mcp")]
        self.toucan = [case for case in answered if not batch_of(case).startswith("mcp")]

    def __iter__(self) -> Iterator[Scenario]:
        toucan = pooled_tools(self.toucan)
        for tools, cases in ((toucan, self.toucan), (well_known_tools(), self.well_known)):
            yield self._scenario(tools, cases)
            yield from self._by_server(tools, cases, size=40)
            half = [tool for tool in tools if position(f"half {tool.server}") < 0.5]
            yield self._scenario(half, self._sample(cases, 0.6))
            yield from self._with_logs(tools, self._sample(cases, 0.8))
        yield from self._by_server(toucan, self.toucan, size=250)
        yield from self._tiny(toucan, self._sample(self.toucan, 0.2))
        yield self._scenario([*toucan, *well_known_tools()], self.well_known)
        yield from self._without_servers(toucan, self.toucan)
        yield from self._beside_servers(toucan, self.toucan)
        yield from self._beside_servers(self.api_tools, self._sample(self.api_requests, 0.5))
        for size in (15, 60, 120):
            yield from self._beside_servers(self.api_tools, self.api_talks, size)
        yield from self._by_server(self.api_tools, self.api_talks, size=40)
        yield from self._made_up_apis(toucan)
        alone = [case for case in self.toucan if len(case.gold) == 1 and not case.context]
        yield from self._with_buried_descriptions(toucan, alone)
        yield from self._with_jargon(toucan, alone)
        yield from self._with_padded_tools(toucan, self._sample(self.toucan, 0.7))
        yield from self._with_padded_tools(self.api_tools, self._sample(self.api_requests, 0.8))
        yield from self._with_many_jobs(toucan, self._sample(alone, 0.3))
        yield from self._with_many_jobs(self.api_tools, self._sample(self.api_requests, 0.4))
        for material in self.public:
            yield self._scenario(material.tools, material.cases)
            yield from self._tiny(material.tools, self._sample(material.cases, 0.1))
            if len(material.tools) < 300:
                yield from self._with_logs(material.tools, material.cases)
        yield self._logs_without_descriptions()

    def _some(self, cases: Iterable[Case]) -> list[Case]:
        return [case for case in cases if position(f"share {case.task}") < self.share]

    def _sample(self, items: Sequence[Item], share: float) -> list[Item]:
        return [item for item in items if self.random.random() < share]

    def _model(self, tools: Sequence[Tool]) -> Model:
        catalog = self.base.tool_index.edited(tools, (), self.base.encoder)
        return dataclasses.replace(self.base, tool_index=catalog)

    def _scenario(self, tools: Sequence[Tool] | Model, cases: Sequence[Case]) -> Scenario:
        model = tools if isinstance(tools, Model) else self._model(tools)
        names = list(model.tool_index.numbers)
        idle = self._sample(self.no_tool, 0.07 * len(cases) / len(self.no_tool))
        return model, [self._varied(case, names, cases) for case in (*cases, *idle)]

    def _varied(self, case: Case, names: Sequence[str], others: Sequence[Case]) -> Case:
        """Randomly drop, advance or replace the context and history, as real callers' vary."""
        draw, replace = self.random.random(), dataclasses.replace
        if len(case.gold) > 1 and self.random.random() < 0.25:
            done = self.random.randrange(1, len(case.gold))
            history = (*case.history, *as_trace(case).tools[:done])
            return replace(case, history=history, gold=case.gold[done:])
        if case.context:
            if draw < 0.25:
                return replace(case, history=())
            return replace(case, context=()) if draw < 0.35 else case
        if draw > 0.88:
            return replace(case, history=tuple(self.random.choices(names, k=2)))
        if draw > 0.86 and case.gold:
            return replace(case, history=case.gold[0][:1])
        if draw > (0.83 if case.gold else 0.7):
            other = self.random.choice(others)
            history = (*other.history, *as_trace(other).tools)
            return replace(case, context=(*other.context, other.query), history=history)
        return case

    def _by_server(
        self, tools: Sequence[Tool], cases: Sequence[Case], size: int
    ) -> Iterator[Scenario]:
        for group, inside in self._groups(tools, cases, size):
            yield self._scenario(
                group, inside + self._sample(cases, 0.2 * len(inside) / len(cases))
            )

    def _groups(
        self, tools: Sequence[Tool], cases: Sequence[Case], size: int
    ) -> Iterator[tuple[list[Tool], list[Case]]]:
        """Split into catalogs of whole servers, of about `size` tools, each with its requests."""
        servers = list(dict.fromkeys(tool.server for tool in tools))
        self.random.shuffle(servers)
        group: list[Tool] = []
        for server in servers:
            group += [tool for tool in tools if tool.server == server]
            if len(group) >= size * self.random.uniform(0.1, 1.5) or server == servers[-1]:
                names = {tool.name for tool in group}
                if inside := [case for case in cases if names & set(case.gold[0])]:
                    yield group, inside
                group = []

    def _tiny(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Iterator[Scenario]:
        by_name = {tool.name: tool for tool in tools}
        start = 0
        while some := cases[start : start + self.random.choice((1, 1, 2, 3, 5, 8))]:
            names = dict.fromkeys(name for case in some for name in as_trace(case).tools)
            absent = self.random.sample(cases, 1) if self.random.random() < 0.7 else []
            yield self._scenario([by_name[name] for name in names], [*some, *absent])
            start += len(some)

    def _without_servers(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Iterator[Scenario]:
        """Plain lists of functions, some with no parameters or no description."""
        bare = {tool.name: tool.bare_name for tool in tools}
        plain = {}
        for tool in tools:
            draw = position(tool.server or "")
            described, typed = tool.description if draw > 0.15 else "", draw > 0.5
            plain[tool.bare_name] = Tool(
                tool.bare_name, described, tool.parameters if typed else {}
            )
        self.random.shuffle(shuffled := renamed(cases, bare))
        yield self._scenario(list(plain.values()), shuffled[::2])
        for server in {tool.server or "": None for tool in tools}:
            own = [plain[tool.bare_name] for tool in tools if tool.server == server]
            extra = self.random.sample(list(plain.values()), self.random.randrange(60))
            names = {tool.name for tool in own}
            if inside := [case for case in shuffled[1::2] if case.gold[0][0] in names]:
                yield self._scenario(list(dict.fromkeys(own + extra)), inside)

    def _beside_servers(
        self, tools: Sequence[Tool], cases: Sequence[Case], size: int = 60
    ) -> Iterator[Scenario]:
        """An agent's own functions, sometimes undescribed, mixed with the tools of MCP servers."""
        for group, inside in self._groups(tools, cases, size):
            described = self.random.random() < 0.7
            uses = Counter(tool.bare_name for tool in group)
            names = {
                t.name: t.bare_name if uses[t.bare_name] == 1 else f"{t.server}_{t.bare_name}"
                for t in group
            }
            plain = [
                Tool(names[t.name], t.description, t.parameters)
                if described
                else Tool(names[t.name])
                for t in group
            ]
            asked = renamed(inside, names)
            asked += self._sample(self.well_known, 0.25 * len(inside) / len(self.well_known))
            yield self._scenario([*plain, *well_known_tools()], asked)

    def _made_up_apis(self, others: Sequence[Tool]) -> Iterator[Scenario]:
        tools, cases = self.api_tools, self.api_requests
        crowd = in_a_crowd(tools, others)
        yield self._scenario(tools, self._sample(cases, 0.5))
        yield self._scenario(*as_functions(tools, cases))
        yield self._scenario(*as_functions(crowd, cases))
        yield self._scenario(*as_functions(crowd, cases, typed=False))
        for group, inside in self._groups(tools, cases, size=200):
            yield self._scenario(*as_functions(group, inside))

    def _with_logs(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Iterator[Scenario]:
        """Three folds, each fitted on the other two, with logs for a growing share of tools."""
        model = self._model(tools)
        for third, covered in enumerate((0.15, 0.5, 1.0)):
            asked = [case for case in cases if int(position(f"logs {case.task}") * 3) == third]
            held_out = {case.task for case in asked}
            logs = [
                as_trace(case)
                for case in cases
                if case.task not in held_out and position(f"covered {case.gold[0][0]}") < covered
            ]
            yield self._scenario(fit_counts(model, logs, "logs")[0], asked)

    def _with_buried_descriptions(
        self, tools: Sequence[Tool], cases: Sequence[Case]
    ) -> Iterator[Scenario]:
        """Some tools get an opaque name, and boilerplate that fills the encoder's token limit."""
        names = {
            tool.name: f"{tool.server}__tool_{number}"
            for number, tool in enumerate(tools)
            if position(f"buried {tool.name}") < 0.3
        }
        buried = [
            Tool(names[t.name], f"{self._boilerplate()} {tool_text(t)}") if t.name in names else t
            for t in tools
        ]
        asked = renamed([case for case in cases if case.kind in ("direct", "keyword")], names)
        # A word that only one tool has, such as the name of a product, is enough to ask for it.
        holders = Counter(word for tool in buried for word in set(words(tool.description)))
        for tool in (tool for tool in buried * 3 if tool.bare_name.startswith("tool_")):
            if rare := [w for w in words(tool.description) if holders[w] == 1 and len(w) > 4]:
                query = " ".join(self.random.choices(rare, k=self.random.choice((1, 1, 2))))
                asked += self._some([Case(query, ((tool.name,),), task=query)])
        yield self._scenario(buried, asked[::2])
        yield from self._by_server(buried, asked[1::2], size=40)

    def _boilerplate(self) -> str:
        return " ".join(self.random.sample(_BOILERPLATE, 2) * self.random.randint(3, 60))

    def _with_padded_tools(
        self, tools: Sequence[Tool], cases: Sequence[Case]
    ) -> Iterator[Scenario]:
        """Some tools are padded with unrelated text, or with text copied from other tools."""
        unrelated = [[t.description for t in tools], [case.query for case in cases]]
        for group, inside in self._groups(tools, cases, size=50):
            padding = Padding(self.random, group, inside, unrelated)
            catalog = {tool.name: tool for tool in group}
            # A padded tool of the group is still the gold tool of its own requests.
            own = self._sample(group, self.random.choice((0, 0.05, 0.3)))
            for tool in (*own, *self.random.sample(tools, self.random.randint(1, 3))):
                catalog[tool.name] = padding.added_to(tool)
            catalog |= {tool.name: tool for tool in padding.filler_tools()}
            asked = inside + self._sample(cases, 0.1 * len(inside) / len(cases))
            yield self._scenario(list(catalog.values()), asked)

    def _with_many_jobs(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Iterator[Scenario]:
        """Several tools are merged into one, whose long description mentions them late."""
        unrelated = [[t.description for t in tools], [case.query for case in cases]]
        for group, inside in self._groups(tools, cases, size=50):
            jobs = self.random.sample(group, min(len(group) // 3, self.random.randint(1, 6)))
            name = self.random.choice(("admin", "run_operation", "manage", "execute_action"))
            merged = Padding(self.random, group, inside, unrelated).around(name, jobs)
            gone = {job.name for job in jobs}
            asked = [c for c in inside if gone.isdisjoint(n for need in c.gold for n in need)]
            # Only a request in the description's own words can be expected to find it.
            for job in jobs:
                opening = " ".join(job.description.split()[: self.random.randint(3, 7)])
                for query in filter(None, (name_text(job.bare_name), opening.lower())):
                    asked += self._some([Case(query, ((name,),), task=query)])
            kept = [tool for tool in group if tool.name not in {*gone, name}]
            yield self._scenario([*kept, merged], asked)

    def _with_jargon(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Iterator[Scenario]:
        """Logs with repeated queries, some mapped to an unrelated tool, as a team's jargon is."""
        small = self._groups(tools, self._sample(cases, 0.6), 60)
        for some, asked in ((list(tools), self._sample(cases, 0.3)), *small):
            logs = []
            for at, case in enumerate(asked):
                said = case.query.split()
                if len(said) < 5 or self.random.random() < 0.7:
                    continue
                if self.random.random() < 0.6:
                    asked[at] = Case(case.query, ((self.random.choice(some).name,),))
                elif case.gold[0][0] not in {tool.name for tool in some}:
                    continue
                for number in range(2):
                    variant = " ".join(self.random.sample(said, 1) + self._sample(said, 0.6))
                    trace = dataclasses.replace(
                        as_trace(asked[at]), query=variant, task=str(number)
                    )
                    logs += [trace] * self.random.choice((1, 3, 15))
            yield self._scenario(fit_counts(self._model(some), logs, "logs")[0], asked)

    def _logs_without_descriptions(self) -> Scenario:
        tau = dialogues.tau()
        logs = [trace for trace in tau.train if position(f"logs {trace.task}") < 0.55]
        model = fit_counts(self._model([*tau.tools, *well_known_tools()]), logs, "logs")[0]
        asked = self._some(step_cases(trace for trace in tau.train if trace not in logs))
        return self._scenario(model, asked + self._sample(self.well_known, 0.3))
