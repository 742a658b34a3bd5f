"""Our translations, which `training/translations/README.md` describes."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from agent_tool_router.conversations.state import AgentState
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.tools import Tool
from training.corpora.sources import read_lines

FOLDER = Path(__file__).parent.parent / "translations"


@dataclass(frozen=True)
class Translation:
    language: str
    texts: Mapping[str, str]
    """Maps an English text to the same in this language."""

    def of_text(self, english: str) -> str:
        return self.texts.get(english, english)

    def of_tool(self, tool: Tool) -> Tool:
        return dataclasses.replace(tool, description=self.of_text(tool.description))

    def of_state(self, state: AgentState) -> AgentState:
        return dataclasses.replace(state, assistant=self.of_text(state.assistant))

    def of_case(self, case: Case) -> Case:
        return dataclasses.replace(
            case,
            query=self.of_text(case.query),
            context=tuple(map(self.of_text, case.context)),
            state=case.state and self.of_state(case.state),
        )

    def of_trace(self, trace: Trace) -> Trace:
        return dataclasses.replace(
            trace,
            query=self.of_text(trace.query),
            context=tuple(map(self.of_text, trace.context)),
            states=tuple(map(self.of_state, trace.states)),
        )

    def covered(self, cases: Iterable[Case]) -> list[Case]:
        """The cases whose every message has a translation. They are still in English."""
        return [case for case in cases if self.texts.keys() >= {case.query, *case.context}]


@functools.cache
def translations(part: str) -> list[Translation]:
    """Each language of `train`, `ranker`, `dev` or `test`."""
    return [
        Translation(file.stem, {row["english"]: row["text"] for row in read_lines(file)})
        for file in sorted((FOLDER / part).glob("*.jsonl"))
    ]
