"""Our own request corpus. `training/requests/README.md` says how it was written and split."""

import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.evaluation.cases import Case, read_case
from agent_tool_router.tools import Tool
from training.corpora.corpus import in_order
from training.corpora.servers import toucan_servers, well_known_tools
from training.corpora.sources import read_lines

FOLDER = Path(__file__).parent.parent / "requests"
PARTS = ("train", "ranker", "dev", "test")


@functools.cache
def requests(part: str) -> list[Case]:
    """The requests of one of `PARTS`. A case's task is its batch and its first message."""
    cases = []
    for row in read_lines(FOLDER / f"{part}.jsonl"):
        case = read_case(row)
        opening = (*case.context, case.query)[0].casefold()
        cases.append(dataclasses.replace(case, task=f"{row['batch']}: {opening}"))
    return cases


def as_trace(case: Case) -> Trace:
    calls = in_order(need[0] for need in case.gold)
    return Trace(case.query, calls, case.context, case.history, case.task)


def batch_of(case: Case) -> str:
    return (case.task or "").partition(":")[0]


@functools.cache
def mcp_tools() -> dict[str, Tool]:
    """Every tool that a request can name."""
    toucan = (tool for tools in toucan_servers().values() for tool in tools)
    return {tool.name: tool for tool in (*well_known_tools(), *toucan)}


def pooled_tools(cases: Iterable[Case]) -> list[Tool]:
    """All the tools of the servers that the cases need."""
    tools = mcp_tools()
    servers = {tools[name].server for case in cases for need in case.gold for name in need}
    return [tool for tool in tools.values() if tool.server in servers]
