"""Routers with hints, from which the hint ranker learns how far each kind is to be trusted."""

import dataclasses
from collections.abc import Iterator, Sequence

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case, position, step_cases
from agent_tool_router.hints import Hints, ToolHints
from agent_tool_router.learning import fit_model
from agent_tool_router.model.encoded_hints import EncodedHints
from agent_tool_router.model.model import Model
from agent_tool_router.tools import Tool
from training.corpora.hints import Taught
from training.corpora.requests import as_trace
from training.scenarios.from_logs import LogScenarios
from training.scenarios.from_runs import RunScenarios
from training.scenarios.maker import Job


def hinted(model: Model, hints: Hints) -> Model:
    return dataclasses.replace(model, hints=EncodedHints.of(hints, model.tool_index, model.encoder))


class TaughtScenarios(RunScenarios):
    """Hints that a model wrote from `teach`'s prompts: all of them, some, and beside logs."""

    def jobs(self) -> Iterator[Job]:
        return map(self._of_taught, self.data.taught)

    def _of_taught(self, taught: Taught) -> Job:
        catalog, model = taught.catalog, self._model(taught.catalog.tools)
        names = model.tool_index.numbers.keys()
        plain = [
            case
            for case in (*self.toucan, *self.well_known)
            if all(not names.isdisjoint(need) for need in case.gold)
        ]
        by_name = self._by_name(catalog.tools, catalog.name.partition(".")[2], 0.1)
        searches = self._some([*catalog.searches, *by_name])
        turns = [*catalog.turns, *self._combined(catalog.turns)]
        for hints, share in (
            (taught.hints, 1.0),
            *((self._thinned(taught.hints), 0.5) for _ in range(4 * catalog.is_rest)),
            *((self._partial(taught), 0.15) for _ in range(8)),
        ):
            asked = self._sample(plain, share * min(1, 400 / (len(plain) + 1)))
            steps = self._cases(turns, 0.8 * share, share) + self._sample(searches, share)
            yield self._scenario(hinted(model, hints), asked, steps)
        for logged in (0.1, 0.7):
            logs = [trace for trace in catalog.traces if position(f"logs {trace.task}") < logged]
            others = [t for t in catalog.turns if position(f"logs {t.trace.task}") >= 0.7]
            yield hinted(fit_model(model, logs), taught.hints), self._cases(others, 0.8, 1)

    def _thinned(self, hints: Hints) -> Hints:
        tools = {
            name: ToolHints(tuple(self._sample(own.examples, 0.85)), own.needs)
            for name, own in hints.tools.items()
        }
        return Hints(tools, tuple(self._sample(hints.tasks, 0.8)))

    def _partial(self, taught: Taught) -> Hints:
        """The hints of some tools or servers, and perhaps of only one kind."""
        rng, tools = self.random, taught.catalog.tools
        covered, seed = rng.choice((0.1, 0.3, 0.6, 1, 1)), rng.random()
        by_server = self._chance(0.5) and not taught.catalog.is_rest
        kept = {
            tool.name
            for tool in tools
            if position(f"{seed} {tool.server if by_server else tool.name}") < covered
        }
        examples, needs = rng.choice((0, 0.3, 0.6, 1, 1)), self._chance(0.6)
        entries = {
            name: ToolHints(tuple(self._sample(own.examples, examples)), own.needs * needs)
            for name, own in taught.hints.tools.items()
            if name in kept
        }
        tasks = [task for task in taught.hints.tasks if task.tools[-1] in kept]
        return Hints(entries, tuple(self._sample(tasks, rng.choice((0, 0, 0.1, 0.4, 1)))))


class EditedScenarios(LogScenarios):
    """What people add: a missed request, their own jargon, a routine. Logs may say otherwise."""

    def jobs(self) -> Iterator[Job]:
        for size in (20, 60, 60, 400):
            yield self._with_examples(self.toucan_tools, self.alone, size)
        for size in (15, 45, 45):
            yield self._with_tasks(self.toucan_tools, self._sample(self.alone, 0.5), size)
        yield from map(self._added_to_taught, self.data.taught)

    def _with_examples(self, tools: Sequence[Tool], cases: Sequence[Case], size: int) -> Job:
        for group, inside in self._groups(tools, self._sample(cases, 0.6), size):
            yield from self._examples_added(self._model(group), Hints(), inside)

    def _added_to_taught(self, taught: Taught) -> Job:
        """A request here is one example of a tool, which is taken out of the hints."""
        entries = dict(taught.hints.tools)
        asked = []
        for name, own in self._sample(list(entries.items()), 0.3 * self.share):
            asked += [Case(query, ((name,),), task=query) for query in own.examples[:1]]
            entries[name] = ToolHints(own.examples[1:], own.needs)
        hints = dataclasses.replace(taught.hints, tools=entries)
        yield from self._examples_added(self._model(taught.catalog.tools), hints, asked)

    def _examples_added(self, model: Model, hints: Hints, cases: Sequence[Case]) -> Job:
        """Some requests become examples, often of an unrelated tool, and return in other words."""
        names, entries = list(model.tool_index.numbers), dict(hints.tools)
        is_fitted, share = self._chance(0.35), self.random.choice((0.05, 0.15, 0.3))
        logs: list[Trace] = []
        asked: list[Case] = []
        for case in cases:
            if len(case.query.split()) < 4 or not self._chance(share):
                is_logged = is_fitted and self._chance(0.4)
                logs += [as_trace(case)] * is_logged
                asked += [case] * (not is_logged)
                continue
            name = self.random.choice(names) if self._chance(0.5) else case.gold[0][0]
            own = entries.get(name, ToolHints())
            entries[name] = ToolHints((*own.examples, case.query), own.needs)
            if is_fitted and self._chance(0.4):
                name = self.random.choice(names)
                logs += self._repeated(case.query, (name,), (3, 15, 50))
            asked += [Case(self._reworded(case.query), ((name,),)) for _ in range(2)]
        edited = dataclasses.replace(hints, tools=entries)
        yield self._scenario(hinted(fit_model(model, logs), edited), asked)

    def _reworded(self, query: str) -> str:
        said = query.split()
        return " ".join(self._sample(said, self.random.choice((0.65, 0.8, 0.95))) or said)

    def _with_tasks(self, tools: Sequence[Tool], cases: Sequence[Case], size: int) -> Job:
        for group, inside in self._groups(tools, cases, size):
            routines, steps = self._routines(group, cases, (1,))
            tasks = list({trace.calls: trace for trace in routines}.values())
            model = self._model(group)
            if tasks and self._chance(0.4):
                names = [tool.name for tool in group]
                logs = []
                for task in tasks:
                    calls = [
                        n if self._chance(0.5) else self.random.choice(names) for n in task.tools
                    ]
                    logs += self._repeated(task.query, calls, (3, 15, 50))
                model, steps = fit_model(model, logs), step_cases(dict.fromkeys(logs))
            if steps:
                model, asked = self._interrupting(
                    hinted(model, Hints({}, tuple(tasks))), inside, steps
                )
                yield model, asked + steps + self._sample(self._carrying_on(steps), 0.3)


HINT_MAKERS = (TaughtScenarios, EditedScenarios)
