import importlib.util
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from agent_tool_router.http_guard import TOKEN_VARIABLE
from benchmarks.no_network import call_without_network
from tests.support.core_tools import REQUESTS
from tests.support.serving import started

EXAMPLE = Path(__file__).parents[2] / "examples" / "ray_serve.py"
QUERIES = list(REQUESTS) * 2
needs_bwrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bwrap is not on PATH")


def visit(*command):
    """Start a server and tell what it answers. Only `call_without_network` may run this."""
    with started(*command) as (client, _):
        seen = {"page": client.get("/").text}
        seen["no token"] = client.post("/route", json={"query": "a"}).status_code
        client.headers["authorization"] = "Bearer secret"
        seen["other site"] = client.get("/", headers={"origin": "https://other.test"}).status_code
        with ThreadPoolExecutor(8) as pool:
            answers = pool.map(lambda q: client.post("/route", json={"query": q}), QUERIES)
            seen["routed"] = [[tool["name"] for tool in a.json()["tools"]] for a in answers]
            seen["metrics"] = list(pool.map(lambda _: client.get("/metrics").text, range(40)))
    return seen


@needs_bwrap
@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="ray is not installed")
def test_two_guarded_replicas_answer_as_the_library_does(served_router, tmp_path, monkeypatch):
    served_router.save(tmp_path)
    monkeypatch.setenv(TOKEN_VARIABLE, "secret")
    command = str(EXAMPLE), "--model", str(tmp_path), "--replicas", 2
    seen = call_without_network("tests.server.test_ray_example:visit", *command, seconds=110)

    assert "playground" in seen["page"]
    assert (seen["no token"], seen["other site"]) == (401, 403)
    assert seen["routed"] == served_router.route_batch(QUERIES)
    # A replica is told by the moment at which it counted its first answer.
    first_answer = r'requests_created\{endpoint="/route",status="200"\} (\S+)'
    assert len({re.search(first_answer, page)[1] for page in seen["metrics"]}) == 2


def test_without_a_model_a_replica_is_what_serve_is(monkeypatch):
    from examples import ray_serve

    monkeypatch.setattr(ray_serve, "create_app", create_app := mock.Mock())
    ray_serve.RouterService(None, "secret")
    create_app.assert_called_once_with(None, token="secret")


@needs_bwrap
def test_the_function_gets_a_network_of_its_own():
    link = "/proc/self/ns/net"
    assert call_without_network("os:readlink", link, seconds=60) != os.readlink(link)


def test_the_function_is_not_called_if_bubblewrap_refuses(tmp_path, monkeypatch):
    (tmp_path / "bwrap").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(subprocess.CalledProcessError):
        call_without_network("os:mkdir", str(tmp_path / "called"), seconds=60)
    assert not (tmp_path / "called").exists()
