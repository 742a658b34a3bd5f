"""Build the bundled catalog, and fit it on the training splits of its corpora."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

from tqdm import tqdm

from agent_tool_router.conversations.traces import Trace
from agent_tool_router.index.tool_index import ToolIndex
from agent_tool_router.learning.fit import fit_counts
from agent_tool_router.learning.network import train_next_tool
from agent_tool_router.model.model import Model
from agent_tool_router.model.next_tool import NextTool
from agent_tool_router.model.replay_buffer import ReplayBuffer
from agent_tool_router.tools import Tool
from training.corpora import bfcl, dialogues, single_turn
from training.corpora.corpus import Corpus
from training.corpora.requests import as_trace, mcp_tools, requests

# If two corpora use the same tool name, the later corpus's tool gets the corpus as a prefix.
CORPORA: dict[str, tuple[Callable[[], Corpus], ...]] = {
    "tau": (dialogues.tau, dialogues.tau_tasks),
    "bfcl-multi-turn": (bfcl.bfcl_multi_turn,),
    "bfcl": (bfcl.bfcl,),
    "bfcl-live": (bfcl.bfcl_live,),
    "toole": (single_turn.toole,),
    "ultratool": (single_turn.ultratool,),
    "seal-tools": (single_turn.seal_tools,),
}
SEQUENCES = ("tau", "bfcl-multi-turn", "ultratool")
"""The corpora whose calls are ordered, on which the next-tool model is trained."""

# A sixth of the term weights that `fit` allows, and as good on dev.
_NEXT_TOOL_WIDTH, _NEXT_TOOL_TERMS = 128, 8000


@functools.cache
def _public_tools() -> dict[str, dict[str, Tool]]:
    """For each corpus, a map from a tool's original name to the tool as it is bundled."""
    taken: set[str] = set()
    corpora: dict[str, dict[str, Tool]] = {}
    for corpus, loaders in CORPORA.items():
        tools = {tool.name: tool for load in loaders for tool in load().tools}
        corpora[corpus] = {
            name: dataclasses.replace(tool, name=f"{corpus}__{name}", server=corpus)
            if name in taken
            else tool
            for name, tool in tools.items()
        }
        taken |= tools.keys()
    return corpora


def public_tools() -> list[Tool]:
    return [tool for tools in _public_tools().values() for tool in tools.values()]


def bundled_tools() -> list[Tool]:
    return [*public_tools(), *mcp_tools().values()]


def bundled_traces(corpus: str, traces: Iterable[Trace]) -> list[Trace]:
    """A corpus's traces, with the names that its tools have in the bundled catalog."""
    tools = _public_tools()[corpus]

    def renamed(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(tools[name].name for name in names)

    return [
        dataclasses.replace(t, calls=tuple(map(renamed, t.calls)), history=renamed(t.history))
        for t in traces
    ]


def training_traces() -> dict[str, list[Trace]]:
    own = [as_trace(case) for part in ("train", "ranker") for case in requests(part) if case.gold]
    return {"requests": own} | {
        corpus: bundled_traces(corpus, (trace for load in loaders for trace in load().train))
        for corpus, loaders in CORPORA.items()
    }


def fit_public(model: Model, logs: Mapping[str, Sequence[Trace]]) -> Model:
    """Fit centroids and transitions on every corpus, and the next-tool model on `SEQUENCES`."""
    replay = None
    for name, traces in logs.items():
        model, steps = fit_counts(model, traces, name)
        if steps and name in SEQUENCES:
            replay = steps.add_to_replay(replay)
    assert replay is not None
    return dataclasses.replace(model, next_tool=_continuing_next_tool(model, replay))


def _continuing_next_tool(model: Model, replay: ReplayBuffer) -> NextTool:
    """Train only on steps with history, since a first call may be to any tool of the catalog."""
    later_steps = dataclasses.replace(model, replay=replay.only(replay.called.sizes > 0))
    next_tool = train_next_tool(later_steps, lambda *_: None, _NEXT_TOOL_WIDTH, _NEXT_TOOL_TERMS)
    return dataclasses.replace(next_tool, continues_only=True)


def _name_only(catalog: ToolIndex, number: int) -> Tool:
    tool, new = catalog.tools[number], catalog.replacement(number)
    notice = (
        {} if new is None or new == number else {"deprecated": f"Use {catalog.tools[new].name}"}
    )
    return Tool(tool.name, server=tool.server, metadata=notice)


def build_bundle(base: Model) -> Model:
    tools = bundled_tools()
    catalog = base.tool_index
    for start in tqdm(range(0, len(tools), 2000), "Catalog"):
        catalog = catalog.edited(tools[start : start + 2000], (), base.encoder)
    model = fit_public(dataclasses.replace(base, tool_index=catalog), training_traces())
    # Drop the descriptions, so that none of the corpora's text is redistributed.
    names_only = tuple(
        _name_only(model.tool_index, number) for number in range(len(model.tool_index.tools))
    )
    return dataclasses.replace(
        model, tool_index=dataclasses.replace(model.tool_index, tools=names_only)
    )
