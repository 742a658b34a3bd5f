import json
import re
import subprocess
import sys
from pathlib import Path

from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI

from benchmarks import failover
from tests.support.llm_server import call

ROOT = Path(__file__).parents[2]


def test_the_example_fails_over_and_then_passes_the_unpaid_provider_over():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/failover.py"], text=True)
    assert re.findall("attempt .*", printed) == [
        "attempt 1: unpaid (get_weather): PAYMENT_REQUIRED (HTTP 402)",
        "attempt 2: working (weather_now): SUCCESS",
        "attempt 1: working (weather_now): SUCCESS",
    ]
    assert "result: Oslo" in printed


def test_the_pages_examples_run(world, llm_server, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGENT_TOOL_ROUTER_CACHE", str(tmp_path))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    Path("mcp.json").write_text(json.dumps(world.config))
    llm_server.script(call("get_weather", city="Oslo"), "It rains.", "It still does.")
    names = {
        "model": ChatOpenAI(model="scripted", base_url=llm_server.openai_url, api_key="-"),
        "tools": [
            StructuredTool.from_function(lambda city: "rain", name=name, description="Weather.")
            for name in ("alpha__get_weather", "beta__weather_now")
        ],
    }
    page = (ROOT / "docs/providers.md").read_text(encoding="utf-8")
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    printed = capsys.readouterr().out
    assert "alpha alpha: rain in Oslo" in printed and "It rains." in printed
    assert llm_server.requests[-1].tool_names == ["alpha__get_weather"]


def test_the_benchmark_runs_and_learning_wastes_fewer_attempts(monkeypatch):
    first_is_unpaid = iter([["unpaid"] * 8, [None] * 8, [None] * 8] * 2)
    monkeypatch.setattr(failover, "outages", lambda *_: next(first_is_unpaid))
    monkeypatch.setattr(failover, "TIMEOUT", 30)
    results = failover.measure(8)
    ours, fixed = results["local_decider"], results["fixed_order"]
    assert (ours["success_rate"], ours["repeated_side_effects"]) == (1, 0)
    assert ours["wasted_attempts"] < fixed["wasted_attempts"] == 8
