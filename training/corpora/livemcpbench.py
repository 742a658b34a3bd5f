"""LiveMCPBench: tasks by people, and a model's run of each. Never trained on.

Half of the tasks are for studying misses, and the other half are test.
"""

import functools
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from agent_tool_router.evaluation.cases import Case, position
from agent_tool_router.tools import Tool, read_tool
from training.corpora.corpus import unique_tools
from training.corpora.sources import corpus_folder, read_json

_RUNS = "baseline/output/claude-sonnet-4-20250514_Qwen3-Embedding-0.6B.json"
_SEARCH, _EXECUTE = "route", "execute-tool"


@functools.cache
def tools() -> list[Tool]:
    packages = read_json(corpus_folder("livemcpbench") / "tools/LiveMCPTool/tools.json")
    servers = (pair for package in packages for pair in package["tools"].items())
    return unique_tools(read_tool(t, name) for name, server in servers for t in server["tools"])


def _rows(part: str) -> list[Any]:
    rows = read_json(corpus_folder("livemcpbench") / _RUNS)
    return [r for r in rows if (position(f"livemcpbench {r['task_id']}") < 0.5) == (part == "dev")]


def tasks(part: str) -> Iterator[Case]:
    """Each task, with the tools that its annotator named. A name is met by any server's tool."""
    for row in _rows(part):
        listed = re.findall(r"^\W*\d+\.\s*(\S+)", row["Annotator Metadata"]["Tools"], re.MULTILINE)
        gold = tuple(
            tuple(tool.name for tool in tools() if tool.bare_name == name) or (name,)
            for name in dict.fromkeys(listed)
        )
        if gold:
            yield Case(row["Question"], gold, task=row["task_id"])


def _steps(row: Any) -> Iterator[tuple[str, list[tuple[str, Any]], str]]:
    """Each assistant message that made calls: its text, its calls, and their results."""
    results = {m["tool_call_id"]: m["content"] for m in row["messages"] if m["role"] == "tool"}
    for message in row["messages"]:
        if calls := message.get("tool_calls"):
            made = [(c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls]
            yield message["content"] or "", made, "\n".join(results[c["id"]] for c in calls)


def _executed(calls: list[tuple[str, Any]]) -> list[str]:
    names = (f"{a['server_name']}__{a['tool_name']}" for name, a in calls if name == _EXECUTE)
    # The model wrote spaces for the underscores in one server's name.
    listed = {tool.name for tool in tools()}
    return [name if name in listed else name.replace(" ", "_") for name in names]


def runs(part: str) -> Iterator[dict[str, Any]]:
    """The runs in our format. Searches are left out with their text, which names what is next."""
    for row in _rows(part):
        steps = [
            {"say": text, "calls": names, "saw": saw}
            for text, calls, saw in _steps(row)
            if (names := _executed(calls))
        ]
        yield {"system": row["messages"][0]["content"], "task": row["Question"], "steps": steps}


def searches(part: str) -> Iterator[Case]:
    """The agent's searches, each with the tool that it executed next."""
    for row in _rows(part):
        for (_, calls, _), (_, following, _) in pairwise(_steps(row)):
            if calls[0][0] == _SEARCH and (names := _executed(following)):
                query = re.sub(r"</?tool_assistant>", "", calls[0][1]["query"]).strip()
                yield Case(query, ((names[0],),), task=row["task_id"])
