"""The `serve` command."""

import sys
from typing import Annotated

import typer

from agent_tool_router.cli.options import (
    EncoderOption,
    HintsOption,
    ModelOption,
    ToolsOption,
    load_hints,
    load_router,
)
from agent_tool_router.http_guard import listen, token_for, url_of
from agent_tool_router.http_guard.middleware import MAX_BODY_BYTES, MAX_REQUEST_TOOLS

_MIB = 2**20


def serve(
    model: ModelOption = None,
    tools: ToolsOption = None,
    encoder: EncoderOption = None,
    hints_file: HintsOption = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name to answer to, beside loopback. Repeat it."),
    ] = None,
    max_body_mib: Annotated[
        int, typer.Option(min=1, help="The largest request, in MiB.")
    ] = MAX_BODY_BYTES // _MIB,
    max_request_tools: Annotated[
        int, typer.Option(min=0, help="The most tools that a request may bring.")
    ] = MAX_REQUEST_TOOLS,
) -> None:
    """Serve POST /route and /select over HTTP, with a playground on the front page.

    With neither --tools nor --model, the bundled catalog is served. If AGENT_TOOL_ROUTER_TOKEN is
    set, clients must send it as a bearer token.

    \b
    Example:
      agent-tool-router serve --tools tools.json --port 8000
    """
    token, hints = token_for(host), load_hints(hints_file)

    from agent_tool_router.http_guard.serving import make_server
    from agent_tool_router.server import create_app

    # Listen first, to report a busy port before spending time on encoding a large catalog.
    with listen(host, port) as listener:
        bundled = model is None and tools is None and encoder is None
        app = create_app(
            None if bundled else load_router(model, tools, encoder),
            hints=hints,
            token=token,
            allowed_hosts=allow_host or (),
            max_body_bytes=max_body_mib * _MIB,
            max_request_tools=max_request_tools,
        )
        print(f"Serving on {url_of(listener)} (Ctrl+C stops it)", file=sys.stderr, flush=True)
        make_server(app).run([listener])
