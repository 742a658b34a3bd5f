"""The `train` command."""

import contextlib
import os
from pathlib import Path
from typing import Annotated

import typer

from agent_tool_router.cli.bad_rows import BadRows
from agent_tool_router.cli.gates import GATE_FAILED
from agent_tool_router.cli.options import (
    EncoderOption,
    HintsOption,
    JsonOption,
    ModelOption,
    SkipBadRowsOption,
    ToolsOption,
    hinted,
    load_hints,
    load_router,
)
from agent_tool_router.cli.outputs import check_can_write
from agent_tool_router.cli.terminal import note, print_json, printable, progress_bars
from agent_tool_router.common.arguments import as_path
from agent_tool_router.conversations.traces import Trace
from agent_tool_router.errors import RouterError, TraceError
from agent_tool_router.evaluation.settings import Progress
from agent_tool_router.evaluation.summary import counted
from agent_tool_router.hints import read_hints
from agent_tool_router.router import Router
from agent_tool_router.storage.folder import check_writable, is_model, locked


def train(
    out: Annotated[
        str,
        typer.Option(metavar="FOLDER", help="A folder that is new, is empty or holds a router."),
    ],
    traces: Annotated[
        list[str] | None,
        typer.Option(metavar="LOG", help="A log: a file, a folder or hf://org/name. Repeatable."),
    ] = None,
    tools: ToolsOption = None,
    model: ModelOption = None,
    encoder: EncoderOption = None,
    hints_file: HintsOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the router in --out even with a worse one.")
    ] = False,
    skip_bad_rows: SkipBadRowsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit a router on an agent's logs, say whether that helped, and save it.

    With --model, it adds to what that router knows. With neither --tools nor --model, the tools
    are those that the logs declare or call. With --hints, logs are optional. A router in --out is
    replaced only at the very end, and not by one that is clearly worse. Runs that add to the same
    folder take turns.

    \b
    Example:
      agent-tool-router train --tools tools.json --traces logs.jsonl --out my-router
    """
    from agent_tool_router.cli import verdicts
    from agent_tool_router.evaluation.fit_check import check_fit

    if not traces and (hints_file is None or (tools is None and model is None)):
        cause = "give a log, or else --hints with --tools or --model"
        raise typer.BadParameter(cause, param_hint="'--traces'")
    hints, folder = load_hints(hints_file), as_path(out, "--out")
    check_writable(folder)
    check_can_write(folder, "--out", folder=True)
    bad_rows = BadRows(skip_bad_rows)
    fitting = replacing = None
    # Lock from load to save, so that a concurrent run builds on this one's result.
    with locked(folder) if _is_folder(model, folder) else contextlib.nullcontext():
        base = load_router(model, tools, encoder, bundled=False)
        with progress_bars() as progress:
            fitted, sample = _fit(base, traces, bad_rows, progress) if traces else (base, [])
            # After the fit, since the logs may add tools.
            new, old = hinted(fitted, hints), _router_in(folder)
            if traces:
                fitting, replacing = check_fit(base, new, old, sample, progress)
        for loss in verdicts.losses(old, new) if old else ():
            note("warning", loss)
        if saved := force or not (old and verdicts.is_clearly_worse(old, new, replacing)):
            new.save(folder)

    learned = _learned(base, new)
    if as_json:
        counts = {"tools": len(new.tools), "traces": learned, "skipped_rows": bad_rows.count}
        checks = {"fitting": verdicts.as_json(fitting), "replacing": verdicts.as_json(replacing)}
        print_json({"out": str(folder), "saved": saved, **counts, **checks})
    else:
        skipped = f" Skipped {counted(bad_rows.count, 'bad row')}." if bad_rows.count else ""
        what, where = _described(new, learned), printable(str(folder))
        print(f"{'Saved' if saved else 'Did not save'} {what} to {where}.{skipped}")
        if replacing:
            print(verdicts.on_replacing(replacing))
        if fitting:
            print(verdicts.on_fitting(fitting))
    if not saved:
        note(
            "failed",
            f"the new router is clearly worse than the one in {folder}, which is kept. To add to "
            "that one, give it as --model; to replace it all the same, pass --force",
        )
        raise typer.Exit(GATE_FAILED)


def _fit(
    router: Router, traces: list[str], bad_rows: BadRows, progress: Progress
) -> tuple[Router, list[Trace]]:
    """The fitted router, and a sample of the logs to check it on."""
    from agent_tool_router.evaluation.sampled_log import SampledLog

    # Count rows here: `fit` counts traces, which conversations yield only at the end.
    progress("Reading", 0, 0)
    log = SampledLog(traces, on_error=bad_rows, on_progress=lambda n: progress("Reading", n, 0))
    fitted = router.fit(log, progress=progress)
    if not _learned(router, fitted):
        raise TraceError(f"{', '.join(traces)}: no tool call to learn from, so nothing was saved")
    return fitted, log.sample


def _learned(base: Router, fitted: Router) -> int:
    return sum(source["count"] for source in fitted.sources[len(base.sources) :])


def _router_in(folder: Path) -> Router | None:
    try:
        return Router.from_pretrained(folder, local_files_only=True) if is_model(folder) else None
    except RouterError as error:  # Training again is how a damaged router is mended.
        note("warning", f"the router in --out cannot be loaded, so it is not compared: {error}")
        return None


def _described(router: Router, traces: int) -> str:
    parts = [f"fitted on {counted(traces, 'trace')}"] if traces else []
    parts += ["with hints"] if read_hints(router.hints).names else []
    details = f", {' and '.join(parts)}," if parts else ""
    return f"a router of {counted(len(router.tools), 'tool')}{details}"


def _is_folder(model: str | None, folder: Path) -> bool:
    path = os.path.expanduser(model or "")
    return os.path.isdir(path) and folder.is_dir() and folder.samefile(path)
