import base64
import json
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.solver.errors import CodeError, NotAllowedError
from agent_tool_router.solver.execution import CodeExecutor, hide_keys
from agent_tool_router.solver.sandbox import Sandbox
from agent_tool_router.solver.written import WrittenTool
from tests.support.written_tools import PRIMES, tool_doing

SANDBOX = Sandbox()
KEY = 'sk/9f+8e"7d6c5b4a'


def executor(approve=lambda tool: True, get_key=lambda variable: KEY, runner=SANDBOX):
    return CodeExecutor(runner, approve, get_key)


def never(_):
    pytest.fail("this should not have been called")


def test_a_tool_that_asks_for_nothing_runs_unasked():
    tool = WrittenTool.from_code("count_primes", PRIMES)
    assert executor(never, never).call(tool, {"limit": 100}) == "25"


def test_arguments_stay_data():
    code = 'def echo(text: str):\n "Echo."\n return text\ndef check():\n assert echo("a")'
    text = "'''\"); raise SystemExit # \\ \n \u2028 \0 雪"
    assert executor().call(WrittenTool.from_code("echo", code), {"text": text}) == text


def test_printing_does_not_spoil_the_result():
    tool = tool_doing("""print('{"value": 1}', end='')\nreturn {'a': [2]}""")
    assert executor().call(tool, {}) == '{"a": [2]}'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print('got here')\nreturn 1 / 0", r"(?s)line 4.*1 / 0.*ZeroDivisionError.*got here"),
        ("return 0", r"assert probe\(\)\n.*AssertionError"),
        ("return {1, 2}", "not JSON serializable"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import os\nos._exit(0)", "ended without a result"),
    ],
)
def test_a_failed_check_says_why(body, message):
    with pytest.raises(CodeError, match=message):
        executor().check(tool_doing(body))


def test_a_check_must_call_the_tool():
    code = PRIMES.replace("count_primes(10) == 4", "True")
    with pytest.raises(CodeError, match="never got a result from count_primes"):
        executor().check(WrittenTool.from_code("count_primes", code))


@pytest.mark.parametrize("wants", [{"network": True}, {"packages": ["a"]}, {"keys": ["A_KEY"]}])
@pytest.mark.parametrize("approve", [None, lambda tool: False, lambda tool: "no"])
def test_nothing_runs_and_no_key_is_asked_for_without_approval(wants, approve):
    with pytest.raises(NotAllowedError, match="not approved"):
        executor(approve, never, never).check(tool_doing("return 1", **wants))


def test_an_approval_covers_only_that_code_and_those_requests():
    shown = []
    asking = executor(lambda tool: shown.append(tool) or True)
    first = tool_doing("return 1", network=True)
    others = [
        tool_doing("return 2", network=True),
        tool_doing("return 1", network=True, keys=["K"]),
    ]
    for tool in [first, first, *others]:
        asking.allow(tool)
    assert shown == [first, *others]


def test_a_missing_key_is_named():
    with pytest.raises(NotAllowedError, match="needs the key A_KEY"):
        executor(get_key=lambda variable: None).check(tool_doing("return 1", keys=["A_KEY"]))


def test_a_key_goes_only_to_a_tool_that_names_it_and_never_comes_back():
    body, running = "import os\nreturn [os.environ.get('A_KEY')]", executor()
    assert running.call(tool_doing(body, keys=["A_KEY"]), {}) == '["[A_KEY]"]'
    assert running.call(tool_doing(body), {}) == "[null]"
    failing = "import os\nprint(os.environ['A_KEY'])\nraise KeyError(os.environ['A_KEY'])"
    with pytest.raises(CodeError, match=r"KeyError: '\[A_KEY\]'\nIt printed:\n\[A_KEY\]$"):
        running.check(tool_doing(failing, keys=["A_KEY"]))


@given(st.text("ab01/+ \"\\é'&=", min_size=12, max_size=40), st.text("xyz", max_size=5))
def test_keys_are_hidden_as_requests_spell_them(key, user):
    def hidden(text):
        return hide_keys(text, {"K": key})

    assert hidden(f"<{key}>") == "<[K]>"
    assert hidden(urlencode({"key": key})) == "key=[K]"
    assert hidden(json.dumps([key, None])).count("[K]") == 1
    assert "[K]" in hidden(base64.b64encode(f"{user}:{key}".encode()).decode())
