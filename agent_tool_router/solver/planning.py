"""The first phase: break a task into steps, and name the tools that they need."""

from dataclasses import dataclass
from typing import Any

from agent_tool_router.llm.replies import TEXT, ReplyError, list_of, record
from agent_tool_router.solver.asking import Asker, opening
from agent_tool_router.solver.giving_up import MARK

MAX_NEEDS = 8
_MAX_NEED_CHARS = 1_000
_SCHEMA = record(
    steps=list_of(TEXT), needs=list_of(record(name=TEXT, description=TEXT, api=TEXT)), answer=TEXT
)
_INSTRUCTIONS = f"""\
Plan the user's task. Reply with a JSON object:
- "steps": the steps, a short sentence each.
- "needs": the tools that the steps need, {MAX_NEEDS} at most. A tool is needed for exact \
calculation, for data that you lack and for any action. Give each a snake_case "name", and a \
"description" of one sentence that says what it does in general, without this task's values. "api" \
names the outside web API that such a tool would call, or is "".
- "answer": "" if a tool is needed. If none is, leave "needs" empty and answer the task here. \
If you cannot or will not do the task, leave "needs" empty, begin "answer" with "{MARK}" \
and say why."""


@dataclass(frozen=True, slots=True)
class Need:
    name: str
    description: str
    api: str = ""


@dataclass(frozen=True, slots=True)
class Plan:
    steps: tuple[str, ...]
    needs: tuple[Need, ...]
    answer: str


def make_plan(asker: Asker, task: str) -> Plan:
    return asker.ask("understand", opening(_INSTRUCTIONS, task), _SCHEMA, _read_plan, "usable plan")


def _read_plan(reply: Any) -> Plan:
    listed = (Need(n["name"], n["description"], n["api"].strip()) for n in reply["needs"])
    needs = tuple(dict.fromkeys(listed))
    if len(needs) > MAX_NEEDS:
        raise ReplyError(f"it names {len(needs)} needs, and the most is {MAX_NEEDS}")
    for need in needs:
        if not need.description.strip() or len(need.name + need.description) > _MAX_NEED_CHARS:
            raise ReplyError("each need must have a description of one sentence")
    if not needs and not reply["answer"].strip():
        raise ReplyError("it has neither needs nor an answer")
    return Plan(tuple(reply["steps"]), needs, reply["answer"])
