"""Deploy the app of `agent-tool-router serve` on Ray Serve.

    pip install ".[server]" "ray[serve]"
    python examples/ray_serve.py --replicas 2

With --address it joins a cluster, where each node needs this package and the model.
"""

import contextlib
import os
import secrets
import signal
import site
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any
from unittest import mock

import typer

from agent_tool_router import Router
from agent_tool_router.cli.options import ModelOption
from agent_tool_router.http_guard import token_for
from agent_tool_router.server import create_app


class RouterService:
    """One replica. Each loads the model for itself, and they share nothing."""

    def __init__(self, model: str | None, token: str | None) -> None:
        # Given as a router, the bundled model would lend its habits to a request's own tools.
        router = None if model is None else Router.from_pretrained(model)
        self._app = create_app(router, token=token)

    def __serve_build_asgi_app__(self) -> Any:
        return self._app


@contextlib.contextmanager
def local_cluster(cpus: int) -> Iterator[None]:
    """A cluster of this machine alone, on loopback but for the gRPC port of each replica."""
    # Ray reads these as it is imported.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    # The cluster's own token. Ray would keep one in the home folder, which is swapped below.
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    import ray

    # Even with usage statistics off, Ray asks the clouds' metadata addresses where it runs, unless
    # a file in its home folder says so. It gets a home that has one; the replicas keep yours.
    workers = {"env_vars": {"HOME": str(Path.home())}}
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        with mock.patch.dict(os.environ, HOME=home, PYTHONUSERBASE=site.getuserbase()):
            cluster = ray.init("local", num_cpus=cpus, include_dashboard=False, runtime_env=workers)
        with cluster:
            yield


def main(
    model: ModelOption = None,
    replicas: Annotated[int, typer.Option(min=1)] = 2,
    host: str = "127.0.0.1",
    port: int = 8000,
    address: Annotated[str | None, typer.Option(help="A running cluster, such as 'auto'.")] = None,
) -> None:
    """Serve a router on Ray Serve until interrupted."""
    token = token_for(host)
    with contextlib.nullcontext() if address else local_cluster(cpus=replicas):
        import ray
        from ray import serve

        if address:
            ray.init(address)
        # Ray's access log would record each request's path.
        logs = {"enable_access_log": False}
        serve.start(http_options={"host": host, "port": port}, logging_config=logs)
        deployment = serve.deployment(
            serve.ingress()(RouterService),
            name="RouterService",
            num_replicas=replicas,
            max_ongoing_requests=32,
            logging_config=logs,
        )
        serve.run(deployment.bind(model, token), name="agent-tool-router")
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        try:
            print(f"Serving {replicas} replicas on http://{host}:{port}", flush=True)
            while True:
                time.sleep(60)
        except KeyboardInterrupt:
            serve.delete("agent-tool-router")


if __name__ == "__main__":
    typer.run(main)
