"""Score the dev suites: those in the repository, and those whose corpora are on this machine."""

import argparse
import functools
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import mean

from agent_tool_router import Router, Tool, Trace
from agent_tool_router.errors import RouterError
from agent_tool_router.evaluation.metrics import METRICS
from agent_tool_router.storage.folder import MANIFEST
from benchmarks import tables
from benchmarks.record import save_result
from benchmarks.suites import Suite, suites_for_dev, suites_for_gate
from benchmarks.systems import routed
from training.corpora.sources import corpora_folder, is_present

Result = dict[str, float]
"""A suite's number of `tools` and of `cases`, and the mean of each metric."""

_CORPORA = ("bfcl", "seal-tools", "sgd", "mcp-servers", "toucan")


def score(suites: Iterable[Suite], model: Path | None = None) -> Iterator[tuple[str, Result]]:
    """Each suite's name and result, with the bundled model or the one saved in `model`."""

    @functools.lru_cache(1)  # Suites that share a router are adjacent.
    def build(tools: tuple[Tool, ...], logs: tuple[Trace, ...]) -> Router:
        router = Router.from_tools(tools, encoder=model) if tools else Router.from_pretrained(model)
        return router.fit(logs) if logs else router

    for suite in suites:
        router = build(tuple(suite.tools), tuple(suite.logs))
        pairs = list(zip(routed(router, suite.cases), suite.cases, strict=True))
        means = {m: mean(METRICS[m](r, case.gold) for r, case in pairs) for m in tables.DEV_METRICS}
        yield suite.name, {"tools": len(router.tools), "cases": len(pairs), **means}


def record() -> None:
    """Save the figures that `tests/test_accuracy.py` compares with."""
    save_result("dev", {"suites": _print_table(score(suites_for_gate()))}, "--record")


def _print_table(results: Iterable[tuple[str, Result]]) -> dict[str, Result]:
    """Print each result as it arrives, and return them all."""
    line = "{:<26}{:>7}{:>7}" + "{:>10}" * len(tables.DEV_METRICS)
    print(line.format("Suite", "Tools", "Cases", *tables.DEV_METRICS))
    printed = {}
    for name, result in results:
        shares = (tables.percent(result[metric]) for metric in tables.DEV_METRICS)
        print(line.format(name, result["tools"], result["cases"], *shares), flush=True)
        printed[name] = result
    return printed


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dev", description=__doc__)
    parser.add_argument("--model", type=Path, metavar="FOLDER", help="score this saved model")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="only the accuracy test's suites")
    mode.add_argument("--download", action="store_true", help="fetch the corpora that are missing")
    mode.add_argument("--record", action="store_true", help="update the accuracy test's figures")
    options = parser.parse_args(arguments)
    if options.model and options.record:
        parser.error("only the bundled model's figures are recorded")
    if options.model and not (options.model / MANIFEST).is_file():
        parser.error(f"{options.model} is not a saved model")
    if options.record:
        record()
        tables.main()
        return
    more = () if options.quick else suites_for_dev(options.download)
    _print_table(score(itertools.chain(suites_for_gate(), more), options.model))
    if not options.quick and (missing := [name for name in _CORPORA if not is_present(name)]):
        print(f"\nSome suites were skipped, as {corpora_folder()} lacks {', '.join(missing)}.")
        print("--download fetches all but mcp-servers, which docs/training.md tells how to make.")


if __name__ == "__main__":
    try:
        main()
    except RouterError as error:
        sys.exit(f"error: {error}")
