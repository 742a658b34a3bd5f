"""Whole runs: each step with what the agent had seen, and each turn as one request."""

import dataclasses
from collections.abc import Iterator, Sequence

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.evaluation.cases import Case, step_cases
from agent_tool_router.text.words import name_text
from agent_tool_router.tools import Tool
from training.augment import buried, joined
from training.corpora.runs import Catalog, Turn
from training.renaming import as_functions, renamed
from training.scenarios.maker import Job, Maker


class RunScenarios(Maker):
    def jobs(self) -> Iterator[Job]:
        for catalog in self.data.catalogs:
            yield self._of_catalog(catalog)
        yield from (self._searched_by_name(c) for c in self.data.catalogs if c.is_rest)

    def _of_catalog(self, catalog: Catalog) -> Job:
        tools, turns = catalog.tools, catalog.turns
        yield self._model(tools), self._cases(turns, 0.7, 1.0) + self._some(catalog.searches)
        yield self._model(tools), self._cases(self._combined(turns), 0.6, 1.0)
        if catalog.is_rest:
            for server in dict.fromkeys(tool.server for tool in tools):
                yield from self._one_api(catalog, server)
        else:
            crowded = self._beside_others(catalog)
            # The other catalogs may have the tool that this one lacks.
            cases = self._cases([turn for turn in turns if turn.kind != "absent"], 0.6, 0.6)
            yield self._model(crowded), cases + self._some(catalog.searches)
            yield from self._few_servers(catalog)
        functions, cases = as_functions(tools, self._cases(turns, 0.25, 0.4), self._chance(0.6))
        yield self._model(functions), cases

    def _cases(self, turns: Sequence[Turn], as_steps: float, as_requests: float) -> list[Case]:
        cases = [turn.as_request() for turn in self._sample(turns, as_requests)]
        for turn in self._sample(turns, as_steps):
            if turn.trace.calls:
                cases += map(self._varied_state, self._with_repeats(step_cases([turn.trace])))
            else:
                cases.append(dataclasses.replace(turn.as_request(), state=turn.trace.states[0]))
        return self._some(cases)

    def _with_repeats(self, steps: Sequence[Case]) -> Iterator[Case]:
        """Real agents often call one tool several times, which the imagined runs leave out."""
        for step in steps:
            yield step
            if step.state and self._chance(0.12):
                history = (*step.history, *step.gold[-1])
                state = dataclasses.replace(step.state, results=("",))
                yield dataclasses.replace(step, gold=step.gold[-1:], history=history, state=state)

    def _combined(self, turns: Sequence[Turn]) -> list[Turn]:
        """Two tasks in one long message, and a task after another that used some of its tools."""
        openers = [turn for turn in turns if turn.trace.calls and not turn.trace.context]
        some = self._sample(openers, 0.12)
        combined = list(map(self._at_once, some[::2], some[1::2]))
        for turn in self._sample(openers, 0.12):
            own = set(turn.trace.tools)
            if alike := [t.trace for t in openers if t is not turn and own & set(t.trace.tools)]:
                before = self.random.choice(alike)
                trace = dataclasses.replace(
                    turn.trace, context=(before.query,), history=before.tools
                )
                combined.append(dataclasses.replace(turn, trace=trace))
        return combined

    def _at_once(self, first: Turn, second: Turn) -> Turn:
        one, other = first.trace, second.trace
        states = (*one.states, AgentState(results=("",)), *other.states[1:])
        trace = dataclasses.replace(
            one,
            query=joined([one.query, other.query], self.random)[0],
            calls=one.calls + other.calls,
            states=tuple(dataclasses.replace(s, system=states[0].system) for s in states),
        )
        return Turn(trace, first.implied + second.implied, "calls")

    def _varied_state(self, case: Case) -> Case:
        """Real results are longer and noisier than imagined ones, and some callers give none."""
        assert case.state is not None
        state, draw, rng = case.state, self.random.random(), self.random
        if draw < 0.12 and state.results:
            return dataclasses.replace(case, state=None)
        if state.results and draw < 0.42:
            state = dataclasses.replace(state, results=("",))
        elif state.results and draw < 0.57:
            result, _ = buried(state.results[0], self.data.pastes, rng.randint(100, 1500), rng)
            state = dataclasses.replace(state, results=(result,))
        if not state.system and self._chance(0.12):
            state = dataclasses.replace(state, system=rng.choice(self.system_prompts))
        return dataclasses.replace(case, state=state)

    def _beside_others(self, catalog: Catalog) -> list[Tool]:
        """The catalog, and the servers of two others that repeat none of its tools' names."""
        tools, names = list(catalog.tools), {tool.bare_name for tool in catalog.tools}
        for other in self.random.sample(self.data.catalogs, 2):
            clashing = {tool.server for tool in other.tools if tool.bare_name in names}
            tools += [tool for tool in other.tools if tool.server not in clashing]
            names.update(tool.bare_name for tool in tools)
        return tools

    def _few_servers(self, catalog: Catalog) -> Job:
        """Small catalogs, each of the servers that a few runs use."""
        servers = {tool.name: tool.server for tool in catalog.tools}
        turns = self._sample(catalog.turns, 0.3)
        for some in (turns[at : at + 3] for at in range(0, len(turns), 3)):
            used = {servers[name] for turn in some for name in turn.trace.tools}
            if (cases := self._cases(some, 1, 0.7)) and used:
                yield self._model([tool for tool in catalog.tools if tool.server in used]), cases

    def _one_api(self, catalog: Catalog, server: str | None) -> Job:
        """One API's operations with no prefix, as a user who has only that API gives them."""
        names = {tool.name: tool.bare_name for tool in catalog.tools if tool.server == server}
        tools = catalog.of_api(server).tools
        turns = [
            turn
            for turn in catalog.turns
            if self._chance(
                0.4 if not turn.trace.calls else 1 if turn.trace.tools[0] in names else 0
            )
        ]
        cases = self._cases(turns, 0.3, 1) + self._some(self._by_name(tools, server or "", 0.08))
        yield self._model(tools), renamed(cases, names)

    def _by_name(self, tools: Sequence[Tool], product: str, share: float) -> Iterator[Case]:
        """Searches in the words of a tool's name, with the product's name that all tools share."""
        for tool in self._sample(tools, share):
            said = name_text(tool.name).split()
            said.insert(self.random.randint(0, len(said)), self.random.choice(("", "a", "the")))
            said.insert(self.random.randint(0, len(said)), product)
            yield Case(" ".join(filter(None, said)), ((tool.name,),), task=tool.name)

    def _searched_by_name(self, catalog: Catalog) -> Job:
        for server in dict.fromkeys(tool.server for tool in catalog.tools):
            tools = catalog.of_api(server).tools
            yield self._model(tools), self._some(self._by_name(tools, server or "", 0.4))
