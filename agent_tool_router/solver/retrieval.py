"""The second phase: the router shortlists tools for each need, and the LLM confirms one or none."""

import json
from collections.abc import Sequence
from typing import Any

from agent_tool_router.llm.replies import TEXT, ReplyError, list_of, record
from agent_tool_router.router import Router
from agent_tool_router.solver.asking import Asker, opening
from agent_tool_router.solver.planning import Need
from agent_tool_router.tools import Tool

# Both constants come from `python -m benchmarks.solver --dev`. Doubling this one gains under 1%.
SHORTLIST = 10
# The highest threshold that lost no existing tool. Asking is cheap; a miss means rewriting a tool.
LEAST_CONFIDENCE = 0.01
_MAX_DESCRIPTION_CHARS = 300
_SCHEMA = record(tools=list_of(TEXT))
_INSTRUCTIONS = """\
You get a task, and the tools that it needs, each with candidates. Reply with a JSON object whose \
"tools" has one item for each need, in order: the name of the candidate that does that job, or "" \
if none does. A tool that is only on the same subject does not count."""


def shortlist(router: Router, need: Need, size: int = SHORTLIST) -> list[Tool]:
    """The candidates to show the LLM. If the router is sure that none fits, only a name match."""
    ranking = router.rank(need.description, size)
    tools = [match.tool for match in ranking if ranking.confidence >= LEAST_CONFIDENCE]
    if (same_named := router.find(need.name)) and same_named not in tools:
        return [same_named, *tools][:size]
    return tools


def find_tools(
    asker: Asker, router: Router, task: str, needs: Sequence[Need], size: int
) -> dict[Need, str]:
    """The name of a tool for each need that the catalog meets."""
    lists = {need: tools for need in needs if (tools := shortlist(router, need, size))}
    if not lists:
        return {}
    shown = {tool.name: _summary(tool) for tools in lists.values() for tool in tools}
    request = {
        "task": task,
        "needs": [
            {"need": need.description, "candidates": [tool.name for tool in tools]}
            for need, tools in lists.items()
        ],
        "candidates": shown,
    }

    def accept(reply: Any) -> dict[Need, str]:
        if len(names := reply["tools"]) != len(lists):
            raise ReplyError(f"'tools' has {len(names)} items for {len(lists)} needs")
        if unknown := [name for name in names if name and name not in shown]:
            raise ReplyError(f"{unknown[0]!r:.80} is not a candidate")
        return {need: name for need, name in zip(lists, names, strict=True) if name}

    messages = opening(_INSTRUCTIONS, json.dumps(request, ensure_ascii=False))
    return asker.ask("retrieve", messages, _SCHEMA, accept, "usable choice of tools")


def _summary(tool: Tool) -> str:
    parameters = ", ".join(map(str, tool.parameters.get("properties") or ()))
    description = " ".join(tool.description.split())
    return f"({parameters[:_MAX_DESCRIPTION_CHARS]}) {description[:_MAX_DESCRIPTION_CHARS]}"
