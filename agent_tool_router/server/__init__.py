"""The HTTP service behind `agent-tool-router serve`."""

from agent_tool_router.errors import import_extra

for _module in ("fastapi", "prometheus_client", "uvicorn"):
    import_extra(_module, "server")

from agent_tool_router.server.app import create_app  # noqa: E402

__all__ = ["create_app"]
