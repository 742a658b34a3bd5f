"""The page's examples and the example agent run as they are written."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.support.llm_server import call

ROOT = Path(__file__).parents[2]


@pytest.fixture
def model(llm_server, monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("OPENAI_BASE_URL", llm_server.openai_url)
    return llm_server


def test_the_page(model):
    model.script('{"tools": ["cancel_order"]}')
    page = (ROOT / "docs" / "selector.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert len(model.requests) == 1


def test_the_example_agent(model, monkeypatch, capsys):
    model.script(call("find_tools", query="nearest store"), call("find_store"), "In Keswick.")
    monkeypatch.setattr(sys, "argv", ["select_tools.py", "model", "Cancel order 53010"])
    runpy.run_path("examples/select_tools.py", run_name="__main__")
    first, second, _ = (request.tool_names for request in model.requests)
    assert "cancel_order" in first
    assert len(first) <= 6
    assert "find_store" in set(second) - set(first)
    assert capsys.readouterr().out.endswith("In Keswick.\n")
