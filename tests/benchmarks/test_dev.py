import dataclasses
from pathlib import Path

import pytest

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.tools import read_tools
from benchmarks import dev
from benchmarks.suites import Suite, suites_for_dev, suites_for_gate, wording
from tests.support.core_tools import TOOLS
from training.corpora.sources import FOLDER_VARIABLE

TINY_MODEL = Path(__file__).parents[1] / "storage" / "format-2" / "model"
RAIN = Case("will it rain in Oslo tomorrow?", (("get_weather",),))
HALF_RIGHT = Suite(
    "Half right", read_tools(TOOLS), [RAIN, dataclasses.replace(RAIN, gold=(("absent",),))], "no"
)


@pytest.fixture(autouse=True)
def no_corpora(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))


def test_without_corpora_only_the_repositorys_suites_are_scored():
    assert [suite.name for suite in suites_for_dev()] == ["Made-up APIs", "Made-up APIs, crowded"]


def test_the_command_prints_each_suite_and_names_the_missing_corpora(monkeypatch, capsys):
    monkeypatch.setattr(dev, "suites_for_gate", lambda: [HALF_RIGHT])
    monkeypatch.setattr(dev, "suites_for_dev", lambda download: [])
    dev.main([])
    _, row, *notes = capsys.readouterr().out.splitlines()
    assert row.split() == ["Half", "right", "20", "2", "50.0", "50.0", "50.0"]
    assert "lacks bfcl, seal-tools, sgd, mcp-servers, toucan" in "".join(notes)


def test_a_suite_without_tools_uses_the_given_models_catalog():
    ((_, result),) = dev.score([dataclasses.replace(HALF_RIGHT, tools=())], TINY_MODEL)
    assert result["tools"] == len(TOOLS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", str(TINY_MODEL.parent)], "is not a saved model"),
        (["--model", str(TINY_MODEL), "--record"], "only the bundled model"),
    ],
)
def test_bad_options_are_refused(arguments, message, capsys):
    with pytest.raises(SystemExit):
        dev.main(arguments)
    assert message in capsys.readouterr().err


def test_no_fitted_suite_is_scored_on_a_request_of_its_logs():
    fitted = [suite for suite in suites_for_gate() if suite.logs]
    assert fitted
    for suite in fitted:
        assert not set(map(wording, suite.logs)) & set(map(wording, suite.cases)), suite.name
