import re
import sys

import pytest

from training.corpora.list_servers import list_tools
from training.corpora.servers import REGISTRY, WELL_KNOWN, registry_tools, toucan_servers
from training.corpora.sources import is_present

# It lists one tool a page, named after what it finds around it.
SERVER = """
import json, os, sys
seen = [os.environ["TOKEN"], os.environ.get("SECRET"), os.path.expanduser("~")]
seen.append(json.load(open("key.json"))["id"])
for message in map(json.loads, sys.stdin):
    if "id" in message:
        page = int(message.get("params", {}).get("cursor", 0))
        result = {"tools": [{"name": seen[page]}], "nextCursor": str(page + 1) * (page < 3)}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


@pytest.mark.skipif(" " in sys.executable, reason="a command is split at spaces")
def test_a_server_is_listed_in_full_with_only_dummy_credentials(tmp_path, monkeypatch):
    (tmp_path / "server.py").write_text(SERVER)
    server = {"env": {"TOKEN": "dummy"}, "files": {"key.json": {"id": "key"}}}
    monkeypatch.setitem(REGISTRY, "fake", {"command": f"{sys.executable} server.py", **server})
    monkeypatch.setenv("SECRET", "real")
    names = [tool["name"] for tool in list_tools("fake", tmp_path)]
    assert names == ["dummy", None, str(tmp_path), "key"]


def test_every_registry_server_has_a_plain_name_and_an_exact_version():
    for name, server in REGISTRY.items():
        assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name)
        package = re.sub(r"--with \S+", "", server["command"])
        assert re.search(r"(@|==)\d+\.\d+\.\d+", package), name


@pytest.mark.skipif(not is_present("toucan", "registry-servers"), reason="needs the corpora")
def test_registry_servers_have_tools_and_names_of_their_own():
    assert all(registry_tools().values())
    assert not REGISTRY.keys() & {*toucan_servers(), *WELL_KNOWN}
