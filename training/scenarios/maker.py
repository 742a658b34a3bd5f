"""What the makers of scenarios share: sampling, building catalogs, and varying requests."""

import dataclasses
import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.model.model import Model
from agent_tool_router.tools import Tool
from training.augment import with_typos
from training.corpora.requests import as_trace, batch_of, pooled_tools
from training.material import Data

Scenario = tuple[Model, list[Case]]
Job = Iterator[Scenario]
Item = TypeVar("Item")
_TALK_KINDS = ("opening", "followup")


class Maker(ABC):
    """Builds catalogs on the empty model `base`, with `share` of the requests."""

    def __init__(self, base: Model, data: Data, share: float = 1.0) -> None:
        self.base, self.data, self.share, self.random = base, data, share, random.Random(0)
        own, made_up, *self.public = [
            dataclasses.replace(m, cases=self._some(m.cases)) for m in data.materials
        ]
        self.api_tools = made_up.tools
        self.api_requests = [case for case in made_up.cases if case.kind not in _TALK_KINDS]
        self.api_talks = [c for c in made_up.cases if c.kind in _TALK_KINDS and c.gold]
        self.no_tool = [case for case in own.cases if case.kind == "none"]
        answered = [case for case in own.cases if case.gold]
        self.well_known = [case for case in answered if batch_of(case).startswith("mcp")]
        self.toucan = [case for case in answered if not batch_of(case).startswith("mcp")]
        self.toucan_tools = pooled_tools(self.toucan)
        self.alone = [case for case in self.toucan if len(case.gold) == 1 and not case.context]
        self.plain = [case for case in self.alone if case.kind in ("direct", "keyword")]
        states = (turn.trace.states[0] for catalog in data.catalogs for turn in catalog.turns)
        self.system_prompts = [state.system for state in states if state.system]

    @abstractmethod
    def jobs(self) -> Iterator[Job]:
        """Generators that do no work until they are read, so that processes can share them out."""

    def _some(self, cases: Iterable[Case]) -> list[Case]:
        return [case for case in cases if position(f"share {case.task}") < self.share]

    def _chance(self, share: float) -> bool:
        return self.random.random() < share

    def _sample(self, items: Sequence[Item], share: float) -> list[Item]:
        return [item for item in items if self._chance(share)]

    def _model(self, tools: Sequence[Tool]) -> Model:
        catalog = self.base.tool_index.edited(tools, (), self.base.encoder)
        return dataclasses.replace(self.base, tool_index=catalog)

    def _whole(self, tools: Sequence[Tool], cases: Sequence[Case]) -> Job:
        yield self._scenario(tools, cases)

    def _scenario(
        self, tools: Sequence[Tool] | Model, cases: Sequence[Case], steps: Sequence[Case] = ()
    ) -> Scenario:
        """These requests and a few that need no tool, varied, and these steps as they are."""
        model = tools if isinstance(tools, Model) else self._model(tools)
        names = list(model.tool_index.numbers)
        idle = self._sample(self.no_tool, 0.07 * (len(cases) + len(steps)) / len(self.no_tool))
        varied = (self._varied(case, names, cases or steps) for case in (*cases, *idle))
        return model, [*(self._as_step(c) if self._chance(0.2) else c for c in varied), *steps]

    def _varied(self, case: Case, names: Sequence[str], others: Sequence[Case]) -> Case:
        """Randomly drop, advance or replace the context and history, as real callers' vary."""
        draw, replace = self.random.random(), dataclasses.replace
        if self._chance(0.04):
            case = replace(case, query=with_typos(case.query, self.random))
        if case.state or case.later:
            return case
        if len(case.gold) > 1 and self._chance(0.25):
            done = self.random.randrange(1, len(case.gold))
            history = (*case.history, *as_trace(case).tools[:done])
            state = AgentState(results=("",)) if self._chance(0.3) else None
            return _next_only(replace(case, history=history, gold=case.gold[done:], state=state))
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

    def _as_step(self, case: Case) -> Case:
        """The request as the selector makes it, perhaps under a system prompt of no bearing."""
        if case.state or case.later:
            return case
        prompted = self.system_prompts and self._chance(0.25)
        system = self.random.choice(self.system_prompts) if prompted else ""
        state = AgentState("", ("",) if case.history and not case.context else (), system)
        return _next_only(dataclasses.replace(case, state=state))

    def _by_server(self, tools: Sequence[Tool], cases: Sequence[Case], size: int) -> Job:
        for group, inside in self._groups(tools, cases, size):
            outside = self._sample(cases, 0.2 * len(inside) / len(cases))
            yield self._scenario(group, inside + outside)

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


def _next_only(case: Case) -> Case:
    later = tuple(name for need in case.gold[1:] for name in need)
    return dataclasses.replace(case, gold=case.gold[:1], later=later)
