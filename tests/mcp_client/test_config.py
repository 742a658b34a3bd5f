import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.mcp.config import (
    ConfigError,
    HttpServer,
    SkippedServer,
    StdioServer,
    document,
    read_config,
    read_usable,
)

VS_CODE = """{
  // Asked for on first use.
  "inputs": [],
  "servers": {
    "notes": {
      "type": "stdio", /* the default */
      "command": " notes-server ",
      "args": ["${workspaceFolder}/notes", "--port", 8080,],
      "env": {"KEY": "${env:NOTES_KEY}", "DEBUG": true, "UNSET": null},
      "envFile": ".env",
    },
    "wiki": {"url": "https://wiki.test/mcp//a", "headers": {"X-Key": "${NOTES_KEY}"}},
  },
}"""


def one(**fields):
    return read_config({"mcpServers": {"a": fields}})[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_reads_the_vs_code_form(tmp_path, monkeypatch, encoding, newline):
    monkeypatch.setenv("NOTES_KEY", "k1")
    (tmp_path / ".env").write_text("KEY=overridden\nREGION='north west'\n")
    path = tmp_path / ".vscode" / "mcp.json"
    path.parent.mkdir()
    path.write_text(VS_CODE, encoding=encoding, newline=newline)
    assert read_config(path) == [
        StdioServer(
            "notes",
            "notes-server",
            (f"{tmp_path}/notes", "--port", "8080"),
            {"KEY": "k1", "REGION": "north west", "DEBUG": "true"},
        ),
        HttpServer("wiki", "https://wiki.test/mcp//a", {"X-Key": "k1"}),
    ]


def test_reads_the_table_inside_vs_code_settings():
    assert read_config({"mcp": {"servers": {"a": {"command": "x"}}}}) == [StdioServer("a", "x")]


def test_disabled_servers_are_left_out_unread():
    servers = {
        "off": {"command": "${env:NEVER_SET_ANYWHERE}", "disabled": True},
        "also off": {"enabled": False},
        "inactive": {"command": "x", "isActive": False},
        "on": {"command": "x", "disabled": False, "disabledTools": ["drop"], "autoApprove": []},
    }
    assert read_config({"mcpServers": servers}) == [
        StdioServer("on", "x", disabled_tools=("drop",))
    ]


@pytest.mark.parametrize(
    ("fields", "transport"),
    [
        ({"url": "http://h.test/mcp"}, "http"),
        ({"serverUrl": "http://h.test/sse"}, "sse"),
        ({"url": "http://h.test/sse", "type": "streamable-http"}, "http"),
        ({"url": "http://h.test/", "transport": "SSE"}, "sse"),
    ],
)
def test_transport(fields, transport):
    assert one(**fields).transport == transport


def test_variables(monkeypatch):
    monkeypatch.setenv("SET", "${env:SET}")
    args = ["${SET}", "${NEVER_SET_ANYWHERE:-8}", "Authorization:${OWN}", "${1}", "$SET"]
    server = one(command="x", args=args, env={"OWN": "secret"})
    assert server.args == ("${env:SET}", "8", "Authorization:${OWN}", "${1}", "$SET")


def test_repr_shows_no_secret():
    child = one(command="run --key hush", args=["hush"], env={"K": "hush"})
    remote = one(url="https://u:hush@h.test/hush?key=hush", headers={"Authorization": "hush"})
    assert "hush" not in repr([child, remote])


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({}, "command"),
        ({"command": ["hush"]}, "command"),
        ({"command": "x", "args": "hush"}, "args"),
        ({"command": "x", "args": ["a", {"hush": 1}]}, "args[1]"),
        ({"command": "x", "args": ["hush\0"]}, "args[0]"),
        ({"command": "x", "env": ["hush"]}, "env"),
        ({"command": "x", "env": {"K=hush": ""}}, "env"),
        ({"command": "x", "tools": {"hush": False}}, "tools"),
        ({"command": "x", "toolFilter": {"allow": ["hush"]}}, "toolFilter"),
        ({"command": "x", "sandboxEnabled": True}, "sandboxEnabled"),
        ({"command": "x", "isActive": "no"}, "isActive"),
        ({"command": "x", "env": {"K": "hush${env:NEVER_SET_ANYWHERE}"}}, "env.K"),
        ({"command": "x", "env": {"K": "${input:key}"}}, "env.K"),
        ({"command": "x", "envFile": "missing.env"}, "envFile"),
        ({"command": "x", "disabled": "false"}, "disabled"),
        ({"command": "x", "url": "http://h.test"}, "type"),
        ({"type": "pigeon"}, "type"),
        ({"type": "http"}, "url"),
        ({"url": "h.test/hush"}, "url"),
        ({"url": "http://h.test:hush/"}, "url"),
        ({"url": "http://h.test", "headers": {"K": "hush\nhush"}}, "headers.K"),
        ({"url": "http://h.test", "headers": {"K: hush": ""}}, "headers"),
    ],
)
def test_an_error_names_the_file_the_server_and_the_field(tmp_path, fields, field):
    path = tmp_path / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"notes": fields}}))
    with pytest.raises(ConfigError) as caught:
        read_usable(path)
    assert str(caught.value).startswith(f"{path}: server 'notes': '{field}' ")
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("\n", "the file is empty"),
        ("[]", "expected an object with 'mcpServers' or 'servers'"),
        ('{"servers": []}', "'servers' must be an object"),
        ('{"servers": {"a": 1}}', "server 'a': it must be an object"),
        ('{"servers": {}, "mcp": {"allowed": "a"}}', "'mcp.allowed' must be a list of names"),
        ('{"servers": {"a": {}}, "interchangeable": ["a"]}', "must be a list of lists"),
        ('{"servers": {"a": {}}, "interchangeable": [["a", "b"]]}', "'b', which is no server"),
        ('{"servers": {"a": {}, "a": {}}}', "the key 'a' appears twice"),
        ('{"servers": {"a": {}}, "mcpServers": {"a": {}}}', "server 'a' is defined twice"),
        ('{"servers":\n{"a":\n{"command": "C:\\Users"}}}', "at line 3: Invalid \\escape"),
        ('// one\n// two\n{"servers": {"a": {"args": [x]}}}', "after the key 'args'"),
        ("[" * 900 * 5, "nested too deeply"),
        (" " * 5001, "over 5,000 bytes"),
    ],
    ids=range(13),
)
def test_a_bad_file(tmp_path, monkeypatch, text, problem):
    monkeypatch.setattr(document, "MAX_CONFIG_BYTES", 5000)
    path = tmp_path / "mcp.json"
    path.write_text(text)
    with pytest.raises(ConfigError, match=re.escape(problem)):
        read_usable(path)


def test_a_missing_file(tmp_path):
    with pytest.raises(ConfigError, match=r"none\.json: No such file"):
        read_config(tmp_path / "none.json")


@given(args=st.lists(st.text('a/*",]}\\ \né')))
def test_text_that_looks_like_a_comment_is_kept(tmp_path_factory, args):
    path = tmp_path_factory.getbasetemp() / "comments.json"
    path.write_text(json.dumps({"servers": {"a": {"command": "x", "args": args}}}))
    assert read_config(path)[0].args == tuple(args)


def test_a_bad_entry_is_skipped_and_named(caplog):
    servers = {"bad": {"command": "x", "env": {"K": "${input:key}"}}, "good": {"command": "x"}}
    bad, good = read_usable({"mcpServers": servers})
    assert (type(bad), good) == (SkippedServer, StdioServer("good", "x"))
    assert "server 'bad': 'env.K' uses ${input:key}" in caplog.text


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ({}, "read_file read_dir drop"),
        ({"tools": ["*"], "type": "local"}, "read_file read_dir drop"),
        ({"sandboxEnabled": False, "sandbox": {"network": {}}}, "read_file read_dir drop"),
        ({"tools": []}, ""),
        ({"disallowedTools": ["mcp__a"]}, ""),
        ({"excludeTools": ["drop(table)"]}, "read_file read_dir"),
        ({"tools": "drop, read_dir"}, "read_dir drop"),
        *(
            ({key: ["read_file"]}, "read_file")
            for key in ("tools", "allowedTools", "enabledTools", "enabled_tools", "includeTools")
        ),
        *(
            ({key: ["Drop"]}, "read_file read_dir")
            for key in ("disabledTools", "disabled_tools", "excludeTools", "disallowedTools")
        ),
        ({"includeTools": ["read_*"], "excludeTools": ["mcp__a__read_dir"]}, "read_file"),
        ({"tools": ["drop", "read_dir"], "allowedTools": ["@a/read_*"]}, "read_dir"),
    ],
)
def test_each_clients_limits_on_tools(fields, allowed):
    server = one(command="x", **fields)
    assert list(filter(server.allows, ["read_file", "read_dir", "drop"])) == allowed.split()


@pytest.mark.parametrize(
    ("settings", "started"),
    [
        ({"mcp": {"allowed": ["a", "b"], "excluded": ["B"]}}, "a"),
        ({"mcp": {"allowed": []}}, ""),
        ({"mcp.excluded": ["a*"]}, "bc"),
        ({"allowMCPServers": ["c"]}, "c"),
    ],
)
def test_limits_on_servers(settings, started):
    servers = read_config({"mcpServers": {name: {"command": "x"} for name in "abc"}, **settings})
    assert "".join(server.name for server in servers) == started


@pytest.mark.parametrize(
    "settings",
    [{"tools": {"exclude": ["drop"]}}, {"permissions": {"deny": ["Read", "mcp__a__drop"]}}],
)
def test_tools_can_be_denied_at_the_top_of_the_file(settings):
    (server,) = read_config({"servers": {"a": {"command": "x"}}, **settings})
    assert (server.allows("drop"), server.allows("read")) == (False, True)
