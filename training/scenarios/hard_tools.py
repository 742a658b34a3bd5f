"""Tools that are hard to read: padded, buried in boilerplate, or in a script the encoder lacks."""

import dataclasses
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence

from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.text.passages import tool_text
from agent_tool_router.text.words import name_text, words
from agent_tool_router.tools import Tool
from training.renaming import renamed
from training.scenarios.maker import Job, Maker
from training.scenarios.padding import Padding

_BOILERPLATE = (
    "This function belongs to a suite that is maintained in house.",
    "Callers must follow the usage policy, which may change without notice.",
    "Each call counts against the limits of the account.",
    "Read the notes below with care before you rely on the result.",
    "It behaves alike in every supported environment and version.",
    "Inputs are validated first, and problems are reported in the usual way.",
)
# The first letter of Han, Cyrillic, Thai and Devanagari, how many to use, and a word's length.
_SCRIPTS = ((0x4E00, 2500, 2), (0x430, 32, 6), (0xE01, 45, 4), (0x915, 36, 4))


class HardToolScenarios(Maker):
    def jobs(self) -> Iterator[Job]:
        toucan = self.toucan_tools
        yield self._with_buried_descriptions(toucan, self.alone)
        yield self._with_padded_tools(toucan, self._sample(self.toucan, 0.7))
        yield self._with_padded_tools(self.api_tools, self._sample(self.api_requests, 0.8))
        yield self._with_many_jobs(toucan, self._sample(self.alone, 0.3))
        yield self._with_many_jobs(self.api_tools, self._sample(self.api_requests, 0.4))
        yield self._in_another_script(toucan, self.plain)

    def _with_buried_descriptions(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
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

    def _with_padded_tools(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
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

    def _with_many_jobs(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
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

    def _in_another_script(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
        """Descriptions and requests in a made-up language, where only shared words can match."""
        for group, inside in self._groups(tools, cases, size=25):
            script, opaque = self.random.choice(_SCRIPTS), self._chance(0.7)
            names = {t.name: f"tool_{n}" if opaque else t.name for n, t in enumerate(group)}
            texts = [f"{name_text(tool.bare_name)} {tool.description[:60]}" for tool in group]
            catalog = [
                Tool(n, _enciphered(t, script)) for n, t in zip(names.values(), texts, strict=True)
            ]
            if self._chance(0.3):
                catalog.append(
                    Tool("helper", f"Run a command. {_enciphered(' '.join(texts), script)}")
                )
            asked = [dataclasses.replace(c, query=_enciphered(c.query, script)) for c in inside]
            yield self._model(catalog), renamed(asked, names)


def _enciphered(text: str, script: tuple[int, int, int]) -> str:
    first, letters, length = script

    def word(found: re.Match[str]) -> str:
        hashes = (zlib.adler32(f"{found[0][:5] * at}".encode()) for at in range(1, length + 1))
        return "".join(chr(first + value % letters) for value in hashes)

    return re.sub("[a-z]+", word, text.lower())
