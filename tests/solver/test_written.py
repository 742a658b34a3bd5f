import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_tool_router.solver.errors import CodeError
from agent_tool_router.solver.terminal import ask_approval, ask_key
from agent_tool_router.solver.written import WrittenTool
from tests.support.written_tools import PRIMES, tool_doing


def primes(old="", new="", **wants):
    return WrittenTool.from_code("count_primes", PRIMES.replace(old, new, 1), **wants)


def test_the_schema_comes_from_the_annotations():
    tool = primes(
        "limit: int",
        "a: list[float], z: dict, b: 'dict[str, bool]', c: Literal['x', 'y'] = 'x', *, "
        "d: int | None, e: typing.Optional[Any] = None",
    )
    assert tool.description == "Count the prime numbers below a limit."
    assert tool.parameters == {
        "type": "object",
        "properties": {
            "a": {"type": "array", "items": {"type": "number"}},
            "z": {"type": "object"},
            "b": {"type": "object", "additionalProperties": {"type": "boolean"}},
            "c": {"enum": ["x", "y"]},
            "d": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "e": {"anyOf": [{}, {"type": "null"}]},
        },
        "required": ["a", "z", "b", "d"],
    }


def test_reading_code_runs_none_of_it(tmp_path):
    effect = f"open({str(tmp_path / 'ran')!r}, 'w')"
    tool = primes("def count_primes(limit: int)", f"{effect}\ndef count_primes(n: int = {effect})")
    assert tool.parameters["required"] == []
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def count", "def other", "def count_primes"),
        ("def count", "async def count", "plain top-level"),
        ("def check", "def test", "def check"),
        ("assert ", "", "must assert"),
        ('"""Count the prime numbers below a limit."""', "", "docstring"),
        (": int", "", "limit needs a type"),
        (": int", ": datetime.date", "has no datetime.date"),
        (": int", ": dict[int, str]", "JSON"),
        ("limit: int", "*limit: int", "named parameters"),
        ("return", "return (", "not valid Python"),
        ("return", "return \0", "not valid Python"),
        ("return", "return '\ud800',", "not valid Python"),
        ("Count the", r"Count \ud800", "not valid Python"),
        pytest.param("return", "return " + "-" * 20_000, "not valid Python", id="deep"),
        pytest.param("return", "#" * 50_000, "over 50,000 characters", id="long"),
    ],
)
def test_malformed_code_is_explained(old, new, message):
    with pytest.raises(CodeError, match=message):
        primes(old, new)


@pytest.mark.parametrize("name", ["../up", "Upper", "a__b", "check", "", "a\n", "a" * 65])
def test_a_name_must_suit_a_file_and_a_provider(name):
    with pytest.raises(CodeError, match="cannot name a tool"):
        WrittenTool.from_code(name, PRIMES)


@pytest.mark.parametrize("package", ["--pre", "../a", "a @ file:///a.whl", "a b", "a\n", ""])
def test_a_package_is_only_a_name_and_versions(package):
    assert primes(packages=["a-b[c]>=1.0,<2"]).requests == ["install a-b[c]>=1.0,<2"]
    with pytest.raises(CodeError, match="each of packages"):
        primes(packages=[package])


@given(st.integers(0, len(PRIMES)), st.text(max_size=4))
def test_any_edit_gives_a_stable_tool_or_a_code_error(place, text):
    with contextlib.suppress(CodeError):
        tool = WrittenTool.from_code("count_primes", PRIMES[:place] + text + PRIMES[place:])
        assert WrittenTool.from_code("count_primes", tool.code) == tool


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("typed", "approved"), [("y\n", True), ("\n", False), ("", False)])
def test_the_prompt_shows_all_the_code_as_text(monkeypatch, typed, approved):
    monkeypatch.setattr("sys.stdin", Terminal(typed))
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    tool = tool_doing("return 1  # \x1b[2K\u202e", network=True, packages=["pint"], keys=["A_KEY"])
    assert ask_approval(tool) is approved
    for shown in [r"return 1  # \x1b[2K\u202e", "network", "install pint", "A_KEY", "probe()"]:
        assert shown in screen.getvalue()


def test_piped_input_approves_nothing(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\ny\n"))
    assert ask_approval(primes(network=True)) is False
    assert ask_key("A_KEY") is None
