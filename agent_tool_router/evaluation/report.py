"""An evaluation as one HTML page that needs no script and fetches nothing."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from xml.etree.ElementTree import Element, tostring

from agent_tool_router.evaluation.advice import advise
from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.charts import Series, recall_chart
from agent_tool_router.evaluation.hint_lines import hint_lines
from agent_tool_router.evaluation.markup import Child, el
from agent_tool_router.evaluation.metrics import METRICS, Estimate
from agent_tool_router.evaluation.mistakes import Confusion, confusions, worst_tools
from agent_tool_router.evaluation.results import FITTED, ROUTER, TARGET_RECALL, Evaluation
from agent_tool_router.evaluation.settings import Comparison
from agent_tool_router.evaluation.suggestions import suggested_hints
from agent_tool_router.evaluation.summary import (
    SELECTION_COLUMNS,
    counted,
    describe,
    describe_replay,
    interval,
    selection_rows,
)
from agent_tool_router.text.passages import passage
from agent_tool_router.tools import Tool

_TITLE = "Tool routing report"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLES = {FITTED: "fitted", ROUTER: "router", "BM25": "bm25"}
_QUOTED_CHARS, _MISSING_LISTED = 300, 30
_TARGET = f"{TARGET_RECALL:.0%}"


def render_report(evaluation: Evaluation) -> str:
    head = el(
        "head",
        el("meta", charset="utf-8"),
        el("meta", name="viewport", content="width=device-width, initial-scale=1"),
        el("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        el("title", _TITLE),
        el("style", resources.files(__package__).joinpath("report.css").read_text("utf-8")),
    )
    main = el(
        "main",
        el("h1", _TITLE),
        el("p.muted", describe(evaluation)),
        *(el("p.warning", f"{text[0].upper()}{text[1:]}.") for text in evaluation.warnings),
        el("div.tiles", *_tiles(evaluation), id="headline"),
        _selection(evaluation.selection) if evaluation.selection else None,
        _curves(evaluation),
        _accuracy(evaluation),
        _worst_tools(evaluation),
        _suggestions(evaluation),
        _confusions(evaluation),
        _missing(evaluation),
        el("footer", "Made by agent-tool-router bench. This page quotes the requests it scored."),
    )
    page = el("html", head, el("body", main), lang="en")
    return f"<!doctype html>\n{tostring(page, encoding='unicode', method='html')}\n"


def _tiles(evaluation: Evaluation) -> Iterator[Element]:
    def tile(label: str, figure: str, detail: str) -> Element:
        return el("div.card", el("p.label", label), el("p.figure", figure), el("p.muted", detail))

    subject, results = evaluation.subject, evaluation.results
    result, others = results[subject], [n for n in _STYLES if n in results and n != subject]
    k, whole = result.k_for_target or len(result.recall), sum(evaluation.tokens.values())
    if result.k_for_target:
        rivals = [f"{name}: {results[name].k_for_target or 'not reached'}" for name in others]
        yield tile(f"Tools to send for {_TARGET} recall", f"k = {k}", _compared(subject, rivals))
    else:
        detail = f"The {subject} reaches {result.recall[-1]:.1%} at k = {k}."
        yield tile(f"Tools to send for {_TARGET} recall", "Not reached", detail)
    spent = result.tokens[k - 1]
    saved = f"{max(0, 1 - spent / whole):.0%} fewer than the {whole:,} of the whole catalog."
    yield tile(f"Prompt tokens at k = {k}", f"{spent:,.0f}", saved)
    rivals = [f"{name}: {results[name].figure('top-1'):.0%}" for name in others]
    yield tile("Right tool first", f"{result.figure('top-1'):.0%}", _compared(subject, rivals))
    rival, label = (ROUTER, "Gain from fitting") if subject == FITTED else ("BM25", "Gain on BM25")
    gain = evaluation.gain(subject, rival, "top-1")
    detail = f"Top-1. The 95% interval is {gain.low * 100:+.0f} to {gain.high * 100:+.0f}."
    yield tile(label, f"{gain.mean * 100:+.0f} points", detail)


def _compared(subject: str, rivals: list[str]) -> str:
    return f"With the {subject} ({', '.join(rivals)})."


def _selection(comparison: Comparison) -> Element:
    advice = advise(comparison)
    return _section(
        "selection",
        "What selection would save",
        describe_replay(comparison),
        _table(SELECTION_COLUMNS, selection_rows(comparison)),
        el(
            "div.card",
            el("p.label", "Recommendation"),
            el("p.advice", advice.headline),
            el("p.muted", advice.reason),
        ),
    )


def _curves(evaluation: Evaluation) -> Element:
    shown = {name: evaluation.results[name] for name in _STYLES if name in evaluation.results}
    ks = range(1, len(shown[ROUTER].recall) + 1)
    by_k, by_tokens = [], []
    for name, result in shown.items():
        points = zip(ks, result.recall, result.tokens, strict=True)
        tips = [f"{name}, k = {k}: recall {r:.1%}, {t:,.0f} tokens" for k, r, t in points]
        rest = result.recall, tips, result.k_for_target
        by_k.append(Series(name, _STYLES[name], ks, *rest))
        by_tokens.append(Series(name, _STYLES[name], result.tokens, *rest))
    rows: Iterable[list[Child]] = (
        [
            str(k),
            *(_cell(f"{r.recall[k - 1]:.1%}", f"{r.tokens[k - 1]:,.0f}") for r in shown.values()),
        ]
        for k in ks
    )
    return _section(
        "curves",
        "How many tools to send",
        "Recall is the share of the needed tools that are among the first k. A ring marks the "
        f"first k that reaches {_TARGET}. Tokens are an estimate for those k tools' definitions.",
        el("p.legend", *(el(f"span.{_STYLES[name]}", name) for name in shown)),
        el(
            "div.columns",
            el("div.card", recall_chart(by_k, "tools sent (k)")),
            el("div.card", recall_chart(by_tokens, "prompt tokens")),
        ),
        el("details", el("summary", "Recall and tokens for each k"), _table(["k", *shown], rows)),
    )


def _accuracy(evaluation: Evaluation) -> Element:
    def cell(estimate: Estimate | None) -> Child:
        return _cell(f"{estimate.mean * 100:.1f}", interval(estimate)) if estimate else ""

    header = ["method", *METRICS]
    rows = [[n, *map(cell, r.metrics.values())] for n, r in evaluation.results.items()]
    if evaluation.results[ROUTER].no_tool_auc:
        header.append("no-tool AUC")
        for row, result in zip(rows, evaluation.results.values(), strict=True):
            row.append(cell(result.no_tool_auc))
    return _section(
        "accuracy",
        "Accuracy",
        "In per cent, with 95% intervals from resampling tasks. The last three methods read the "
        "query alone, without earlier messages or calls.",
        _table(header, rows),
        *_kinds(evaluation),
    )


def _kinds(evaluation: Evaluation) -> Iterator[Element]:
    if len(kinds := evaluation.kinds()) < 2:
        return
    figures = [
        (evaluation.by_kind(name, "top-1"), evaluation.by_kind(name, "recall@5"))
        for name in evaluation.results
    ]
    rows = (
        [kind or "other", f"{count:,}"]
        + [_cell(f"{top[kind] * 100:.1f}", f"{recall[kind] * 100:.1f}") for top, recall in figures]
        for kind, count in kinds.most_common()
    )
    yield el("h3", "By kind: top-1, with recall@5 below it")
    yield _table(["kind", "cases", *evaluation.results], rows)


def _worst_tools(evaluation: Evaluation) -> Element:
    def bar(router: str, missed: int, needed: int) -> Element:
        filled = el(f"span.{_STYLES[router]}", style=f"width:{missed / needed:.0%}")
        return el("span", f"{missed:,}", el("span.bar", filled))

    rows: list[list[Child]] = [
        [
            el("code", tool.name),
            f"{tool.needed:,}",
            *(bar(router, count, tool.needed) for router, count in tool.missed.items()),
            el("code", tool.lost_to),
        ]
        for tool in worst_tools(evaluation)
    ]
    header = [
        "tool",
        "needed",
        *(f"missed by {n}" for n in evaluation.routers),
        "most often behind",
    ]
    return _section(
        "worst",
        "Worst tools",
        "A tool is missed when one that the request never needed is ranked above it.",
        _table(header, rows) if rows else el("p.card", "No tool of the catalog was missed."),
    )


def _suggestions(evaluation: Evaluation) -> Element | None:
    if not (hints := suggested_hints(evaluation)).names:
        return None
    return _section(
        "hints",
        "Hints for the worst tools",
        "Save this block as a hints file and give it as --hints, or paste its lines at the start "
        'of "tools" and "tasks" in the file that you have. Read each line first: an example puts '
        "its tool first for that request, and these are your users' own words.",
        el("pre.card", hint_lines(hints)),
        el(
            "p.warning",
            "With these hints, the next bench on the same requests is flattered. "
            "Judge them on newer requests.",
        ),
    )


def _confusions(evaluation: Evaluation) -> Element:
    cards = [_confusion(evaluation, pair) for pair in confusions(evaluation)]
    return _section(
        "confusions",
        "Pairs most confused",
        "Rewrite a needed tool's description in the words of these requests, and say what sets it "
        "apart from the other.",
        *(cards or [el("p.card", "No two tools were confused.")]),
    )


def _confusion(evaluation: Evaluation, pair: Confusion) -> Element:
    counts = (
        el(f"span.{_STYLES[n]}", f"{n}: {counted(c, 'time')}") for n, c in pair.counts.items()
    )
    return el(
        "article.card",
        el(
            "div.columns",
            _tool("Needed", evaluation.tools[pair.needed]),
            _tool("Ranked above it", evaluation.tools[pair.chosen]),
        ),
        el("ul", *map(_sample, pair.samples)),
        el("p.legend", *counts),
    )


def _tool(role: str, tool: Tool) -> Element:
    text = (
        el("p", _quote(tool.description)) if tool.description else el("p.muted", "No description.")
    )
    return el("div", el("p.label", role), el("h3", el("code", tool.name)), text)


def _sample(case: Case) -> Element:
    before: list[Child] = []
    if case.context:
        before += [" after ", el("q", _quote(case.context[-1]))]
    if case.history:
        before += [" last call: ", el("code", case.history[-1])]
    return el("li", el("q", _quote(case.query)), el("span.muted", *before))


def _missing(evaluation: Evaluation) -> Element | None:
    if not evaluation.missing:
        return None
    commonest = evaluation.missing.most_common(_MISSING_LISTED)
    return _section(
        "missing",
        "Needed, but not in the catalog",
        f"{counted(len(evaluation.missing), 'tool')}. Each need of one is a miss for every method.",
        _table(["tool", "needed"], ([el("code", name), f"{n:,}"] for name, n in commonest)),
    )


def _quote(text: str) -> Element:
    return el("bdi", passage(text, _QUOTED_CHARS))


def _cell(figure: str, detail: str) -> Element:
    return el("span", figure, el("small", detail))


def _table(header: Sequence[str], rows: Iterable[Sequence[Child]]) -> Element:
    head = el("thead", el("tr", *(el("th", name, scope="col") for name in header)))
    body = el("tbody", *(el("tr", *(el("td", cell) for cell in row)) for row in rows))
    return el("div.card.scroll", el("table", head, body))


def _section(name: str, title: str, explanation: str, *content: Child) -> Element:
    return el("section", el("h2", title), el("p.muted", explanation), *content, id=name)
