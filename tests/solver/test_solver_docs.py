import re
import runpy
from pathlib import Path

from tests.support.llm_server import call
from tests.support.solver_script import PRIMES_NEED, confirm, last_result, plan, script_primes

ROOT = Path(__file__).parents[2]


def test_the_example_reuses_its_tool(capsys):
    runpy.run_path(str(ROOT / "examples" / "solve.py"), run_name="__main__")
    notice, first, second, saving = capsys.readouterr().out.split("\n\n")
    assert "scripted" in notice
    assert "There are 168." in first
    assert "There are 5133." in second
    assert re.search(r"(?s)reused: \['count_primes'\].*write +calls: 0", second)
    assert re.match(r"Reuse saved [1-9]\d* of", saving)


def test_the_pages_examples_run(server, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
    for variable in ("OPENAI_API_KEY", "SERPAPI_API_KEY"):
        monkeypatch.setenv(variable, "unused")
    script_primes(
        server,
        understand=[plan(("seats_sold", "Look up the seats sold for a show."), PRIMES_NEED)],
        retrieve=[confirm("seats_sold")],
        solve=[call("seats_sold", show="Hamlet"), call("count_primes", limit=412), last_result],
    )
    page = (ROOT / "docs" / "solver.md").read_text("utf-8")
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", page)), {})
    assert capsys.readouterr().out == "80 ('seats_sold',) ('count_primes',) 15\n"
