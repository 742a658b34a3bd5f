"""The `agent-tool-router` command."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from agent_tool_router.cli.bench import bench
from agent_tool_router.cli.gateway import gateway
from agent_tool_router.cli.route import route
from agent_tool_router.cli.serve import serve
from agent_tool_router.cli.solve import solve, store
from agent_tool_router.cli.teach import teach
from agent_tool_router.cli.terminal import NoteHandler, note
from agent_tool_router.cli.train import train
from agent_tool_router.errors import RouterError

PROGRAM = "agent-tool-router"
# The statuses that a shell gives to a program that SIGINT or SIGPIPE ended.
_INTERRUPTED, _BROKEN_PIPE = 130, 141

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (route, teach, train, bench, gateway, serve, solve):
    app.command()(_command)
app.add_typer(store, name="store")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import distributions

        print(PROGRAM, next((d.version for d in distributions(name=PROGRAM)), "(not installed)"))
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tell an LLM agent which few of its tools a request needs.

    \b
    Example:
      agent-tool-router route "where is my parcel?" --tools tools.json
    """


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit. An error that the user can fix is printed as one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The last-resort handler applies only until a command configures logging itself.
    logging.lastResort = NoteHandler(logging.WARNING)
    try:
        status = _run(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        status = _BROKEN_PIPE
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", PROGRAM)
        note("error", f"{error.format_message()} (see '{command} --help')")
        status = error.exit_code
    except typer.Abort:
        status = 1
    except (RouterError, OSError) as error:
        note("error", _cause(error))
        status = 1
    _drop_unwritable_output()
    sys.exit(status)


def _run(arguments: list[str]) -> int:
    command = typer.main.get_command(app)
    status = 0
    try:
        with command.make_context(PROGRAM, arguments or ["--help"]) as context:
            command.invoke(context)
    except typer.Exit as end:
        status = end.exit_code
    sys.stdout.flush()
    return status


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _drop_unwritable_output() -> None:
    """Discard output that cannot be flushed, or Python would retry at exit and print an error."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
