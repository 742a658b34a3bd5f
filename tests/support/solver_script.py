"""A script for the loopback model that answers each of the solver's phases from its own list."""

import json

from tests.support.llm_server import call
from tests.support.written_tools import PRIMES

PRIMES_NEED = ("count_primes", "Count the prime numbers below a limit.")
_PHASE_BY_FIELD = {"steps": "understand", "tools": "retrieve", "name": "write"}


def plan(*needs, answer="", api=""):
    listed = [{"name": name, "description": text, "api": api} for name, text in needs]
    return json.dumps({"steps": ["Work it out."], "needs": listed, "answer": answer})


def draft(code=PRIMES, name="count_primes", **wants):
    return json.dumps(
        {"name": name, "code": code, "network": False, "packages": [], "keys": []} | wants
    )


def confirm(name=None):
    """Takes `name` for the first need if it is a candidate, and no tool for the others."""

    def reply(request):
        first, *rest = json.loads(text_of(request.messages[-1]))["needs"]
        return json.dumps(
            {"tools": [name if name in first["candidates"] else ""] + [""] * len(rest)}
        )

    return reply


def last_result(request):
    """Answers with what the last tool returned."""
    return text_of(request.messages[-1])


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else content[-1].get("text") or text_of(content[-1])


def phase_of(request):
    body = request.body
    form = body.get("response_format", {}).get("json_schema")
    form = form or body.get("output_config", {}).get("format")
    return _PHASE_BY_FIELD[form["schema"]["required"][0]] if form else "solve"


def script(server, **phases):
    """A phase's last item answers all its later requests. By default no candidate is confirmed."""
    left = {"retrieve": [confirm()]} | {phase: list(items) for phase, items in phases.items()}

    def reply(request):
        items = left.get(phase_of(request), [None])
        item = items.pop(0) if len(items) > 1 else items[0]
        return item(request) if callable(item) else item

    server.reset()
    server.default = reply


def script_primes(server, **phases):
    """The task "primes below 100", whose answer is what the tool returns."""
    usual = {
        "understand": [plan(PRIMES_NEED)],
        "retrieve": [confirm("count_primes")],
        "write": [draft()],
        "solve": [call("count_primes", limit=100), last_result],
    }
    script(server, **usual | phases)


def requests_in(server, phase):
    return [request for request in server.requests if phase_of(request) == phase]
