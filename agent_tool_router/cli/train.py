"""The `train` command."""

import contextlib
import os
from pathlib import Path
from typing import Annotated

import typer

from agent_tool_router.cli.bad_rows import BadRows
from agent_tool_router.cli.options import (
    EncoderOption,
    JsonOption,
    ModelOption,
    SkipBadRowsOption,
    ToolsOption,
    load_router,
)
from agent_tool_router.cli.outputs import check_can_write
from agent_tool_router.cli.terminal import print_json, printable, progress_bars
from agent_tool_router.common.arguments import as_path
from agent_tool_router.errors import TraceError
from agent_tool_router.storage.folder import check_writable, locked


def train(
    traces: Annotated[
        list[str],
        typer.Option(metavar="LOG", help="A log: a file, a folder or hf://org/name. Repeatable."),
    ],
    out: Annotated[
        str,
        typer.Option(metavar="FOLDER", help="A folder that is new, is empty or holds a router."),
    ],
    tools: ToolsOption = None,
    model: ModelOption = None,
    encoder: EncoderOption = None,
    skip_bad_rows: SkipBadRowsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fit a router on an agent's logs, and save it.

    With --model, it adds to what that router knows. With neither --tools nor --model, the tools
    are those that the logs declare or call. A router in --out is replaced only at the very end.
    Runs that add to the same folder take turns.

    \b
    Example:
      agent-tool-router train --tools tools.json --traces logs.jsonl --out my-router
    """
    from agent_tool_router.evaluation.summary import counted
    from agent_tool_router.logs import Log

    folder = as_path(out, "--out")
    check_writable(folder)
    check_can_write(folder, "--out", folder=True)
    bad_rows = BadRows(skip_bad_rows)
    # Lock from load to save, so that a concurrent run builds on this one's result.
    with locked(folder) if _is_folder(model, folder) else contextlib.nullcontext():
        router = load_router(model, tools, encoder, bundled=False)
        with progress_bars() as progress:
            # Count rows here: `fit` counts traces, which conversations yield only at the end.
            progress("Reading", 0, 0)
            log = Log(traces, on_error=bad_rows, on_progress=lambda n: progress("Reading", n, 0))
            fitted = router.fit(log, progress=progress)
        learned = sum(source["count"] for source in fitted.sources[len(router.sources) :])
        if not learned:
            raise TraceError(
                f"{', '.join(traces)}: no tool call to learn from, so nothing was saved"
            )
        fitted.save(folder)
    if as_json:
        counts = {"tools": len(fitted.tools), "traces": learned, "skipped_rows": bad_rows.count}
        print_json({"out": str(folder), **counts})
        return
    skipped = f" Skipped {counted(bad_rows.count, 'bad row')}." if bad_rows.count else ""
    print(
        f"Saved a router of {counted(len(fitted.tools), 'tool')}, fitted on "
        f"{counted(learned, 'trace')}, to {printable(str(folder))}.{skipped}"
    )


def _is_folder(model: str | None, folder: Path) -> bool:
    path = os.path.expanduser(model or "")
    return os.path.isdir(path) and folder.is_dir() and folder.samefile(path)
