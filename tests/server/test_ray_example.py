import importlib.util
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_tool_router.http_guard import TOKEN_VARIABLE
from agent_tool_router.server.listening import listen
from tests.support.core_tools import REQUESTS
from tests.support.serving import started

EXAMPLE = Path(__file__).parents[2] / "examples" / "ray_serve.py"


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="ray is not installed")
def test_two_guarded_replicas_answer_as_the_library_does(served_router, tmp_path, monkeypatch):
    served_router.save(tmp_path)
    monkeypatch.setenv(TOKEN_VARIABLE, "secret")
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    queries = list(REQUESTS) * 4

    with started(EXAMPLE, "--model", tmp_path, "--replicas", 2, "--port", port) as (client, _):
        assert "playground" in client.get("/").text
        assert client.post("/route", json={"query": "a"}).status_code == 401
        client.headers["authorization"] = "Bearer secret"
        assert client.get("/tools", headers={"origin": "https://other.test"}).status_code == 403
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda q: client.post("/route", json={"query": q}), queries))
            pages = list(pool.map(lambda _: client.get("/metrics").text, range(40)))

    routed = [[tool["name"] for tool in answer.json()["tools"]] for answer in answers]
    assert routed == served_router.route_batch(queries)
    # A replica is told by the moment at which it counted its first answer.
    first_answer = r'requests_created\{endpoint="/route",status="200"\} (\S+)'
    assert len({re.search(first_answer, page)[1] for page in pages}) == 2
