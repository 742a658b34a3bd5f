"""Fitted routers, asked about tasks that their logs do not hold.

So the ranker learns how far centroids, transitions and the next-tool model are right out of fold.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case, position, request_cases, step_cases
from agent_tool_router.learning.fit import fit_counts, fit_model
from agent_tool_router.model.model import Model
from agent_tool_router.text.passages import tool_text
from agent_tool_router.tools import Tool
from training import bundle
from training.corpora import bfcl, dialogues, single_turn
from training.corpora.corpus import Corpus, in_order
from training.corpora.requests import as_trace, batch_of, mcp_tools, pooled_tools, requests
from training.corpora.runs import Catalog
from training.corpora.servers import well_known_tools
from training.renaming import as_functions, renamed
from training.scenarios.maker import Job, Maker, Scenario

_FOLDS = 4
_CARRYING_ON = ("go on", "continue", "next", "ok", "proceed", "keep going", "and then?", "do it")
_PUBLIC = (dialogues.tau, bfcl.bfcl_multi_turn, single_turn.ultratool, single_turn.toole)
_ASKED_A_FOLD, _MOST_STEPS = 450, 64


def _fold(task: str | None) -> int:
    return int(position(f"logs {task}") * _FOLDS)


def _well_known_logs() -> list[Case]:
    """The encoder's requests for the well-known servers, on which the bundle is fitted too."""
    return [case for case in requests("train") if case.gold and batch_of(case).startswith("mcp")]


def _untested_mcp_tools() -> list[Tool]:
    held_out = {tool.server for part in ("dev", "test") for tool in pooled_tools(requests(part))}
    return [tool for tool in mcp_tools().values() if tool.server not in held_out]


def _as_opening_requests(traces: Sequence[Trace]) -> list[Trace]:
    """Each conversation's first message, with all the calls that it led to in later turns."""
    calls = {(t.conversation, (*t.context, t.query)[0]): (*t.history, *t.tools) for t in traces}
    return [Trace(query, in_order(names), task=task) for (task, query), names in calls.items()]


class LogScenarios(Maker):
    def jobs(self) -> Iterator[Job]:
        for fold, covered in enumerate((0.05, 0.3, 0.6, 1.0)):
            if self.share == 1:
                yield self._like_the_bundle(fold)
            yield self._of_requests(self.toucan_tools, self.toucan, fold, covered)
            yield self._of_requests(well_known_tools(), self.well_known, fold, covered)
            # Fitting a corpus takes as long for a few requests as for all.
            for load in _PUBLIC if self.share == 1 else _PUBLIC[fold : fold + 1]:
                yield self._of_corpus(load, fold)
        yield self._of_small_catalogs(self.toucan_tools, self.toucan)
        yield self._with_jargon(self.toucan_tools, self.alone)
        for _ in range(3):
            yield self._with_routines(self.toucan_tools, self._sample(self.alone, 0.5))
        for catalog in self._sample(self.data.catalogs, self.share):
            yield self._of_runs(catalog)
        for size in (10, 10, 10, 20, 20, 20):
            yield self._amid_routines(self.toucan_tools, self.alone, size)

    def _fitted(self, tools: Sequence[Tool] | Model, logs: Sequence[Trace]) -> Model:
        return fit_model(tools if isinstance(tools, Model) else self._model(tools), logs)

    def _of_requests(
        self, tools: Sequence[Tool], cases: Sequence[Case], fold: int, covered: float
    ) -> Job:
        logs = [
            as_trace(case)
            for case in cases
            if _fold(case.task) != fold and position(f"covered {case.gold[0][0]}") < covered
        ]
        asked = [case for case in cases if _fold(case.task) == fold]
        yield self._scenario(self._fitted(tools, logs), asked)

    def _of_small_catalogs(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
        """Few logs, and in some catalogs no description or telling name to go by."""
        for group, inside in self._groups(tools, cases, size=90):
            names = {tool.name: tool.name for tool in group}
            inside = [case for case in inside if names.keys() >= set(as_trace(case).tools)]
            if (draw := self.random.random()) < 0.2:
                names = {name: f"tool_{number}" for number, name in enumerate(names)}
            catalog = [Tool(name) for name in names.values()] if draw < 0.5 else group
            inside = renamed(inside, names)
            logs = [as_trace(case) for case in inside if _fold(case.task) > 1]
            model, asked = self._scenario(
                self._fitted(catalog, logs), [case for case in inside if _fold(case.task) <= 1]
            )
            new = step_cases(as_trace(case) for case in inside if _fold(case.task) <= 1)
            # Some tasks recur, so a few of the steps are from the logs themselves.
            steps = self._sample(new, 0.3) + self._sample(step_cases(logs), 0.25)
            yield model, asked + self._carrying_on(steps)

    def _steps(self, traces: Sequence[Trace], with_state: float) -> list[Case]:
        """A share of the steps has a state, which is blank if the corpus records none."""
        blank = (AgentState(), *[AgentState(results=("",))] * _MOST_STEPS)
        stated = (dataclasses.replace(t, states=t.states or blank[: len(t.calls)]) for t in traces)
        return [
            step if self._chance(with_state) else dataclasses.replace(step, state=None)
            for step in step_cases(stated)
        ]

    def _carrying_on(self, steps: Sequence[Case]) -> list[Case]:
        """Steps whose query says nothing, so that only the order of calls in the logs can tell."""
        return [
            Case(self.random.choice(_CARRYING_ON), step.gold, history=step.history)
            for step in steps
            if step.history and not step.context
        ]

    def _of_corpus(self, load: Callable[[], Corpus], fold: int) -> Job:
        """A public corpus, with none of its logs, a few, and all."""
        corpus, trained = load(), {c.task for m in self.public for c in m.cases}
        held_out = [trace for trace in corpus.train if _fold(trace.conversation) == fold]
        if len(held_out) > 1000 or load is single_turn.ultratool:  # The encoder saw some of these.
            held_out = [trace for trace in held_out if trace.conversation in trained]
        logs = [trace for trace in corpus.train if _fold(trace.conversation) != fold]
        self.random.shuffle(logs)
        beside = well_known_tools() if fold % 2 else []
        model = self._model([*corpus.tools, *beside])
        for size, share in ((0, 0.4), (self.random.choice((10, 30, 100)), 0.6), (4000, 1.5)):
            steps = self._some(self._steps(held_out * 2, 0.7 if load is dialogues.tau else 0.25))
            asked = self._sample(steps, min(share / 2, _ASKED_A_FOLD * share / (len(steps) + 1)))
            others = self._sample(self.well_known, 0.1 * share) if beside else []
            fitted = self._fitted(model, logs[:size])
            if load is single_turn.toole:
                yield self._scenario(fitted, asked + others)
            else:
                yield self._scenario(fitted, others, asked)

    def _of_runs(self, catalog: Catalog) -> Job:
        fold = self.random.randrange(_FOLDS)
        logs = [trace for trace in catalog.traces if _fold(trace.task) != fold]
        turns = [turn for turn in catalog.turns if _fold(turn.trace.task) == fold]
        steps = self._sample(step_cases(turn.trace for turn in turns), 0.8)
        model = self._fitted(catalog.tools, logs)
        yield model, [*(turn.as_request() for turn in turns), *steps]
        if catalog.is_rest:
            others = [
                turn for turn in catalog.turns if _fold(turn.trace.task) == (fold + 1) % _FOLDS
            ]
            logs = [t for t in catalog.traces if _fold(t.task) != (fold + 1) % _FOLDS]
            yield self._fitted(catalog.tools, logs), [turn.as_request() for turn in others]

    def _like_the_bundle(self, fold: int) -> Job:
        """Thousands of tools from many corpora, with a next-tool model that only continues.

        As in the bundled catalog, most tools have no logs and are seldom the one that is needed.
        The made-up APIs have none either, but are asked for, like the tools that a user adds.
        """
        own = [*self.toucan, *self.well_known]
        logged = [*(case for case in own if _fold(case.task) != fold), *_well_known_logs()]
        logs = {"requests": list(map(as_trace, logged))}
        asked = [*self._sample(self.toucan, 0.5), *self.well_known, *self.well_known]
        asked = [case for case in asked if _fold(case.task) == fold]
        trained = {c.task for m in self.public for c in m.cases}
        steps: list[Case] = []
        for name, loaders in bundle.CORPORA.items():
            traces = bundle.bundled_traces(name, (t for load in loaders for t in load().train))
            logs[name] = [t for t in traces if _fold(t.conversation) != fold][:4000]
            held_out = [t for t in traces if _fold(t.conversation) == fold]
            held_out = [t for t in held_out if name == "tau" or t.conversation in trained]
            whole = _as_opening_requests(held_out) if name == "tau" else held_out
            asked += [case for case in request_cases(whole) if not case.history]
            if name in bundle.SEQUENCES:
                steps += (case for case in self._steps(held_out, 0.4) if case.history)
        added, unlogged = as_functions(self.api_tools, self._sample(self.api_requests, 0.45))
        tools = [*added, *bundle.public_tools(), *_untested_mcp_tools(), *well_known_tools()]
        model = self._model(list({tool.name: tool for tool in tools}.values()))
        yield self._scenario(bundle.fit_public(model, logs), asked + unlogged, steps)
        yield self._scenario(model, self._sample(asked, 0.4))

    def _with_jargon(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
        """Logs with repeated queries, some mapped to an unrelated tool, as a team's jargon is."""
        small = self._groups(tools, self._sample(cases, 0.6), 60)
        for some, asked in ((list(tools), self._sample(cases, 0.3)), *small):
            logs = []
            for at, case in enumerate(asked):
                if len(case.query.split()) < 5 or self._chance(0.7):
                    continue
                if self._chance(0.6):
                    asked[at] = Case(case.query, ((self.random.choice(some).name,),))
                elif case.gold[0][0] not in {tool.name for tool in some}:
                    continue
                logs += self._repeated(case.query, as_trace(asked[at]).tools, (1, 3, 15))
            model = self._model(some)
            fitted = (
                fit_counts(model, logs, "logs")[0] if self._chance(0.2) else fit_model(model, logs)
            )
            yield self._scenario(fitted, asked)

    def _repeated(self, query: str, calls: Sequence[str], counts: Sequence[int]) -> list[Trace]:
        """Logs of the same calls for variants of one query."""
        count = self.random.choice(counts)
        return [
            Trace(self._variant(query), in_order(calls), task=str(number))
            for number in range(self.random.choice((1, 2, 2, 4)))
        ] * count

    def _variant(self, query: str) -> str:
        said = query.split()
        return " ".join(self.random.sample(said, 1) + self._sample(said, 0.65))

    def _with_routines(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
        """A few chains of calls fill the logs, and must be followed."""
        for group, inside in self._groups(tools, cases, 45):
            logs, steps = self._routines(group, cases, (2, 5, 20, 100))
            if steps:
                model, asked = self._interrupting(self._fitted(group, logs), inside, steps)
                yield model, asked + steps + self._carrying_on(steps)

    def _amid_routines(self, tools: Sequence[Tool], cases: Sequence[Case], size: int) -> Job:
        """Even a chain that recurs very often must yield to a request in the middle of it."""
        for group, inside in self._groups(tools, self._sample(cases, 0.6), size):
            logs, steps = self._routines(group, cases, (20, 100, 300))
            if midway := [step for step in steps if step.history]:
                model, asked = self._interrupting(self._fitted(group, logs), inside, midway)
                yield model, asked + self._sample(steps + self._carrying_on(steps), 0.15)

    def _routines(
        self, tools: Sequence[Tool], cases: Sequence[Case], counts: Sequence[int]
    ) -> tuple[list[Trace], list[Case]]:
        """Logs of a few random chains of calls, and the steps of those chains in other words."""
        rng, names = self.random, [tool.name for tool in tools]
        logs: list[Trace] = []
        routines: list[Trace] = []
        query = ""
        for _ in range(rng.randint(1, 3) if len(names) > 4 else 0):
            calls = rng.sample(names, rng.randint(1, 4))
            if routines and self._chance(0.3):  # The same request and middle, and other ends.
                calls[1:2] = routines[-1].tools[1:2]
            else:
                query = " ".join(rng.choice((*cases, *self.no_tool)).query.split()[:9])
            logs += self._repeated(query, calls, counts)
            routines += [Trace(self._variant(query), in_order(calls)) for _ in range(3)]
        if self._chance(0.25):
            logs += [Trace(self._variant(tool_text(t))[:12], ((t.name,),)) for t in tools]
        return logs, step_cases(routines)

    def _interrupting(self, model: Model, cases: Sequence[Case], steps: Sequence[Case]) -> Scenario:
        """Ordinary requests, each made after the history of one of these steps."""
        _, asked = self._scenario(model, self._sample(cases, 0.7))
        asked += self._sample(self.no_tool, 3 / len(self.no_tool))
        return model, [
            dataclasses.replace(case, history=self.random.choice(steps).history or case.history)
            for case in asked
        ]
