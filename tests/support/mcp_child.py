"""An MCP server on stdio that misbehaves on request. Without the SDK, it starts in a moment.

    python mcp_child.py JOURNAL [MODE ...]

It notes each start, call and cancellation in JOURNAL. Like some real servers, it exits if its
first message is not `initialize`. Modes:

    gated     answer nothing until the file JOURNAL.open exists
    broken    exit at once
    stubborn  have a child, and outlive both the end of input and SIGTERM
    modern    speak only revision 2026-07-28
    strict    and answer any other method with "invalid request"
    flawed    also list the tools of `flawed_tools.json`
    whole     but not those with half a character
"""

import json
import os
import signal
import subprocess
import sys
import time

JOURNAL, MODES = sys.argv[1], sys.argv[2:]
TOOLS = {
    "echo": "Repeat the arguments.",
    "environment": "Show the environment variables of this process.",
    "die": "Exit before answering.",
    "freeze": "Stop answering for good.",
    "ignore": "Never answer this one call.",
    "grow": "Add a tool to the list.",
}
PAGE = 2


def note(event, **details):
    with open(JOURNAL, "a") as file:
        file.write(json.dumps({"event": event, "at": time.time(), **details}) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def list_tools(params):
    start = int(params.get("cursor") or 0)
    page = list(TOOLS.items())[start : start + PAGE]
    tools = [{"name": n, "description": d, "inputSchema": {"type": "object"}} for n, d in page]
    if "flawed" in MODES:
        with open(os.path.join(os.path.dirname(__file__), "flawed_tools.json")) as file:
            flawed = json.load(file)
        tools += [t for t in flawed if "whole" not in MODES or "\\ud83d" not in json.dumps(t)]
    # The last page points to itself.
    return {"tools": tools, "nextCursor": str(start + PAGE if start + PAGE < len(TOOLS) else start)}


def call_tool(params):
    name = params["name"]
    note("call", tool=name)
    if name == "die":
        os._exit(1)
    if name == "freeze":
        time.sleep(600)
    if name == "grow":
        del TOOLS["grow"]
        TOOLS["bake_bread"] = "Bake a loaf of sourdough bread."
        send(method="notifications/tools/list_changed")
    if repeat := (params.get("arguments") or {}).get("repeat"):
        return {"content": [{"type": "text", "text": "x" * repeat}]}
    answer = dict(os.environ) if name == "environment" else params.get("arguments") or {}
    return None if name == "ignore" else {"content": [], "structuredContent": answer}


def introduce(params):
    return {
        "protocolVersion": "2025-06-18",
        "supportedVersions": ["2026-07-28"],
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "child", "version": "1"},
    }


def serve():
    modern = "modern" in MODES
    handlers = {"tools/list": list_tools, "tools/call": call_tool}
    handlers["server/discover" if modern else "initialize"] = introduce
    stamp = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if modern else {}
    for number, line in enumerate(sys.stdin):
        message = json.loads(line)
        method = message["method"]
        if number == 0 and method != "initialize" and not modern:
            return
        if method == "notifications/cancelled":
            note("cancelled")
        elif method in handlers:
            if (result := handlers[method](message.get("params") or {})) is not None:
                send(id=message["id"], result=result | stamp)
        elif "id" in message:
            code = -32600 if "strict" in MODES else -32601
            send(id=message["id"], error={"code": code, "message": "Method not found"})


pids = [os.getpid()]
if "stubborn" in MODES:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    pids.append(subprocess.Popen(["sleep", "120"], stdin=subprocess.DEVNULL).pid)
note("start", pids=pids)
if "broken" in MODES:
    sys.exit(3)
while "gated" in MODES and not os.path.exists(JOURNAL + ".open"):
    time.sleep(0.02)
serve()
if "stubborn" in MODES:
    time.sleep(120)
