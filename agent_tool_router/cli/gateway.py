"""The `gateway` command."""

from pathlib import Path
from typing import Annotated

import typer

from agent_tool_router.cli.options import HintsOption, ModelOption, load_hints, load_router
from agent_tool_router.cli.terminal import note
from agent_tool_router.errors import InputError


def gateway(
    config: Annotated[
        Path,
        typer.Option(metavar="FILE", help="An MCP client's file of servers, such as mcp.json."),
    ],
    pin: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="List these tools directly. Repeat it for more."),
    ] = None,
    deny: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Never show or call these tools. Repeat it for more."),
    ] = None,
    model: ModelOption = None,
    hints_file: HintsOption = None,
    log: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Append queries and the tools called, for `train`."),
    ] = None,
    outcomes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep each server's recent failures across restarts."),
    ] = None,
    start_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a server may take to start.")
    ] = 60,
    call_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long a call may go without progress.")
    ] = 300,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="Serve streamable HTTP on this port, in place of stdio."
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Listen here, not on 127.0.0.1. Beyond loopback, set AGENT_TOOL_ROUTER_TOKEN.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name by which clients reach it, such as a proxy's."),
    ] = None,
) -> None:
    """Offer many MCP servers as one, whose tools are searched for and not all listed.

    A PATTERN is server__tool, a tool's name on any server, or a server's name; * stands for
    any text.

    \b
    Example:
      agent-tool-router gateway --config mcp.json --pin git__git_status --deny '*delete*'
    """
    from agent_tool_router.gateway import Gateway, serve_http, serve_stdio
    from agent_tool_router.mcp.outcomes import OutcomeRecord

    if port is None and (host or allow_host):
        raise InputError("--host and --allow-host need --port; without it the gateway uses stdio")
    hints = load_hints(hints_file)
    router = load_router(model, None, None, bundled=False)
    if hints is not None:
        # The names are for the servers' tools, so the gateway checks them once those are listed.
        router = router.for_tools([]).with_hints(hints)
    built = Gateway(
        config,
        router=router,
        pin=pin or (),
        deny=deny or (),
        log=log,
        outcomes=OutcomeRecord(outcomes),
        start_timeout=start_timeout,
        call_timeout=call_timeout,
    )
    if port is None:
        serve_stdio(built)
        return
    serve_http(
        built,
        host or "127.0.0.1",
        port,
        allowed_hosts=allow_host or (),
        on_listening=lambda url: note("listening", url),
    )
