"""The examples and the manual's code, against the scripted model."""

import re
import runpy
from pathlib import Path

import litellm
import pytest

from tests.support.agent_runs import ANSWER, SEARCH
from tests.support.llm_server import call

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "integrations"
OFFICE = runpy.run_path(str(EXAMPLES / "office_tools.py"))
FORECAST = OFFICE["get_weather"]("Oslo")
WITHOUT_A_MODEL = ("with_fastmcp.py", "with_mcp.py")
WITH_A_MODEL = sorted({path.name for path in EXAMPLES.glob("with_*.py")} - {*WITHOUT_A_MODEL})

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydantic", "ignore:.*is in beta")


@pytest.fixture
def output_of(monkeypatch, capsys):
    def run(name):
        monkeypatch.syspath_prepend(EXAMPLES)
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out.strip()

    return run


def assert_narrowed(requests):
    for request in requests:
        assert {"get_weather", SEARCH} <= set(request.tool_names)
        assert len(request.tools) < len(OFFICE["TOOLS"])


@pytest.mark.parametrize("name", WITH_A_MODEL)
def test_an_agent_example(model, output_of, name):
    model.script(call("get_weather", city="Oslo"), ANSWER)
    assert output_of(name).endswith(ANSWER)
    assert FORECAST in str(model.requests[1].messages)
    assert_narrowed(model.requests)


@pytest.mark.parametrize("name", WITHOUT_A_MODEL)
def test_an_mcp_example(output_of, name):
    assert output_of(name) == FORECAST


def test_the_manual(model):
    page = (ROOT / "docs" / "integrations.md").read_text(encoding="utf-8")
    names = {
        "tools": OFFICE["TOOLS"],
        "definitions": OFFICE["DEFINITIONS"],
        "question": OFFICE["QUESTION"],
    }
    model.default = lambda sent: call(SEARCH, query="fly") if sent.body.get("stream") else ANSWER
    try:
        for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(code, names)
    finally:
        litellm.logging_callback_manager._reset_all_callbacks()
    assert len(model.requests) == 7
    assert_narrowed(model.requests)
    assert all("open_ticket" in request.tool_names for request in model.requests)
    assert "search_flights" in names["messages"][-1]["content"]
    assert all((EXAMPLES / link).is_file() for link in re.findall(r"integrations/(.+?)\)", page))
