"""The report, as headless Chromium shows it."""

import json

import pytest

from agent_tool_router.hints import read_hints
from tests.support.browser import browser  # noqa: F401
from tests.support.command_line import TOOLS, TRACES, run, write_rows

MARKUP = "</style></title></svg>\"'><script>document.title='ran'</script><img src=x> &amp; <!--"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    options = ["--tools", TOOLS, "--traces", TRACES, "--max-steps", 35]
    return path, run("bench", *options, "--report", path, "--json").json


@pytest.fixture
def show(browser):  # noqa: F811
    def opened(path, **options):
        """The page, which must fetch nothing and log no error."""
        page, events = browser.new_page(**options), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        assert events == [path.as_uri()]
        return page

    return opened


def copied(page):
    """The block of hints, as a user's selection holds it."""
    page.locator("#hints pre").select_text()
    return page.evaluate("getSelection().toString()")


def test_it_shows_the_figures_without_a_script(show, example):
    path, answer = example
    page = show(path, java_script_enabled=False)
    fitted = answer["methods"]["fitted router"]
    k, gain = fitted["k_for_95"], answer["gain_from_fitting"]["top-1"]["mean"]
    assert page.locator("#headline .figure").all_inner_texts() == [
        f"k = {k}",
        f"{fitted['tokens_by_k'][k - 1]:,.0f}",
        f"{fitted['metrics']['top-1']['mean']:.0%}",
        f"{gain * 100:+.0f} points",
    ]
    first_row = page.locator("#accuracy tbody tr").first.inner_text()
    assert all(f"{m['mean'] * 100:.1f}" in first_row for m in fitted["metrics"].values())
    worst = page.locator("#worst td:first-child").all_inner_texts()
    assert worst == [tool["name"] for tool in answer["worst_tools"]]
    pair, card = answer["confusions"][0], page.locator("#confusions article").first
    assert card.locator("h3").all_inner_texts() == [pair["needed"], pair["chosen"]]
    queries = {json.loads(line)["query"] for line in TRACES.read_text().splitlines()}
    assert card.locator("li > q").first.inner_text() in queries


def test_it_shows_each_setting_and_the_recommendation(show, example):
    path, answer = example
    page, selection = show(path), answer["selection"]
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#selection tr").all()]
    assert [(row[0], row[1], row[-1]) for row in rows[1:]] == [
        (name, f"{figures['bill']:.2f}", f"{figures['tools_offered']:.1f}")
        for name, figures in selection["settings"].items()
    ]
    assert page.inner_text("#selection .advice") == selection["recommendation"]["headline"]
    assert "understated" in page.inner_text("#selection")


def test_a_point_is_above_the_target_line_just_when_its_recall_is(show, example):
    path, answer = example
    charts = show(path).locator("svg").all()
    assert len(charts) == 2
    for chart in charts:
        target = float(chart.locator(".target").get_attribute("y1"))
        for name in ("fitted router", "router", "BM25"):
            line = chart.locator(f'[data-name="{name}"] polyline')
            points = line.evaluate("line => [...line.points].map(p => [p.x, p.y])")
            assert [x for x, _ in points] == sorted(x for x, _ in points)
            reached = [recall >= 0.95 - 1e-9 for recall in answer["methods"][name]["recall_by_k"]]
            assert [y <= target + 0.06 for _, y in points] == reached


def test_it_fits_a_phone(show, example):
    page = show(example[0], viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_text_that_looks_like_markup_stays_text(show, tmp_path):
    first, second, gone = (f"{word} {MARKUP}" for word in ("first", "second", "gone"))
    tools = [{"name": name, "description": f"about {name}"} for name in (first, second)]
    rows = [
        {
            "query": first,
            "gold": [second],
            "context": [MARKUP],
            "history": [MARKUP],
            "kind": MARKUP,
        },
        {"query": "something else", "gold": [gone]},
    ]
    path = tmp_path / "report.html"
    files = write_rows(tmp_path / "tools.jsonl", tools), write_rows(tmp_path / "cases.jsonl", rows)
    assert run("bench", "--tools", files[0], "--cases", files[1], "--report", path).status == 0
    page = show(path)
    assert (page.title(), page.locator("script, img").count()) == ("Tool routing report", 0)
    texts = page.locator("#confusions code, #confusions bdi").all_inner_texts()
    assert texts == [second, f"about {second}", first, f"about {first}", first, MARKUP, MARKUP]
    assert page.locator("#selection").count() == 0
    assert page.locator("#missing code").inner_text() == gone
    assert page.locator("#accuracy td").filter(has_text=MARKUP).count() == 1


def test_the_hints_that_it_offers_mend_the_misses(show, example, tmp_path):
    page, hints = show(example[0]), tmp_path / "hints.json"
    assert "the next bench on the same requests is flattered" in page.inner_text("#hints")
    hints.write_text(copied(page), "utf-8")
    options = ["--tools", TOOLS, "--traces", TRACES, "--max-steps", 35, "--no-fit"]
    outcome = run("bench", *options, "--hints", hints, "--json")
    before, after = (
        sum(tool["missed"]["router"] for tool in answer["worst_tools"])
        for answer in (example[1], outcome.json)
    )
    assert after < before
    assert not any(warning.startswith("hints:") for warning in outcome.warnings)
    assert any("so the router scores too high" in warning for warning in outcome.warnings)


def test_its_lines_can_be_pasted_into_a_file_whatever_the_requests_hold(show, tmp_path):
    # Each names the wrong tool, so that any model misses it.
    odd = [
        MARKUP,
        'a "quote",] // not a comment /* \\',
        "two\nlines\n```",
        "caf\xe9\xa0 \u202e\0\ud83d",
    ]
    queries = [f"find_store {text}" for text in odd]
    cases = write_rows(
        tmp_path / "cases.jsonl", ({"query": q, "gold": ["escalate"]} for q in queries)
    )
    command = ["bench", "--tools", TOOLS, "--cases", cases, "--report", tmp_path / "report.html"]
    assert run(*command).status == 0
    page, hints = show(tmp_path / "report.html"), tmp_path / "hints.json"
    assert page.locator("script, img").count() == 0
    lines = "\n".join(line for line in copied(page).split("\n") if '"escalate"' in line)
    hints.write_text(f'{{"tools": {{\n{lines}\n"escalate": {{"examples": ["mine"]}}}}}}', "utf-8")
    assert read_hints(hints).tools["escalate"].examples == (*queries, "mine")
    assert run(*command, "--hints", hints, "--fail-under", "top-1=100").status == 0
    assert show(tmp_path / "report.html").locator("#hints").count() == 0


def test_one_tool_that_is_never_missed(show, tmp_path):
    log = write_rows(tmp_path / "log.jsonl", [{"query": "ping it", "calls": ["ping"]}])
    assert run("bench", "--traces", log, "--report", tmp_path / "report.html").status == 0
    text = show(tmp_path / "report.html").inner_text("main")
    assert "k = 1" in text
    assert "No two tools were confused." in text
