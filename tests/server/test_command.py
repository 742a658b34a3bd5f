import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from agent_tool_router import Router
from agent_tool_router.cli import main
from agent_tool_router.http_guard import TOKEN_VARIABLE, listen
from agent_tool_router.http_guard.serving import make_server
from agent_tool_router.server import create_app
from tests.support.core_tools import TOOLS
from tests.support.serving import serving, started

SERVE = ("-m", "agent_tool_router.cli", "serve", "--port", "0")
DOCS = (Path(__file__).parents[2] / "docs" / "serve.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


def error_of(capsys, *arguments):
    with pytest.raises(SystemExit) as caught:
        main(["serve", *arguments])
    assert caught.value.code == 1
    return capsys.readouterr().err


def test_it_serves_the_bundled_model_on_loopback_and_logs_no_request():
    bundled = Router.from_pretrained()
    with started(*SERVE) as (client, output):
        assert client.base_url.host == "127.0.0.1"
        answer = client.post("/route", json={"query": "my diagnosis"}).json()
        client.post("/route", json={"diagnosis": 1})
        client.get("/diagnosis?diagnosis")
        assert "diagnosis" not in client.get("/metrics").text
    assert [tool["name"] for tool in answer["tools"]] == bundled.route("my diagnosis")
    assert answer["savings"]["tools"] == len(bundled.tools)
    assert output == [f"Serving on {str(client.base_url).rstrip('/')} (Ctrl+C stops it)\n"]


def test_the_options_and_the_token_reach_the_server(tmp_path, monkeypatch):
    (tools := tmp_path / "tools.json").write_text(json.dumps([{"name": n} for n, _ in TOOLS]))
    monkeypatch.setenv(TOKEN_VARIABLE, "secret")
    limits = "--max-body-mib", "1", "--max-request-tools", "0"
    with started(*SERVE, "--tools", tools, "--allow-host", "router.test", *limits) as (client, _):
        assert client.get("/tools").status_code == 401
        client.headers.update({"authorization": "Bearer secret", "host": "router.test"})
        assert client.get("/tools").json()["count"] == len(TOOLS)
        assert client.get("/tools", headers={"host": "other.test"}).status_code == 421
        assert client.post("/route", content=b" " * (2**20 + 1)).status_code == 413
        assert client.post("/route", json={"query": "a", "tools": [["a", ""]]}).status_code == 422


@pytest.mark.parametrize("own_catalog", [True, False])
def test_hints_reach_the_catalog_and_a_requests_own_tools(tmp_path, own_catalog):
    served = "get_weather" if own_catalog else Router.from_pretrained().tools[0].name
    examples = {served: "the blue folder routine", "brought": "send an email to the team"}
    hints = {"tools": {name: {"examples": [text]} for name, text in examples.items()}}
    (path := tmp_path / "hints.json").write_text(json.dumps(hints))
    (tools := tmp_path / "tools.json").write_text(json.dumps([{"name": n} for n, _ in TOOLS]))
    own = [{"name": "send_email", "description": "Send an email"}, {"name": "brought"}]
    options = ["--hints", path, *(["--tools", tools] if own_catalog else [])]
    with started(*SERVE, *options) as (client, output):
        answer = client.post("/route", json={"query": examples[served]}).json()
        assert answer["tools"][0]["name"] == served
        answer = client.post("/route", json={"query": examples["brought"], "tools": own}).json()
        assert answer["tools"][0]["name"] == "brought"
        messages = [{"role": "user", "content": examples["brought"]}]
        answer = client.post("/select", json={"messages": messages, "tools": own, "max_tools": 1})
        assert answer.json()["tools"] == own[1:]
    # The bundled catalog says nothing about which names requests will bring.
    assert sum("no single tool named 'brought'" in line for line in output) == own_catalog


def test_with_hints_alone_the_bundled_logs_do_not_apply_to_a_requests_tools():
    bundled, hints = Router.from_pretrained(), {"tools": {"other": {"examples": ["unrelated"]}}}
    query = "add a checked bag to my reservation"
    names = bundled.route(query, 5)
    tools = [{"name": name} for name in names]
    with serving(create_app(hints=hints)) as client:
        answer = client.post("/route", json={"query": query, "tools": tools}).json()
    plain, logged = (r.rank(query) for r in (Router.from_tools(tools), bundled.for_tools(tools)))
    scores = [tool["score"] for tool in answer["tools"]]
    assert scores == pytest.approx([match.score for match in plain])
    assert scores != pytest.approx([match.score for match in logged])


def test_another_address_is_refused_without_a_token(capsys):
    assert TOKEN_VARIABLE in error_of(capsys, "--host", "0.0.0.0")


def test_a_port_in_use_is_named(capsys):
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        error = error_of(capsys, "--port", str(port))
    assert error == f"error: cannot listen on 127.0.0.1 port {port}: Address already in use\n"


def test_an_idle_connection_outlasts_a_load_balancers_minute():
    assert make_server(None).config.timeout_keep_alive > 60


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['fastapi'] = None; import agent_tool_router.cli as c; c.main()"
    done = subprocess.run([sys.executable, "-c", code, "serve"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert ".[server]" in done.stderr


def test_the_requests_in_the_docs_are_answered(client):
    examples = re.findall(r"curl localhost:8000(/\w+) .*? -d '(.*?)'", DOCS, re.DOTALL)
    assert [path for path, _ in examples] == ["/route", "/select"]
    for path, body in examples:
        assert client.post(path, json=json.loads(body)).json()["tools"][0]["name"] == "track_parcel"


def test_the_python_in_the_docs_makes_an_app():
    (code,) = re.findall(r"```python\n(.*?)```", DOCS, re.DOTALL)
    exec(code, variables := {})
    with serving(variables["app"]) as client:
        assert client.get("/tools").json()["count"] == 2
