"""The student's examples: texts as the router would give them, each beside its English."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agent_tool_router.text import passages
from agent_tool_router.text.clauses import FINAL_MARKS, Span, clause_spans
from training.augment import joined, with_typos
from training.corpora.translations import Translation
from training.material import Data

_JOINED_SHARE, _MIXED_SHARE, _RESULT_SHARE, _CASUAL_SHARE, _TYPO_SHARE = 0.08, 0.3, 0.02, 0.3, 0.05
_JOINTS = (". ", ", ", "; ", "\n")


@dataclass(frozen=True)
class Pair:
    """The text, and each of its spans, should embed as its English counterpart does."""

    text: str
    english: str
    spans: Sequence[Span] = ()
    english_spans: Sequence[Span] = ()


def _aligned(text: str, english: str) -> Pair:
    """Clauses are matched in order if there are as many on both sides."""
    spans, english_spans = clause_spans(text), clause_spans(english)
    same = len(spans) == len(english_spans)
    return Pair(text, english, *((spans, english_spans) if same else ()))


class PairMaker:
    def __init__(self, data: Data, rng: random.Random) -> None:
        self._tools, self._random = data.tools, rng
        turns = [turn for catalog in data.catalogs for turn in catalog.turns]
        self._cases = [case for material in data.materials for case in material.cases]
        self._cases += [turn.as_request() for turn in turns]
        self._described = {tool.description: tool for tool in self._tools}
        self._remarks = {state.assistant for turn in turns for state in turn.trace.states} - {""}

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def in_english(self, count: int) -> list[Pair]:
        """A sample of requests and tools, each paired with itself."""
        queries = (case.query for case in self._cases if case.kind != "foreign")
        tools = self._tools[:: len(self._tools) * 12 // count + 1]
        texts = sorted({*queries, *self._remarks})
        texts = self._random.sample(texts, min(count, len(texts)))
        texts += filter(str.isascii, map(passages.tool_text, tools))
        return list(self.of_language(Translation("en", {text: text for text in texts})))

    def of_language(self, translation: Translation) -> Iterator[Pair]:
        """Each translated text once, in a form drawn at random, and each whole conversation."""
        waiting = list(translation.texts)
        self._random.shuffle(waiting)
        while waiting:
            if self._chance(_JOINED_SHARE) and len(waiting) > 1:
                yield self._joined([waiting.pop(), waiting.pop()], translation)
            else:
                yield self._alone(waiting.pop(), translation)
        for case in translation.covered(case for case in self._cases if case.context):
            sides = (translation.of_case(case), case)
            text, english = (passages.situation_text(c.query, c.context, "", None) for c in sides)
            yield Pair(text, english)

    def _alone(self, english: str, translation: Translation) -> Pair:
        text = translation.texts[english]
        # Half of the descriptions go without their tool's English name, so that they are read.
        if (tool := self._described.get(english)) and self._chance(0.5):
            return Pair(passages.tool_text(translation.of_tool(tool)), passages.tool_text(tool))
        if english in self._remarks and self._chance(0.7):
            return _aligned(passages.assistant_text(text), passages.assistant_text(english))
        if self._chance(_RESULT_SHARE):
            label = passages.result_text("", self._random.choice(self._tools))
            return _aligned(label + text, label + english)
        if self._chance(_CASUAL_SHARE):
            text = text.lower().rstrip(FINAL_MARKS)
        if self._chance(_TYPO_SHARE):
            text = with_typos(text, self._random)
        return _aligned(text, english)

    def _joined(self, parts: Sequence[str], translation: Translation) -> Pair:
        """Two texts as one message, in which one may stay in English."""
        texts = list(map(translation.of_text, parts))
        if self._chance(_MIXED_SHARE):
            at = self._random.randrange(len(parts))
            texts[at] = parts[at]
        joint = [self._random.choice(_JOINTS)]
        (text, spans), (english, english_spans) = (
            joined(side, self._random, joint) for side in (texts, parts)
        )
        return Pair(text, english, spans, english_spans)
