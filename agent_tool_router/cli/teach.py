"""The `teach` command."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agent_tool_router.cli.options import BaseUrlOption, llm_client
from agent_tool_router.cli.outputs import check_can_write
from agent_tool_router.cli.terminal import note, printable, progress_bars
from agent_tool_router.common.arguments import check_text
from agent_tool_router.errors import InputError
from agent_tool_router.evaluation.summary import counted
from agent_tool_router.router import Router
from agent_tool_router.tools import Tool

if TYPE_CHECKING:
    from agent_tool_router.teaching.lesson import Lesson
    from agent_tool_router.teaching.prompts import Prompt

_REPLY_SECONDS, _REPLY_TOKENS, _RETRIES = 600, 16_000, 4
_NAMES_SHOWN = 5


def teach(
    out: Annotated[
        Path, typer.Option(metavar="FILE.json", help="The hints file to write or add to.")
    ] = Path("hints.json"),
    tools: Annotated[Path | None, typer.Option(metavar="FILE", help="A file of tools.")] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the tools from this MCP config's servers."),
    ] = None,
    llm: Annotated[
        str | None,
        typer.Option(
            metavar="PROVIDER:MODEL", help="The provider is openai, anthropic or openrouter."
        ),
    ] = None,
    base_url: BaseUrlOption = None,
    prompts: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="In place of --llm, write prompts here and read the answers."
        ),
    ] = None,
    about: Annotated[
        str, typer.Option(metavar="TEXT", help="Who the users are, and their own words for things.")
    ] = "",
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Requests to run side by side.")] = 4,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say how many tokens it would spend.")
    ] = False,
) -> None:
    """Have an LLM write hints for your tools: example requests, look-ups and tasks.

    It asks only about tools that are new or changed, and leaves alone what you have edited. Only
    the tools' definitions and --about are sent.

    \b
    Example:
      agent-tool-router teach --tools tools.json --llm openai:gpt-5 --out hints.json
    """
    from agent_tool_router.teaching.lesson import Lesson
    from agent_tool_router.teaching.prompts import prompts_for

    if (tools is None) == (config is None):
        raise InputError("give the tools with either --tools or --config")
    if (llm is not None and prompts is not None) or not (llm or prompts or dry_run):
        raise InputError("give either --llm, or --prompts to have a coding agent write the answers")
    if base_url is not None and llm is None:
        raise InputError("--base-url needs --llm")
    check_can_write(out := out.expanduser(), "--out", folder=False)
    if prompts is not None:
        check_can_write(prompts := prompts.expanduser(), "--prompts", folder=True)
    lesson = Lesson(Router.from_tools(_catalog(tools, config)), out, check_text(about, "--about"))
    if edited := lesson.file.edited():
        print(f"Leaving alone what you edited for {_listed(edited)}.")
    lesson.router.with_hints(lesson.file.hints.to_dict())  # It warns of names that are gone.
    if not (pending := lesson.file.pending()):
        print(f"{printable(str(out))} is up to date: no tool is new or changed.")
    elif prompts is not None and not dry_run:
        _through_files(lesson, prompts)
    else:
        print(f"To ask: {_cost(prompts_for(lesson.router, set(pending), about))}", flush=True)
        if llm is not None and not dry_run:
            _through_llm(lesson, llm, base_url, jobs)


def _catalog(tools: Path | None, config: Path | None) -> Sequence[Tool]:
    from agent_tool_router.files import read_tools_file

    if config is not None:
        from agent_tool_router.gateway import Gateway

        catalog = asyncio.run(Gateway(config).list_tools())
    else:
        catalog = read_tools_file(tools or "")
    if not catalog:
        raise InputError(f"{config or tools}: there is no tool to write hints for")
    return catalog


def _through_llm(lesson: "Lesson", llm: str, base_url: str | None, jobs: int) -> None:
    from agent_tool_router.teaching.asking import Asker

    # Only Anthropic's API needs a limit, and the client's own is too low for these answers.
    limit = {"max_tokens": _REPLY_TOKENS} if llm.startswith("anthropic:") else {}
    client = llm_client(llm, base_url, max_retries=_RETRIES, timeout=_REPLY_SECONDS, **limit)
    asker, total = Asker(lesson, client, jobs), len(lesson.file.pending())
    try:
        with progress_bars() as progress:
            progress("Writing hints", 0, total)
            asyncio.run(asker.ask_all(lambda done: progress("Writing hints", done, total)))
    finally:
        _print_added(lesson)
        if asker.input_tokens:
            print(f"Spent {asker.input_tokens:,} input and {asker.output_tokens:,} output tokens.")
    _print_gain(lesson)
    if missing := lesson.file.pending():
        note("error", f"there are still no new hints for {_listed(missing)}; run it again")
        raise typer.Exit(1)


def _through_files(lesson: "Lesson", path: Path) -> None:
    from agent_tool_router.teaching.prompt_files import PromptFolder

    folder = PromptFolder(path, lesson)
    faults = folder.read_answers()
    _print_added(lesson)
    _print_gain(lesson)
    if prompts := folder.write_prompts():
        print(f"To answer: {_cost(prompts)}")
        files = printable(str(path / "prompt-*.md"))
        print(f"Tell your agent to answer each of {files}, and then run this command again.")
    for fault in faults:
        note("error", fault)
    if faults:
        raise typer.Exit(1)


def _cost(prompts: Sequence["Prompt"]) -> str:
    tools = counted(sum(len(prompt.tools) for prompt in prompts), "tool")
    read = round(sum(prompt.input_tokens for prompt in prompts), -2)
    written = round(sum(prompt.output_tokens for prompt in prompts), -2)
    return (
        f"{counted(len(prompts), 'prompt')} about {tools}. That takes about {read:,} input tokens "
        f"and {written:,} output tokens, and more if the model reasons."
    )


def _print_added(lesson: "Lesson") -> None:
    if lesson.unknown:
        note("warning", f"left out what names no tool of yours: {_listed(list(lesson.unknown))}")
    if (added := lesson.added).tools:
        print(
            f"Wrote hints for {counted(len(added.tools), 'tool')}, and "
            f"{counted(len(added.tasks), 'task')}, to {printable(str(lesson.file.path))}."
        )


def _print_gain(lesson: "Lesson") -> None:
    from agent_tool_router.teaching.check import K, measure

    if gain := measure(lesson.router, lesson.file.hints, lesson.added):
        print(
            f"Recall@{K} on {counted(gain.requests, 'held-back request')}: {gain.before:.0%} "
            f"without hints, {gain.after:.0%} with them. This flatters the hints, since one model "
            "wrote both. Run `bench --hints` on requests of your own for a true figure."
        )


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return printable(", ".join(name[:100] for name in names[:_NAMES_SHOWN])) + more
