"""The `solve` command, and the `store` commands for the tools that it writes."""

import contextlib
import dataclasses
import inspect
import os
import runpy
import sys
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agent_tool_router.cli.options import BaseUrlOption, JsonOption, ModelOption, llm_client
from agent_tool_router.cli.terminal import print_json, print_table, printable
from agent_tool_router.errors import InputError
from agent_tool_router.router import Router

if TYPE_CHECKING:
    from agent_tool_router.solver import Solution, ToolStore
    from agent_tool_router.solver.execution import Approve

_LLM_RETRIES = 2
_TOOLS_MODULE = "solver_tools"

StoreOption = Annotated[
    Path | None,
    typer.Option(
        "--store",
        metavar="FOLDER",
        help="The tool store. Default: $AGENT_TOOL_ROUTER_STORE, or "
        "agent-tool-router/tools in your data folder (~/.local/share on Linux).",
    ),
]


def solve(
    task: Annotated[str, typer.Argument(help="What to do.")],
    llm: Annotated[
        str,
        typer.Option(
            metavar="PROVIDER:MODEL", help="The provider is openai, anthropic or openrouter."
        ),
    ],
    base_url: BaseUrlOption = None,
    tools: Annotated[
        Path | None,
        typer.Option(metavar="FILE.py", help="Your own code. Its public functions are tools."),
    ] = None,
    folder: StoreOption = None,
    search: Annotated[
        bool, typer.Option("--search", help="Look APIs up on SerpAPI, with $SERPAPI_API_KEY.")
    ] = False,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="VARIABLE", help="Take this key from the environment, not a prompt."),
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL", help="Approve this stored tool, whose code you have read."),
    ] = None,
    max_rounds: Annotated[int, typer.Option(min=1, help="Tries at writing each tool.")] = 3,
    max_steps: Annotated[int, typer.Option(min=1, help="Steps of the tool-calling loop.")] = 10,
    max_tokens: Annotated[int, typer.Option(min=1, help="Tokens for the whole task.")] = 100_000,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Solve a task with an LLM, which writes any tool that is missing.

    Written tools run in a sandbox, and are stored for later tasks. You are shown a tool's code and
    asked before it gets the network, a package or a key.

    \b
    Example:
      agent-tool-router solve "How many primes are below 50,000?" --llm openai:gpt-5-mini
    """
    from agent_tool_router.solver import Solver, ToolStore, UnsolvedError, serpapi
    from agent_tool_router.solver.terminal import ask_key

    keys = {variable: os.environ.get(variable) for variable in key or ()}
    if not all(keys.values()):
        # The value is not echoed, in case the user passed the key itself.
        raise InputError("--key must name an environment variable that is set")
    tool_store = ToolStore(folder)
    try:
        # What the user's tools print must not mix with the result.
        with contextlib.redirect_stdout(sys.stderr):
            solution = Solver(
                llm_client(llm, base_url, max_retries=_LLM_RETRIES),
                _functions(tools, tool_store.folder) if tools else (),
                router=Router.from_pretrained(model) if model else None,
                store=tool_store,
                approve=_approver(tool_store, allow or []),
                get_key=lambda variable: keys.get(variable) or ask_key(variable),
                search=serpapi() if search else None,
                max_rounds=max_rounds,
                max_steps=max_steps,
                max_tokens=max_tokens,
            ).solve(task)
    except UnsolvedError as error:
        _report(error.solution, as_json, str(error))
        raise
    _report(solution, as_json, None)


def _functions(path: Path, store_folder: Path) -> list[Callable[..., Any]]:
    from agent_tool_router.solver.store import SUFFIX

    if path.suffix != ".py":
        raise InputError(f"--tools must be a Python file, since the tools are run; got {path}")
    if path.name.endswith(SUFFIX) and path.resolve().parent == store_folder.resolve():
        raise InputError(f"--tools: {path} is in the tool store, whose code runs only in a sandbox")
    sys.path.insert(0, str(path.resolve().parent))  # As for a script.
    try:
        names = runpy.run_path(str(path), run_name=_TOOLS_MODULE)
    except Exception as error:
        raise InputError(f"--tools: {path} cannot be loaded: {error!r}") from None
    functions = {
        value: None
        for name, value in names.items()
        if inspect.isroutine(value) and getattr(value, "__module__", None) == _TOOLS_MODULE
        if not name.startswith("_")
    }
    if not functions:
        raise InputError(f"--tools: {path} defines no public function")
    return list(functions)


def _approver(tool_store: "ToolStore", names: list[str]) -> "Approve | None":
    from agent_tool_router.solver.terminal import ask_approval, has_terminal

    # Approve the code as it is now, so that a new draft with the same name is not approved.
    allowed = [tool for tool in tool_store if tool.name in names] if names else []
    if unknown := set(names) - {tool.name for tool in allowed}:
        raise InputError(f"--allow: the store has no tool named {min(unknown)!r}")
    if not allowed and not has_terminal():
        return None
    return lambda tool: tool in allowed or ask_approval(tool)


def _report(solution: "Solution", as_json: bool, error: str | None) -> None:
    if as_json:
        print_json(dataclasses.asdict(solution) | {"tokens": solution.tokens, "error": error})
        return
    if error is None:
        print(printable(solution.answer, keep="\n\t"), flush=True)
    phases = ", ".join(f"{phase} {usage.tokens:,}" for phase, usage in solution.usage.items())
    for label, names in (("reused", solution.reused), ("written", solution.written)):
        print(f"{label}: {printable(', '.join(names)) or 'none'}", file=sys.stderr)
    print(f"tokens: {solution.tokens:,} ({phases})", file=sys.stderr)


store = typer.Typer(
    rich_markup_mode=None,
    help="List and prune the tools that `solve` has written.\n\n"
    "\b\nExample:\n  agent-tool-router store list",
)


@store.command("list")
def list_tools(folder: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the stored tools.

    \b
    Example:
      agent-tool-router store list --json
    """
    from agent_tool_router.solver import ToolStore

    tool_store = ToolStore(folder)
    entries = tool_store.entries()
    working = {tool.name for tool in tool_store}
    if as_json:
        print_json(
            [
                dataclasses.asdict(entry)
                | {"file": str(tool_store.path(entry.name)), "broken": entry.name not in working}
                for entry in entries
            ]
        )
        return
    print(f"{'Tools' if entries else 'No tools'} in {printable(str(tool_store.folder))}")
    rows = [
        (
            entry.name if entry.name in working else f"{entry.name} (broken)",
            entry.last_used[:10],
            ", ".join(["network"] * entry.network + entry.packages + entry.keys) or "-",
            entry.description.partition("\n")[0],
        )
        for entry in entries
    ]
    if rows:
        print_table([("tool", "last used", "asks for", "description"), *rows])


@store.command()
def prune(
    names: Annotated[list[str] | None, typer.Argument(help="Tools to delete.")] = None,
    unused_days: Annotated[
        int | None,
        typer.Option(min=0, max=100_000, help="Also delete those unused for this many days."),
    ] = None,
    folder: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete stored tools, and index entries whose file is gone.

    \b
    Example:
      agent-tool-router store prune count_primes --unused-days 90
    """
    from agent_tool_router.solver import ToolStore

    unused_for = None if unused_days is None else timedelta(days=unused_days)
    deleted = ToolStore(folder).prune(names or (), unused_for=unused_for)
    if as_json:
        print_json({"deleted": deleted})
    else:
        print(f"deleted: {', '.join(deleted) or 'none'}")
