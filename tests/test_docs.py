import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import tables
from benchmarks.record import RESULTS, load_result, model_checksum

ROOT = Path(__file__).parent.parent
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/routing.md", "docs/fitting.md", "docs/hints.md"]
)
def test_python_examples_run(page):
    examples, names = blocks(page, "python"), {}
    assert examples
    for example in examples:
        exec(example, names)


def test_the_readmes_commands_run(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    lines = "".join(blocks("README.md", "sh")).replace("\\\n", "").splitlines()
    commands = [shlex.split(line) for line in lines if line.startswith("agent-tool-router")]
    for _, *arguments in commands:
        subprocess.run(
            [sys.executable, "-m", "agent_tool_router", *arguments], cwd=tmp_path, check=True
        )
    assert (tmp_path / "report.html").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_tables_are_those_of_the_result_files():
    page = tables.PAGE.read_text("utf-8")
    assert tables.filled(page) == page
    assert all(f"<!-- {name} -->" in page for name in tables.TABLES)


def test_the_results_are_of_the_bundled_model():
    models = {load_result(path.stem)["produced_by"]["model"] for path in RESULTS.glob("*.json")}
    assert models == {model_checksum()}
