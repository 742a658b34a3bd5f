"""Steps at which the request is not in the user's message, but in what the agent said or saw."""

import dataclasses
from collections.abc import Iterator, Sequence

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.index.signatures import VERBS
from agent_tool_router.text.words import words
from agent_tool_router.tools import Tool
from training.augment import buried
from training.scenarios.maker import Job, Maker

_DELEGATING = (
    "take care of what {} asks",
    "follow the instructions in {}",
    "read {} and act on it",
    "can you action {}?",
    "handle {}",
    "see {}, then do it",
    "do as {} says",
    "do whatever {} tells you to",
    "there's a request in {}, sort it",
)
_DELEGATED_TO = ("the issue", "my last email", "the note", "TODO.md", "card 118", "that message")
_PROPOSING = ("Shall I {}?", "Want me to {}?", "Should I {} now?", "I can {}. OK to go ahead?")
_AGREEING = (
    "yes",
    "yep, do it",
    "sure",
    "go ahead",
    "ok",
    "please do",
    "sounds good",
    "yes, thanks",
)
_DECLINING = (
    "no",
    "no thanks",
    "not now",
    "leave it",
    "nah, that's all",
    "no, I'll do that myself",
)
_READING = {*VERBS["gets"].split(), *VERBS["lists"].split()}
_IMPERATIVES = {verb for verbs in VERBS.values() for verb in verbs.split()} - {"one", "all", "new"}
_IMPERATIVES |= {"send", "run", "move", "close", "book", "generate", "check", "mark", "export"}


class StateScenarios(Maker):
    def jobs(self) -> Iterator[Job]:
        single = [case for case in self.api_requests if len(case.gold) == 1 and not case.context]
        for tools, cases in ((self.toucan_tools, self.alone), (self.api_tools, single)):
            for size in (60, 150):
                yield self._with_requests_in_results(tools, cases, size)
                yield self._with_proposals(tools, cases, size)

    def _with_requests_in_results(
        self, tools: Sequence[Tool], cases: Sequence[Case], size: int
    ) -> Job:
        """A result holds a request. It is what to do if the user said so, and otherwise is not."""
        rng = self.random
        for group, inside in self._groups(tools, cases, size):
            steps = []
            for case in self._sample(inside, 0.45):
                delegates, (query, last) = self._chance(0.7), self._delegation(group)
                told = case.query if delegates else rng.choice(inside).query
                result, _ = buried(told, self.data.pastes, int(1000 ** rng.random()), rng)
                state = AgentState(results=(result if self._chance(0.85) else "",))
                steps.append(
                    Case(query if delegates else case.query, case.gold, (), (last,), state=state)
                )
            yield self._model(group), steps

    def _with_proposals(self, tools: Sequence[Tool], cases: Sequence[Case], size: int) -> Job:
        """The agent proposes a call, often on another server, and the user agrees or declines."""
        rng = self.random
        remarks = [
            state.assistant.partition(". ")[0].rstrip(".") + ". "
            for catalog in self.data.catalogs
            for trace in catalog.traces
            for state in trace.states
            if state.assistant and "?" not in state.assistant
        ]
        for group, inside in self._groups(tools, cases, size):
            steps = []
            for case in (c for c in inside * 2 if _IMPERATIVES.intersection(words(c.query)[:1])):
                before = rng.choice(inside)
                asked, last = (
                    self._delegation(group)
                    if self._chance(0.4)
                    else (before.query, before.gold[0][0])
                )
                action = case.query.partition(". ")[0].rstrip(".?!").lower()
                said = rng.choice(("", rng.choice(remarks))) + rng.choice(_PROPOSING).format(action)
                step = Case(
                    rng.choice(_AGREEING), case.gold, (asked,), (last,), state=AgentState(said)
                )
                declined = dataclasses.replace(step, query=rng.choice(_DECLINING), gold=())
                steps.append(declined if self._chance(0.15) else step)
            yield self._model(group), steps

    def _delegation(self, tools: Sequence[Tool]) -> tuple[str, str]:
        """A request to act on something that must be read first, and the tool that reads it."""
        rng = self.random
        reader = rng.choice([t for t in tools if _READING & {*words(t.bare_name)}] or tools)
        own = f"the {words(reader.bare_name)[-1]}"
        thing = rng.choice((own, f"{own} {rng.randrange(999)}", rng.choice(_DELEGATED_TO)))
        return rng.choice(_DELEGATING).format(thing), reader.name
