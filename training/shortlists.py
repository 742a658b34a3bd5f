"""Compute the ranker's training examples with the router's own code, on every core."""

import dataclasses
import functools
import multiprocessing
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from agent_tool_router.common.atomic import write_atomically
from agent_tool_router.common.cores import cores
from agent_tool_router.conversations.state import AgentState
from agent_tool_router.conversations.traces import read_trace
from agent_tool_router.encoding.encoder import Encoder
from agent_tool_router.encoding.vectors import Vectors
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.hints import Hints, ToolHints
from agent_tool_router.learning import fit_model
from agent_tool_router.model.context import recent
from agent_tool_router.model.model import Model
from agent_tool_router.model.ranker import hint_inputs
from agent_tool_router.ranking.candidates import Candidates
from agent_tool_router.ranking.features import Features, features_of
from agent_tool_router.ranking.first_stage import FirstStage
from agent_tool_router.ranking.request import Request
from agent_tool_router.text.passages import tool_text
from agent_tool_router.tools import Tool
from training.scenarios.maker import Job, Maker
from training.scenarios.with_hints import hinted

LATER_TARGET = 0.35
"""The target score of a tool that a run calls, but not at this step."""


@dataclasses.dataclass(frozen=True)
class Shortlist:
    """One training example: the candidates for a request."""

    features: NDArray[np.float16]
    relations: NDArray[np.uint8]
    needs: NDArray[np.int8]
    """For each candidate, the index of the need that it meets, or -1."""
    targets: NDArray[np.float16]
    fits: bool
    """Whether the catalog has a tool for the request, among the candidates or not."""


Shortlister = Callable[[Model, Case], Shortlist | None]


def feature_names(base: Model, signal: str = "") -> tuple[str, ...]:
    """The ranker's features, or those of the signal `hints`, found by a request that has all."""
    index = base.tool_index.for_tools([Tool("files__read"), Tool("files__send")], base.encoder)
    logs = [{"query": "mail it", "calls": ["files__read", "files__send"]}]
    model = fit_model(dataclasses.replace(base, tool_index=index), logs)
    state = AgentState("reading", ("text",), "help")
    case = Case("read my files and send them", (), ("hello",), ("files__read",), state=state)
    needs = ToolHints(("mail it",), ("files__read",))
    model = hinted(model, Hints({"files__send": needs}, tuple(map(read_trace, logs))))
    names = sorted(_features(model, case).values)
    return tuple(name for name in names if name.startswith("hints.") == (signal == "hints"))


def _features(model: Model, case: Case) -> Features:
    history = tuple(model.tool_index.resolve_all(case.history))
    first_stage = FirstStage(model, Request(case.query, recent(case.context), history, case.state))
    candidates = Candidates(first_stage)
    return features_of(first_stage, candidates, candidates.numbers())


def shortlist(model: Model, case: Case, columns: Mapping[str, int]) -> Shortlist:
    features = _features(model, case)
    return _labelled(features, features.matrix(columns), features.relations, case)


def multilingual_shortlist(
    model: Model, case: Case, columns: Mapping[str, int]
) -> Shortlist | None:
    """None if the request is read as English, since the other ranker then scores it."""
    made = shortlist(model, case, columns)
    return made if made.features[0, columns["request.non_english"]] else None


def hint_shortlist(model: Model, case: Case, columns: Mapping[str, int]) -> Shortlist | None:
    """The hint ranker's example, which has the ranker's logits. None if no candidate has hints."""
    features = _features(model, case)
    if not np.any(features.values.get("hints.hinted")):
        return None
    logits = model.ranker.logits(features.matrix(model.ranker.columns), features.relations)
    inputs = hint_inputs(features.matrix(columns), logits)
    return _labelled(features, inputs, features.hint_relations, case)


def _labelled(features: Features, inputs: Vectors, relations: Vectors, case: Case) -> Shortlist:
    tools = features.model.tool_index
    wanted = [*case.gold, *zip(case.later)][:127]
    need_of = {name: at for at, need in reversed(list(enumerate(wanted))) for name in need}
    needs = np.array([need_of.get(tools.tools[n].name, -1) for n in features.numbers], np.int8)
    return Shortlist(
        inputs.astype(np.float16),
        (relations * 255).round().astype(np.uint8),
        needs,
        np.where(needs < len(case.gold), needs >= 0, LATER_TARGET).astype(np.float16),
        any(name in tools.numbers for name in need_of),
    )


def shortlists(makers: Sequence[Maker], make: Shortlister, work: Path) -> list[Shortlist]:
    """The examples of every scenario. They do not depend on the number of cores.

    Each job's examples are kept in `work`, and those that are already there are not made again.
    """
    work.mkdir(parents=True, exist_ok=True)
    # Generators cannot be sent to a process, so forked workers inherit them from here.
    _jobs[:] = [
        (maker, seed, job, make) for maker in makers for seed, job in enumerate(maker.jobs())
    ]
    files = [work / f"{number}.pickle" for number in range(len(_jobs))]
    missing = [(number, file) for number, file in enumerate(files) if not file.exists()]
    for encoder, data in {maker.base.encoder: maker.data for maker in makers}.items():
        encoder.embed_tools(list(map(tool_text, data.tools)))
        _remember_texts(encoder)
    with multiprocessing.get_context("fork").Pool(cores(), _keep_to_one_core) as pool:
        list(tqdm(pool.imap_unordered(_run_job, missing), "Ranker features", len(missing)))
    return [item for file in files for item in pickle.loads(file.read_bytes())]


_jobs: list[tuple[Maker, int, Job, Shortlister]] = []


def _remember_texts(encoder: Encoder) -> None:
    """Scenarios share requests and logs, so each text is encoded once and kept."""
    encode = encoder.encode
    vector = functools.cache(lambda text: encode([text])[0])
    encoder.encode = lambda texts: np.array(list(map(vector, texts)))  # type: ignore[method-assign]
    encoder.embed_message = functools.lru_cache(None)(encoder.encode_spans)


def _keep_to_one_core() -> None:
    """Otherwise the encoder's and OpenBLAS's threads spin while other workers wait."""
    threadpool_limits(1)
    if hasattr(os, "sched_setaffinity"):
        usable = sorted(os.sched_getaffinity(0))
        number = int(multiprocessing.current_process().name.rpartition("-")[2])
        os.sched_setaffinity(0, {usable[number % len(usable)]})


def _run_job(task: tuple[int, Path]) -> None:
    number, file = task
    maker, seed, job, make = _jobs[number]
    maker.random.seed(f"{maker.share} {seed}")
    lists = (make(model, case) for model, cases in job for case in cases)
    write_atomically(file, pickle.dumps(list(filter(None, lists))))
