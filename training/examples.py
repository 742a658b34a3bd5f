"""The encoder's training examples: a text, and the tools that it or its clauses should match."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.text import passages
from agent_tool_router.text.clauses import Span, clause_spans
from agent_tool_router.tools import Tool
from training.augment import buried, joined, with_typos
from training.corpora.runs import Turn

NO_TOOL = 0
"""The number of the dummy "no tool" text, which requests that need no tool should match."""

_IMPLIED_WEIGHT, _CLAUSE_WEIGHT, _STATE_WEIGHT = 0.5, 0.6, 0.5
_TYPO_SHARE = 0.08


@dataclass(frozen=True)
class Need:
    tools: Sequence[int]
    """Any of these meets the need."""
    weight: float = 1.0
    spans: Sequence[Span] = ()
    """The one of these that is nearest to the tool should match it. If none, the whole text."""
    spared: Sequence[int] = ()
    """Other tools that the text needs, which are not negatives."""


@dataclass(frozen=True)
class Example:
    text: str
    needs: Sequence[Need]


def _of_whole_text(wanted: Sequence[Need], spared: Sequence[int] = ()) -> list[Need]:
    """Needs that one text should all match, so that none is a negative of another."""
    spared = [*spared, *(tool for need in wanted for tool in need.tools)]
    return [Need(need.tools, need.weight * len(wanted) ** -0.5, (), spared) for need in wanted]


def _example(text: str, wanted: Sequence[Need], spared: Sequence[int] = ()) -> Example:
    """The whole text should match every need, and some clause should match each."""
    needs = _of_whole_text(wanted, spared)
    if spans := clause_spans(text):
        needs += [Need(n.tools, n.weight * _CLAUSE_WEIGHT, spans, n.spared) for n in needs]
    return Example(text, needs)


def _overlapping(spans: Sequence[Span], part: Span) -> list[Span]:
    return [span for span in spans if span[0] < part[1] and part[0] < span[1]]


class ExampleMaker:
    """`tools` is every tool, by its number. Each method is given the numbers of its own names."""

    def __init__(self, tools: Sequence[Tool], pastes: Sequence[str], rng: random.Random) -> None:
        self._tools, self._pastes, self._random = tools, pastes, rng

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _typed(self, text: str) -> str:
        return with_typos(text, self._random) if self._chance(_TYPO_SHARE) else text

    def of_case(self, case: Case, numbers: Mapping[str, int]) -> Iterator[Example]:
        needs = [Need([numbers[name] for name in need]) for need in case.gold]
        if not needs:
            if case.kind == "none":
                yield Example(case.query, [Need([NO_TOOL])])
            return
        if not case.context or (case.kind == "switch" and self._chance(0.4)):
            yield _example(self._typed(case.query), needs)
        if case.context:
            knows_history = case.history and self._chance(0.7)
            last = self._tools[numbers[case.history[-1]]] if knows_history else None
            text = passages.situation_text(case.query, case.context, "", last)
            yield Example(text, _of_whole_text(needs))

    def of_turn(self, turn: Turn, numbers: Mapping[str, int]) -> Iterator[Example]:
        trace, state = turn.trace, turn.trace.states[0]
        if turn.kind == "absent":
            return
        needs = [
            Need([numbers[name]], _IMPLIED_WEIGHT if name in turn.implied else 1.0)
            for name in trace.tools
        ] or [Need([NO_TOOL])]
        if not trace.context or turn.kind == "none":
            yield _example(self._typed(trace.query), needs)
        if trace.context:
            last = self._tools[numbers[trace.history[-1]]] if trace.history else None
            text = passages.situation_text(trace.query, trace.context, state.assistant, last)
            yield Example(text, _of_whole_text(needs))
            if self._chance(0.3):
                text = passages.situation_text(trace.query, trace.context, "", None)
                yield Example(text, _of_whole_text(needs))
        if state.system and trace.calls and not trace.context:
            faint = [Need(need.tools, need.weight * 0.3) for need in needs]
            yield _example(passages.system_text(state.system), faint)
        yield from self._of_steps(turn, numbers)

    def _of_steps(self, turn: Turn, numbers: Mapping[str, int]) -> Iterator[Example]:
        """What the agent said, and what it saw, should match the calls that it made next."""
        said = ""
        for step in turn.trace.steps():
            assert step.state is not None
            needs = [Need([numbers[name]], _STATE_WEIGHT) for name in step.tools]
            later = [numbers[name] for name in step.later]
            if step.state.assistant != said:
                said = step.state.assistant
                yield _example(passages.assistant_text(said), needs, later)
            if any(step.state.results) and self._chance(0.7):
                tool = self._tools[numbers[step.history[-1]]]
                yield _example(passages.result_text(step.state.results[0], tool), needs, later)

    def said_together(self, examples: Sequence[Example]) -> Example:
        """Join requests. Each one's clauses should match its own tool, and not the others'."""
        text, parts = joined([example.text for example in examples], self._random)
        spans = clause_spans(text)
        wanted = [Need(example.needs[0].tools, 0.4) for example in examples]
        own = (
            Need(need.tools, 0.5, _overlapping(spans, part))
            for need, part in zip(wanted, parts, strict=True)
        )
        return Example(text, [*_of_whole_text(wanted), *(n for n in own if n.spans)])

    def in_a_paste(self, example: Example) -> Example:
        """Bury a request in pasted text, or in a result. The other clauses should match no tool."""
        rng = self._random
        text, (start, end) = buried(example.text, self._pastes, rng.randint(80, 700), rng)
        label = passages.result_text("", rng.choice(self._tools)) if self._chance(0.35) else ""
        text, part = label + text, (start + len(label), end + len(label))
        spans, tools = clause_spans(text), example.needs[0].tools
        own = _overlapping(spans, part)
        others = [span for span in spans if span not in own]
        idle = [Need([NO_TOOL], 0.2, [span]) for span in rng.sample(others, min(len(others), 3))]
        return Example(text, [Need(tools, 0.4), Need(tools, 0.6, own), *idle])
