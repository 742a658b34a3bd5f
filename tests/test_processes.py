"""Routers and selectors in forked and spawned processes."""

import os
import pickle
import signal
import subprocess
import sys

import pytest

from agent_tool_router import Router, Selector
from agent_tool_router.llm import OpenAIClient
from tests.support.core_tools import TOOLS

DEFINITIONS = [{"name": name, "description": text} for name, text in TOOLS]
FORKING = """
import os, sys
from agent_tool_router import Router
from agent_tool_router.providers import OutcomeRecord
from agent_tool_router.encoding import runtime

runtime.cores = lambda: 2  # With one, the session has no thread to lose.
router, record = Router.from_tools({tools!r}), OutcomeRecord(sys.argv[1])
expected = router.rank("will it rain?")
if child := os.fork():
    record.record("parent")
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    print(status, router.route("play jazz", 1), sorted(record.standings()))
else:
    record.record("child")
    {in_child}
    sys.exit(0)
"""


@pytest.mark.parametrize(
    "in_child",
    [
        "pass",
        "del router",
        "assert router.rank('will  it rain?') == expected",
        "assert router.with_tools([(f'mow_{n}', 'Mow') for n in range(20)]).route('mow')",
    ],
)
def test_a_forked_child_routes_and_exits(in_child, tmp_path):
    program = FORKING.format(tools=TOOLS, in_child=in_child)
    command = [sys.executable, "-c", program, tmp_path / "outcomes.sqlite"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            out, _ = process.communicate(timeout=120)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert out.decode().strip() == "0 ['play_song'] ['child', 'parent']"


def test_a_selector_that_has_been_used_can_be_pickled():
    router = Router.from_tools(TOOLS).fit([{"query": "blorp", "calls": ["run_sql"]}] * 5)
    selector = Selector(router, max_tools=2, token_budget=900, always=["git_commit"])
    expected = selector.select("blorp", DEFINITIONS)
    assert {"run_sql", "git_commit"} <= {tool["name"] for tool in expected}
    copy = pickle.loads(pickle.dumps(selector))
    assert (repr(copy), copy.select("blorp", DEFINITIONS)) == (repr(selector), expected)


def test_a_pickled_selector_holds_no_key_from_the_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-this-machine")
    pickled = pickle.dumps(Selector(llm=OpenAIClient("m"), max_tools=4))
    assert b"sk-of-this-machine" not in pickled
    assert pickle.loads(pickled).max_tools == 4
