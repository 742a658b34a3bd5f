"""Prometheus metrics. Every label comes from a fixed set, never from a request."""

import time
from collections.abc import Collection

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from agent_tool_router.http_guard.middleware import App, Message, Receive, Send

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
CLIENT_LEFT = 499


class Metrics:
    def __init__(self, catalog_size: int) -> None:
        # Its own registry, so that one process can hold several apps.
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "agent_tool_router_requests",
            "Requests, the refused ones included.",
            ["endpoint", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "agent_tool_router_request_duration_seconds",
            "Time from a request's arrival to its answer.",
            ["endpoint"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.no_tool_fits = Counter(
            "agent_tool_router_no_tool_fits", "Routed requests that no tool fit.", registry=registry
        )
        self.tokens_saved = Counter(
            "agent_tool_router_tokens_saved",
            "Estimated tokens of the tools that were left out.",
            ["endpoint"],
            registry=registry,
        )
        Gauge("agent_tool_router_tools", "Tools in the catalog.", registry=registry).set(
            catalog_size
        )


class Measure:
    """ASGI middleware that counts and times requests. A path not in `endpoints` is "other"."""

    def __init__(self, app: App, metrics: Metrics, endpoints: Collection[str]) -> None:
        self._app, self._metrics, self._endpoints = app, metrics, endpoints

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        endpoint = path if path in self._endpoints else "other"
        status, started = CLIENT_LEFT, time.perf_counter()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        except Exception:
            status = 500
            raise
        finally:
            self._metrics.requests.labels(endpoint, status).inc()
            self._metrics.seconds.labels(endpoint).observe(time.perf_counter() - started)
