"""The `route` command."""

import sys
from typing import Annotated, Any

import typer

from agent_tool_router.cli.options import (
    EncoderOption,
    HintsOption,
    JsonOption,
    ModelOption,
    ToolsOption,
    hinted,
    load_hints,
    load_router,
)
from agent_tool_router.cli.terminal import note, print_json, print_table
from agent_tool_router.common.limits import MAX_TEXT_CHARS
from agent_tool_router.errors import InputError
from agent_tool_router.ranking.matches import Match, Ranking

_SMALLEST_SHARE_SHOWN = 0.05


def route(
    query: Annotated[str, typer.Argument(help="The request, or - to read it from stdin.")],
    k: Annotated[int, typer.Option("-k", "--k", min=0, help="How many tools to list.")] = 3,
    history: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL", help="A tool called so far. Repeat it, oldest first."),
    ] = None,
    context: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="An earlier user message. Repeat it, oldest first."),
    ] = None,
    markov_alpha: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Use the classic rerank, with this weight on the text."),
    ] = None,
    markov_rerank_n: Annotated[
        int | None, typer.Option(min=1, help="Use the classic rerank, on this many tools.")
    ] = None,
    model: ModelOption = None,
    tools: ToolsOption = None,
    encoder: EncoderOption = None,
    hints_file: HintsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the tools that a request needs, best first.

    A score is the chance that the tool is needed. With neither --tools nor --model, the bundled
    catalog is searched.

    \b
    Example:
      agent-tool-router route "where is my parcel?" --tools tools.json --history get_order
    """
    hints = load_hints(hints_file)
    if query == "-":
        query = _read_stdin()
    router = hinted(load_router(model, tools, encoder), hints)
    ranking = router.rank(
        query,
        k,
        history,
        context=context,
        markov_alpha=markov_alpha,
        markov_rerank_n=markov_rerank_n,
    )
    for name in dict.fromkeys(history or ()):
        if router.find(name) is None:
            note("warning", f"--history: there is no single tool named {name!r}, so it is ignored")
    if as_json:
        print_json(_as_json(ranking))
        return
    if ranking:
        rows = [(f"{match.score:.3f}", match.name, _signals(match)) for match in ranking]
        print_table([("score", "tool", "signals"), *rows])
    if ranking.no_tool_fits:
        print(f"No tool fits this request (the chance that one does: {ranking.confidence:.2f}).")


def _read_stdin() -> str:
    # A character takes at most four bytes, so this is enough to find a query over the limit.
    text = sys.stdin.buffer.read(4 * MAX_TEXT_CHARS + 4).decode("utf-8-sig", errors="replace")
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"the query on stdin is over the limit of {MAX_TEXT_CHARS:,} characters")
    return text


def _signals(match: Match) -> str:
    shares = sorted(match.signals.items(), key=lambda item: -item[1])
    return ", ".join(f"{n} {share:.0%}" for n, share in shares if share >= _SMALLEST_SHARE_SHOWN)


def _as_json(ranking: Ranking) -> dict[str, Any]:
    return {
        "tools": [{"name": m.name, "score": m.score, "signals": dict(m.signals)} for m in ranking],
        "confidence": ranking.confidence,
        "no_tool_fits": ranking.no_tool_fits,
    }
