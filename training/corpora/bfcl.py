"""The Berkeley Function Calling Leaderboard, with each part's functions pooled by name."""

import functools
from collections.abc import Iterator
from typing import Any

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.tools import Tool, read_tool
from training.corpora.corpus import Corpus, conversation, in_order, split, unique_tools
from training.corpora.sources import corpus_folder, read_lines

_DATA = "berkeley-function-call-leaderboard/bfcl_eval/data"
# Only the APIs that the base multi-turn tasks use.
_MULTI_TURN_APIS = (
    "gorilla_file_system",
    "math_api",
    "message_api",
    "posting_api",
    "ticket_api",
    "trading_bot",
    "travel_booking",
    "vehicle_control",
)


def _rows(part: str) -> Iterator[tuple[dict[str, Any], Any]]:
    folder, file = corpus_folder("bfcl") / _DATA, f"BFCL_v4_{part}.json"
    answers = read_lines(folder / "possible_answer" / file)
    for row, answer in zip(read_lines(folder / file), answers, strict=True):
        yield row, answer["ground_truth"]


def _single_turn(*parts: str) -> tuple[list[Tool], list[Trace]]:
    tools, traces = [], []
    for row, answer in (pair for part in parts for pair in _rows(part)):
        tools += [read_tool(function) for function in row["function"]]
        said = [message["content"] for message in row["question"][0] if message["role"] == "user"]
        called = tuple(dict.fromkeys(name for call in answer for name in call))
        traces.append(Trace(said[-1], (called,), tuple(said[:-1])))
    return unique_tools(tools), list(dict.fromkeys(traces))


@functools.cache
def bfcl() -> Corpus:
    return split(*_single_turn("simple_python", "multiple", "parallel", "parallel_multiple"))


@functools.cache
def bfcl_live() -> Corpus:
    """Requests contributed by users. Test only."""
    tools, traces = _single_turn(
        "live_simple", "live_multiple", "live_parallel", "live_parallel_multiple"
    )
    return Corpus(tools, test=traces)


@functools.cache
def bfcl_multi_turn() -> Corpus:
    folder = corpus_folder("bfcl") / _DATA / "multi_turn_func_doc"
    tools = [
        Tool(
            row["name"], row["description"].split("Tool description: ")[-1], row["parameters"], api
        )
        for api in _MULTI_TURN_APIS
        for row in read_lines(folder / f"{api}.json")
    ]
    traces = []
    for row, answer in _rows("multi_turn_base"):
        turns = [
            (messages[-1]["content"], list(in_order(call.partition("(")[0] for call in calls)))
            for messages, calls in zip(row["question"], answer, strict=True)
        ]
        traces += conversation(turns, row["id"])
    return split(tools, traces)
