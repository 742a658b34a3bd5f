"""Write to a terminal. Users' text passes through `printable` on its way there."""

import contextlib
import json
import logging
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

# Control characters, line separators, marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Escape the text's control characters, except those in `keep`."""
    return _UNPRINTABLE.sub(lambda hit: hit[0] if hit[0] in keep else ascii(hit[0])[1:-1], text)


def note(kind: str, message: str) -> None:
    """One line on stderr, such as `warning: ...`."""
    print(f"{kind}: {printable(message)}", file=sys.stderr)


class NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        note(record.levelname.lower(), record.getMessage() + cause)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (c + " " * (width - cell_len(c)) for c, width in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


@contextlib.contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A `progress` callback with a bar for each stage, or one line each without a terminal."""
    from rich import progress as rich
    from rich.console import Console

    console = Console(stderr=True)
    bars = rich.Progress(
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        redirect_stdout=False,
    )
    stages: dict[str, rich.TaskID] = {}

    def report(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage, total=None)
            if not console.is_interactive:
                print(f"{stage}...", file=sys.stderr)
        bars.update(stages[stage], completed=done, total=total or None)

    with bars if console.is_interactive else contextlib.nullcontext():
        yield report
