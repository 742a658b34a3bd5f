"""The uvicorn server that `serve` and the gateway run."""

from typing import Any

import uvicorn

from agent_tool_router.http_guard.middleware import KEEP_ALIVE_SECONDS, App
from agent_tool_router.http_guard.protocol import ImpatientProtocol


def make_server(app: App, shutdown_seconds: int = 10, **logging: Any) -> uvicorn.Server:
    """Start it with `run([listener])`. It has no access log, as a URL can contain users' text."""
    config = uvicorn.Config(
        app,
        http=ImpatientProtocol,
        access_log=False,
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=shutdown_seconds,
        **logging,
    )
    return uvicorn.Server(config)
