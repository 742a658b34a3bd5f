"""`hf://` through the real `datasets`, which reads the hub's address when it is imported."""

import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.hub_server import Hub, _Handler
from tests.support.messages import calls, user

PROGRAM = """
import json, sys

def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise SystemExit(f"tried to reach {arguments[0]}")

sys.addaudithook(stay_on_loopback)

import datasets
from agent_tool_router import TraceError
from agent_tool_router.logs import Log

datasets.config.USE_PARQUET_EXPORT = False  # That service is on another host.
for address in sys.argv[1:]:
    errors = []
    try:
        log = Log(address, on_error=lambda error: errors.append(str(error)))
        print(json.dumps([[trace.query for trace in log], list(log.tools), errors]))
    except TraceError as error:
        print(json.dumps(str(error)))
"""
TOOLS = json.dumps([{"name": "track", "description": "Track a parcel."}])


class DataSetHandler(_Handler):
    """Adds the listings of a data set, whose files are all at its top."""

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        repo = re.match(r"(?:/api)?/(datasets/[^/]+/[^/]+)(.*)", path)
        if not repo or repo[1] not in hub.heads:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        if not path.startswith("/api/"):
            return super().do_GET()
        _, kind, revision, *folder = (repo[2] or "/revision/main").split("/")
        oid = hub.heads[repo[1]] if revision == "main" else revision
        if kind == "revision":
            return self.reply({"id": repo[1].removeprefix("datasets/"), "sha": oid})
        if any(folder):
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})
        files = hub.commits[oid].items()
        return self.reply([{"type": "file", "path": n, "size": len(d), "oid": n} for n, d in files])

    do_HEAD = do_GET


@pytest.fixture
def hub():
    with Hub() as server:
        server.RequestHandlerClass = DataSetHandler
        yield server
        server.shutdown()


def lines(*queries):
    rows = ({"messages": [user(query), calls(a="track")], "tools": TOOLS} for query in queries)
    return "\n".join(map(json.dumps, rows)).encode()


def test_data_sets_are_streamed_from_a_hub(hub, tmp_path):
    import pyarrow.parquet

    table = io.BytesIO()
    rows = [{"query": "pay", "tool": "pay"}, {"query": " ", "tool": "pay"}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), table)
    hub.commit("datasets/acme/table", {"train.parquet": table.getvalue()})
    old = hub.commit("datasets/acme/logs", {"train.jsonl": lines("old")})
    hub.commit("datasets/acme/logs", {"train.jsonl": lines("a", "b"), "test.jsonl": lines("c")})
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(tmp_path),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_XET": "1",
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        "no_proxy": "*",
    }
    names = ["logs", "logs?split=test", f"logs?revision={old}", "table", "gone"]
    command = [sys.executable, "-c", PROGRAM, *(f"hf://acme/{name}" for name in names)]
    printed = subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2])
    *read, refusal = map(json.loads, printed.splitlines())
    assert read == [
        [["a", "b"], ["track"], []],
        [["c"], ["track"], []],
        [["old"], ["track"], []],
        [["pay"], [], ["hf://acme/table:2: the query is blank"]],
    ]
    assert re.match("hf://acme/gone: .*exist", refusal)
