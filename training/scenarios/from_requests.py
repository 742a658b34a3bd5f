"""Single requests, over catalogs of many sizes and shapes."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence

from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.text.words import name_text
from agent_tool_router.tools import Tool
from training.augment import buried, joined
from training.corpora.apis import in_a_crowd
from training.corpora.requests import as_trace
from training.corpora.servers import well_known_tools
from training.renaming import as_functions, renamed
from training.scenarios.maker import Job, Maker

_NAMING_A_SERVER = (
    "{query} Use {server}.",
    "{query} (via {server})",
    "{server}: {query}",
    "In {server}, {query}",
)


class RequestScenarios(Maker):
    def jobs(self) -> Iterator[Job]:
        toucan, known = self.toucan_tools, well_known_tools()
        for tools, cases in ((toucan, self.toucan), (known, self.well_known)):
            yield self._whole(tools, cases)
            yield self._by_server(tools, cases, size=40)
            half = [tool for tool in tools if position(f"half {tool.server}") < 0.5]
            yield self._whole(half, self._sample(cases, 0.5))
        yield self._by_server(toucan, self._sample(self.toucan, 0.7), size=250)
        yield self._tiny(toucan, self._sample(self.toucan, 0.2))
        yield self._whole([*toucan, *known], self.well_known)
        yield self._without_servers(toucan, self.toucan)
        yield self._beside_servers(toucan, self._sample(self.toucan, 0.6))
        yield self._beside_servers(self.api_tools, self._sample(self.api_requests, 0.5))
        for size in (15, 60, 120):
            yield self._beside_servers(self.api_tools, self.api_talks, size)
        yield self._by_server(self.api_tools, self.api_talks, size=40)
        yield from self._made_up_apis(toucan)
        for size in (40, 700, 700):
            yield self._with_tools_missing(toucan, self.alone, size)
        yield self._asked_for_other_things(self.api_tools, self.api_requests)
        yield self._asked_for_other_things(toucan, self._sample(self.toucan, 0.3))
        yield self._reworded(toucan, self.alone)
        for material in self.public:
            yield self._whole(material.tools, material.cases)
            yield self._tiny(material.tools, self._sample(material.cases, 0.1))
        for material in self.public[:2]:
            yield self._whole(material.tools, material.cases)
        yield from self._plain_requests()

    def _plain_requests(self) -> Iterator[Job]:
        """More of the short requests, which the steps of runs would otherwise outweigh."""
        toucan, apis = self.toucan_tools, self.api_tools
        single = [case for case in self.api_requests if len(case.gold) == 1]
        for size in (30, 100, 300, 700, 700, 700):
            yield self._with_tools_missing(toucan, self.plain, size)
        for size in (30, 400):
            yield self._with_tools_missing(apis, single, size)
        yield self._asked_for_other_things(apis, self._sample(single, 0.7))
        yield self._by_server(toucan, self.toucan, size=700)
        yield self._whole(*as_functions(apis, self.api_requests))
        for material in self.public:
            yield self._whole(material.tools, material.cases)

    def _tiny(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
        by_name = {tool.name: tool for tool in tools}
        start = 0
        while some := cases[start : start + self.random.choice((1, 1, 2, 3, 5, 8))]:
            names = dict.fromkeys(name for case in some for name in as_trace(case).tools)
            absent = self.random.sample(cases, 1) if self.random.random() < 0.7 else []
            yield self._scenario([by_name[name] for name in names], [*some, *absent])
            start += len(some)

    def _without_servers(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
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

    def _beside_servers(self, tools: Sequence[Tool], cases: Sequence[Case], size: int = 60) -> Job:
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

    def _made_up_apis(self, others: Sequence[Tool]) -> Iterator[Job]:
        tools, cases = self.api_tools, self.api_requests
        crowd = in_a_crowd(tools, others)
        yield self._whole(tools, self._sample(cases, 0.5))
        yield self._whole(*as_functions(tools, cases))
        yield self._whole(*as_functions(crowd, cases))
        yield self._whole(*as_functions(crowd, cases, typed=False))
        groups = self._groups(tools, cases, size=200)
        yield (self._scenario(*as_functions(group, inside)) for group, inside in groups)

    def _with_tools_missing(self, tools: Sequence[Tool], cases: Sequence[Case], size: int) -> Job:
        """Some tools are taken out, so that only their siblings are left to answer for them."""
        for group, inside in self._groups(tools, cases, size):
            if kept := self._sample(group, 0.7):
                names = {tool.name for tool in kept}
                asked = [c for c in inside if names.isdisjoint(c.gold[0]) or self._chance(0.6)]
                yield self._scenario(kept, asked)

    def _asked_for_other_things(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
        """One product's plain functions, and requests that are for some other product."""
        elsewhere = [*self.alone, *self.api_requests]
        for group, inside in self._groups(tools, cases, size=25):
            asked = inside + self.random.choices(elsewhere, k=1 + len(inside) // 2)
            functions, asked = as_functions(group, asked)
            yield self._scenario(functions, asked)

    def _reworded(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
        """Requests that are said together, buried in a paste, or name their server."""
        rng, replace = self.random, dataclasses.replace
        servers = {tool.name: name_text(tool.server or "") for tool in tools}
        for group, inside in (*self._groups(tools, cases, 40), *self._groups(tools, cases, 400)):
            asked = []
            for case in self._sample(inside, 0.45):
                others = [
                    c for c in rng.choices(inside, k=rng.randint(1, 3)) if c.gold != case.gold
                ]
                parts, draw = list({c.gold: c for c in (case, *others)}.values()), rng.random()
                if draw < 0.15:
                    server = servers[case.gold[0][0]]
                    query = rng.choice(_NAMING_A_SERVER).format(query=case.query, server=server)
                    asked.append(replace(case, query=query, gold=(case.gold[0][:1],)))
                elif draw < 0.4:
                    chars = int(200 * 25 ** rng.random())
                    query, _ = buried(case.query, self.data.pastes, chars, rng)
                    asked.append(replace(case, query=query))
                else:
                    query, _ = joined([part.query for part in parts], rng)
                    asked.append(replace(case, query=query, gold=tuple(p.gold[0] for p in parts)))
            yield self._scenario(group, asked)
