import json
import sys

import pytest

from agent_tool_router import cli
from agent_tool_router.solver import ToolStore, WrittenTool
from tests.support.llm_server import call
from tests.support.solver_script import confirm, draft, last_result, plan, script, script_primes
from tests.support.written_tools import PRIMES, code_doing, tool_doing

OWN_TOOLS = '''\
from os.path import join

def _sold():
    return 412

def seats_sold(show: str):
    """Look up how many seats were sold for a show."""
    print("looking")
    return _sold()
'''


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("AGENT_TOOL_ROUTER_STORE", str(tmp_path / "store"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        with pytest.raises(SystemExit) as end:
            cli.main(arguments)
        return (end.value.code, *capsys.readouterr())

    return command


@pytest.fixture
def solve(run, server):
    llm = "--llm", "openai:scripted", "--base-url", server.openai_url
    return lambda *options: run("solve", "Do the task.", *llm, *options)


def test_solve_list_and_prune(server, run, solve):
    script_primes(server)
    summary = "tokens: 60 (understand 15, retrieve 0, write 15, solve 30)"
    assert solve() == (0, "25\n", f"reused: none\nwritten: count_primes\n{summary}\n")

    script_primes(server)
    again = json.loads(solve("--json")[1])
    assert (again["answer"], again["reused"], again["error"]) == ("25", ["count_primes"], None)
    assert again["usage"]["write"] == {"calls": 0, "input_tokens": 0, "output_tokens": 0}

    assert "Count the prime numbers below a limit." in run("store", "list")[1]
    assert run("store", "prune", "--unused-days", "1")[1] == "deleted: none\n"
    assert json.loads(run("store", "prune", "count_primes", "--json")[1])["deleted"] == [
        "count_primes"
    ]
    assert run("store", "list")[1].startswith("No tools in")


def test_a_broken_tool_is_listed_as_such(run):
    ToolStore().add(WrittenTool.from_code("count_primes", PRIMES))
    ToolStore().path("count_primes").write_text("def half(")
    assert "count_primes (broken)" in run("store", "list")[1]
    assert json.loads(run("store", "list", "--json")[1])[0]["broken"] is True


def test_an_unsolved_task_fails_and_says_what_was_spent(server, solve):
    script(server, understand=["no"])
    status, out, err = solve("--json", "--max-rounds", "2")
    assert (status, json.loads(out)["tokens"]) == (1, 30)
    assert err.startswith("error: no usable plan after 2 tries")


@pytest.mark.parametrize(
    "reply",
    [
        "UNSOLVED: the file is missing",
        "I tried twice.\n**UNSOLVED:** the file is missing",
        "Sorry, I couldn\u2019t do it: the file is missing",
        "The task cannot be completed, as the file is missing",
        "The tool says that the file is missing, so I could not complete the task.",
        "Unable to count them: the file is missing.",
        "I could not do the task, but you can try again: the file is missing.",
        "I don't have access, as the file is missing, so I can't tell.",
    ],
)
@pytest.mark.parametrize("with_tools", [False, True])
def test_a_model_that_gives_up_fails_the_command(server, solve, reply, with_tools):
    if with_tools:
        script_primes(server, solve=[call("count_primes", limit=100), reply])
    else:
        script(server, understand=[plan(answer=reply)])
    status, out, err = solve()
    assert (status, out) == (1, "")
    assert "could not do the task" in err
    assert "the file is missing" in err


@pytest.mark.parametrize(
    "reply",
    [
        "I could not find any primes below 2.",
        "I can't draw it, but the count is 25.",
        "Unsolved problems in this field number 25.",
        "Tickets:\n- Solved: 12\n- Unsolved: 3",
        "I cannot attend the meeting tomorrow.",
        "I couldn't find a bug; all 12 tests pass.",
    ],
)
def test_an_answer_that_sounds_like_giving_up_is_an_answer(server, solve, reply):
    script(server, understand=[plan(answer=reply)])
    assert solve()[:2] == (0, reply + "\n")


def test_an_answer_cannot_drive_the_terminal(server, solve):
    script(server, understand=[plan(answer="one\n\x1b[2Jtwo")])
    assert solve()[1] == "one\n\\x1b[2Jtwo\n"


def test_the_users_functions_are_tools(server, solve, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_TOOLS, "utf-8-sig", newline="\r\n")
    need = plan(("seats_sold", "Look up the seats sold."))
    steps = [call("seats_sold", show="Hamlet"), last_result]
    script(server, understand=[need], retrieve=[confirm("seats_sold")], solve=steps)
    assert solve("--tools", "mine.py", "--store", ".")[:2] == (0, "412\n")
    shown = json.loads(server.requests[1].messages[-1]["content"])["candidates"]
    assert list(shown) == ["seats_sold"]


def test_allow_and_key_cover_only_what_they_name(server, solve, monkeypatch):
    monkeypatch.setenv("A_KEY", "12345")
    ToolStore().add(tool_doing("import os\nreturn len(os.environ['A_KEY'])", keys=["A_KEY"]))
    phases = {
        "understand": [plan(("probe", "Try something."))],
        "write": [draft(code_doing("return 1"), "probe", keys=["A_KEY"])],
        "solve": [call("probe"), last_result],
    }
    script(server, retrieve=[confirm("probe")], **phases)
    assert "to: read the key A_KEY (pass approve, or run" in solve("--key", "A_KEY")[2]
    assert "needs the key A_KEY" in solve("--allow", "probe")[2]
    assert solve("--allow", "probe", "--key", "A_KEY")[:2] == (0, "5\n")
    script(server, **phases)
    assert "not approved" in solve("--allow", "probe", "--key", "A_KEY")[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--llm", "gpt"], "--llm must be one of openai:MODEL"),
        (["--tools", "tools.json"], "must be a Python file"),
        (["--tools", "missing.py"], "missing.py cannot be loaded"),
        (["--tools", "store/count-primes.tool.py"], "only in a sandbox"),
        (["--allow", "nope"], "no tool named 'nope'"),
        (["--key", "sk-the-key-itself"], "--key must name"),
    ],
)
def test_bad_options_are_refused_before_any_call(server, solve, options, message):
    server.reset()
    status, _, err = solve(*options)
    assert (status, server.requests) == (1, [])
    assert message in err
    assert "the-key-itself" not in err
