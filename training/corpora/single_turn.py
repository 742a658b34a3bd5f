"""The public corpora of single-turn requests."""

import csv
import functools

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.tools import Tool
from training.corpora.corpus import Corpus, in_order, split, unique_tools
from training.corpora.sources import corpus_folder, read_json, read_lines


@functools.cache
def toole() -> Corpus:
    folder = corpus_folder("toole") / "dataset"
    described = read_json(folder / "plugin_des.json") | read_json(folder / "big_tool_des.json")
    with (folder / "data" / "all_clean_data.csv").open(encoding="utf-8", newline="") as file:
        traces = [Trace(row["Query"], ((row["Tool"],),)) for row in csv.DictReader(file)]
    for row in read_json(folder / "data" / "multi_tool_query_golden.json"):
        traces.append(Trace(row["query"], (tuple(row["tool"]),)))
    called = {name for trace in traces for name in trace.tools}
    tools = [Tool(name, text) for name, text in described.items() if name in called]
    return split(tools, traces, test=0.1)


@functools.cache
def seal_tools() -> Corpus:
    """Its dev and in-domain files are our train and dev; out-of-domain is test."""
    folder = corpus_folder("seal-tools") / "Seal-Tools_Dataset"
    tools = [
        Tool(row["api_name"], row["api_description"], {"properties": row["parameters"]})
        for row in read_lines(folder / "tool.jsonl")
    ]

    def traces(name: str) -> list[Trace]:
        rows = read_lines(folder / f"{name}.jsonl")
        return [Trace(r["query"], in_order(call["api"] for call in r["calling"])) for r in rows]

    known = split(tools, traces("dev") + traces("test_in_domain"), test=0)
    return Corpus(known.tools, known.train, known.dev, traces("test_out_domain"))


@functools.cache
def ultratool() -> Corpus:
    folder = corpus_folder("ultratool") / "data" / "ultratool"
    tools = [Tool(n["id"], n["desc"]) for n in read_json(folder / "tool_desc.json")["nodes"]]
    test_ids = set(read_json(folder / "split_ids.json")["test_ids"]["chain"])
    traces = {
        row["id"]: Trace(
            row["user_request"].strip(), in_order(n["task"] for n in row["task_nodes"])
        )
        for row in read_lines(folder / "data.json")
    }
    test = list(dict.fromkeys(trace for key, trace in traces.items() if key in test_ids))
    held_out = {trace.query for trace in test}
    known = split(tools, (t for t in traces.values() if t.query not in held_out), test=0)
    return Corpus(known.tools, known.train, known.dev, test)


@functools.cache
def toolbench() -> Corpus:
    """Test only."""
    folder = corpus_folder("toolbench") / "pre_data" / "toolllm"
    described = read_json(folder / "G1_all_api2info.json")
    traces = []
    for row in read_json(folder / "pre_generated_success_queries.json").values():
        names = [step["api_name"] for step in row["action_seqs"] if step["api_name"] != "Finish"]
        if names:
            traces.append(Trace(row["query"], in_order(names)))
    tools = unique_tools(Tool(name, (text or "").strip()) for name, text in described.items())
    return Corpus(tools, test=list(dict.fromkeys(traces)))
