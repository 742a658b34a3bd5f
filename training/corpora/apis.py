"""Made-up APIs and their requests, which `training/apis/README.md` describes."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from agent_tool_router.evaluation.cases import Case, read_case
from agent_tool_router.tools import Tool
from training.corpora.corpus import unique_tools
from training.corpora.sources import read_lines
from training.renaming import renamed

FOLDER = Path(__file__).parent.parent / "apis"


@functools.cache
def apis(part: str) -> tuple[list[Tool], list[Case]]:
    """The tools and requests of `train`, `ranker` or `dev`. Each API is treated as a server."""
    tools: list[Tool] = []
    cases: list[Case] = []
    taken: set[str] = set()
    for api in read_lines(FOLDER / f"{part}.jsonl"):
        server = api["api"] if api["api"] not in taken else f"{api['api']}-{len(taken)}"
        taken.add(server)
        names = {f["name"]: f"{server}__{f['name']}" for f in api["functions"]}
        tools += [
            Tool(names[f["name"]], f["description"], {"properties": f["parameters"]}, server)
            for f in api["functions"]
        ]
        for case in renamed([read_case(row) for row in api["requests"]], names):
            cases.append(dataclasses.replace(case, task=(*case.context, case.query)[0]))
    return tools, cases


def in_a_crowd(tools: Sequence[Tool], others: Sequence[Tool]) -> list[Tool]:
    """`tools`, plus the training APIs and `others` as distractors. Clashing servers are skipped."""
    servers = {tool.server for tool in tools}
    more = (tool for tool in (*apis("train")[0], *others) if tool.server not in servers)
    return [*tools, *unique_tools(more)]
