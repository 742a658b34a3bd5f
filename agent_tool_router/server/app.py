"""The endpoints."""

from collections.abc import Iterable, Mapping
from importlib import resources
from itertools import islice
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from agent_tool_router.common.arguments import Location
from agent_tool_router.http_guard.middleware import (
    MAX_BODY_BYTES,
    MAX_REQUEST_TOOLS,
    App,
    HttpGuard,
)
from agent_tool_router.router import Router
from agent_tool_router.server import bodies
from agent_tool_router.server.metrics import Measure, Metrics
from agent_tool_router.server.responses import AsciiJson, malformed, refused
from agent_tool_router.server.service import Service
from agent_tool_router.server.worker_pool import WorkerPool

_PLAYGROUND = {
    "/": ("index.html", "text/html"),
    "/playground.css": ("playground.css", "text/css"),
    "/playground.js": ("playground.js", "text/javascript"),
}
_PLAYGROUND_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
# These are the same on every server, so they need no token.
_OPEN_PATHS = (*_PLAYGROUND, "/health", "/openapi.json")
_MEASURED_PATHS = ("/route", "/select", "/tools", "/health", "/metrics")
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": bodies.Refusal, "description": "The request is refused."},
    503: {"model": bodies.Refusal, "description": "Too many requests are waiting."},
}


def create_app(
    router: Router | None = None,
    *,
    hints: Mapping[str, Any] | Location | None = None,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
    max_body_bytes: int = MAX_BODY_BYTES,
    max_request_tools: int = MAX_REQUEST_TOOLS,
) -> App:
    """The ASGI app for a router, or for the bundled model.

    `hints` replace the router's. They apply to its catalog and to the tools that a request brings.
    """
    service = Service(router, hints, max_request_tools)
    metrics = Metrics(len(service.router.tools))
    api = FastAPI(
        title="agent-tool-router",
        summary="Tell an LLM agent which few of its tools a request needs.",
        version="1",
        docs_url=None,  # Both viewers load their scripts from elsewhere.
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=AsciiJson,
        exception_handlers={HTTPException: refused, RequestValidationError: malformed},
        generate_unique_id_function=lambda route: route.name,
        telemetry={"logs": False},  # Its records of errors can quote a request.
    )
    _add_routing(api, service, metrics)
    _add_status(api, service.router, metrics)
    for path, (name, media_type) in _PLAYGROUND.items():
        _add_file(api, path, name, media_type)
    if token:
        document = api.openapi()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    guard = HttpGuard(
        api,
        token=token,
        allowed_hosts=allowed_hosts,
        open_paths=_OPEN_PATHS,
        max_body_bytes=max_body_bytes,
    )
    return Measure(guard, metrics, _MEASURED_PATHS)


def _add_routing(api: FastAPI, service: Service, metrics: Metrics) -> None:
    # Separate pools, since a request's own tools may take seconds to encode.
    served_pool, own_pool = WorkerPool(threads=2, capacity=512), WorkerPool(threads=4, capacity=128)

    @api.post("/route", response_model=bodies.RouteResponse, responses=_REFUSALS)
    async def route(request: bodies.RouteRequest, client: Request) -> Response:
        """Rank the catalog, or the request's own tools, for a query."""

        def work() -> Response:
            answer = service.route(request)
            metrics.no_tool_fits.inc(answer.no_tool_fits)
            metrics.tokens_saved.labels("/route").inc(answer.savings.tokens_saved)
            return AsciiJson(answer)

        pool = served_pool if request.tools is None else own_pool
        return await pool.run_for(client.receive, work)

    @api.post("/select", response_model=bodies.SelectResponse, responses=_REFUSALS)
    async def select(request: bodies.SelectRequest, client: Request) -> Response:
        """Choose which of an agent's tools to send to its model at this step."""

        def work() -> Response:
            answer = service.select(request)
            metrics.tokens_saved.labels("/select").inc(answer.savings.tokens_saved)
            return AsciiJson(answer)

        return await own_pool.run_for(client.receive, work)


def _add_status(api: FastAPI, router: Router, metrics: Metrics) -> None:
    names = sorted((tool.name.casefold(), tool.name) for tool in router.tools)

    @api.get("/tools", response_model=bodies.ToolsResponse, responses=_REFUSALS)
    def tools(
        contains: str = "", limit: Annotated[int, Query(ge=0, le=bodies.MAX_RETURNED_TOOLS)] = 20
    ) -> Response:
        """The size of the catalog, and the first names that contain a text, in any case."""
        wanted = contains.casefold()
        found = islice((name for folded, name in names if wanted in folded), limit)
        return AsciiJson(bodies.ToolsResponse(count=len(names), names=list(found)))

    @api.get("/health", openapi_extra={"security": []})
    async def health() -> bodies.Health:
        """Answers once the model is loaded."""
        return bodies.Health(status="ok")

    @api.get("/metrics", name="metrics", response_class=Response)
    async def scrape() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _add_file(api: FastAPI, path: str, name: str, media_type: str) -> None:
    content = (resources.files(__package__) / "playground" / name).read_bytes()

    @api.get(path, include_in_schema=False)
    async def file() -> Response:
        return Response(content, media_type=media_type, headers=_PLAYGROUND_HEADERS)
