"""Write the tables of `docs/benchmarks.md`, and its figure, from the result files."""

import functools
import operator
import re
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.curve import learning_curve
from benchmarks.record import load_result

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
DEV_METRICS = ("top-1", "recall@5", "ndcg@10")
_GATEWAY_CALLS = ("direct", "through", "search")
Rows = Iterable[list[Any]]
TABLES: dict[str, Callable[[], Rows]] = {}


def table(rows: Callable[[], Rows]) -> Callable[[], Rows]:
    """Register a table. It is written between `<!-- function_name -->` and `<!-- end -->`."""
    TABLES[rows.__name__] = rows
    return rows


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def interval(mean: float, low: float, high: float) -> str:
    return f"{percent(mean)} ({100 * low:.0f}–{100 * high:.0f})"


def cell(result: Any, system: str, *metrics: str) -> str:
    measured = result["systems"].get(system)
    if measured is None:
        return "–"
    if system == "ours":
        return " / ".join(interval(*measured[metric]) for metric in metrics)
    return " / ".join(percent(measured[metric][0]) for metric in metrics)


def compared(results: Any, systems: list[str], *metrics: str) -> Rows:
    yield ["Set", "Cases", *systems]
    for name, result in results.items():
        yield [name, f"{result['requests']:,}", *(cell(result, s, *metrics) for s in systems)]


@table
def agents() -> Rows:
    return compared(load_result("agents")["sets"], ["BM25", "classic", "0.2.0", "ours"], "share")


@table
def hints() -> Rows:
    variants = ["no hints", "examples", "and needs", "all hints"]
    yield ["Set", "Cases", *variants, "gain"]
    for name, result in load_result("hints")["sets"].items():
        shares = result["shares"]
        means = (percent(shares[variant][0]) for variant in variants)
        gain, low, high = (100 * share for share in shares["gain"])
        yield [name, f"{result['requests']:,}", *means, f"{gain:+.1f} ({low:.0f} to {high:.0f})"]


@table
def one_example() -> Rows:
    result = load_result("hints")["one example"]
    yield list(result)
    count, *shares = result.values()
    yield [count, *(f"{100 * share:.2f}" for share in shares)]


@table
def hints_refusals() -> Rows:
    return _records(load_result("hints")["refusals"])


@table
def hints_speed() -> Rows:
    return _records([{"Set": name, **row} for name, row in load_result("hints")["speed"].items()])


@table
def unseen() -> Rows:
    suites = load_result("unseen")["suites"]
    systems = ["BM25", "classic", "classic, messages joined", "mpnet", "ours"]
    catalogs = [[f"{suite['tools']:,}", suite["seen"]] for suite in suites.values()]
    rows = compared(suites, systems, "recall@5")
    for (name, *rest), catalog in zip(rows, [["Tools", "Trained on"], *catalogs], strict=True):
        yield [name, *catalog, *rest]


@table
def ablations() -> Rows:
    systems = ["ours", "no clauses", "no context", "no history", "encoder alone", "TF-IDF alone"]
    encoders = ["untuned MiniLM", "multilingual MiniLM"]
    return compared(load_result("unseen")["suites"], systems + encoders, "recall@5")


@table
def no_tool() -> Rows:
    yield ["Set", "Need a tool / none", "AUC", "None told", "Wrongly refused", "Calibration error"]
    for name, r in load_result("unseen")["no tool"].items():
        shares = map(percent, (r["none told"], r["wrongly refused"], r["calibration error"]))
        yield [name, f"{r['need a tool']:,} / {r['need none']}", f"{r['auc']:.3f}", *shares]


@table
def home_assistant() -> Rows:
    results = load_result("languages")["home assistant"]
    yield ["Language", "Sentences", "English encoder", "ours", "Wrongly refused"]
    for language, r in results.items():
        recalls = percent(r["English encoder"]), interval(*r["recall@5"])
        yield [language, f"{r['requests']:,}", *recalls, percent(r["wrongly refused"])]
    others = [r for language, r in results.items() if language != "en"]
    columns = zip(
        *((r["English encoder"], r["recall@5"][0], r["wrongly refused"]) for r in others),
        strict=True,
    )
    yield ["Mean without en", "", *(percent(statistics.mean(column)) for column in columns)]


@table
def translated() -> Rows:
    result = load_result("languages")
    yield ["Language", "English encoder", "ours", "Wrongly refused", "None told", "Time"]
    for language, r in result["held-out servers"].items():
        recalls = percent(r["English encoder"]), interval(*r["recall@5"])
        refusals = map(percent, (r["wrongly refused"], r["none told"]))
        yield [language, *recalls, *refusals, f"{result['costs']['others'].get(language, 1):.2f}"]


@table
def language_uses() -> Rows:
    results = load_result("languages")["uses"]
    _, *languages = next(iter(results.values()))
    yield ["Set", "Cases", *languages]
    for name, r in results.items():
        yield [name, f"{r['cases']:,}", *(percent(r[language]) for language in languages)]


@table
def language_costs() -> Rows:
    result = load_result("languages")
    ratios = {name: f"{ratio:.3f}" for name, ratio in result["costs"]["English"].items()}
    misread = {
        f"{name} misread": f"{r['misread']} of {r['texts']:,}"
        for name, r in result["misread"].items()
    }
    yield from (list(ratios | misread), list((ratios | misread).values()))


@table
def bundled() -> Rows:
    systems = ["BM25", "classic", "TF-IDF alone", "encoder alone", "no centroids", "ours"]
    return compared(load_result("bundled")["requests"], systems, "top-1", "top-3", "top-5")


@table
def bundled_next() -> Rows:
    systems = ["classic, no history", "classic", "no history", "markov_alpha=0.1", "ours"]
    return compared(load_result("bundled")["next"], systems, "top-1", "top-3")


@table
def fitted() -> Rows:
    systems = ["classic", "classic, messages joined", "unfitted", "ours"]
    return compared(load_result("fitted")["gains"], systems, "top-1", "top-3")


@table
def uncovered() -> Rows:
    return compared(load_result("fitted")["costs"], ["unfitted", "ours"], "top-1", "top-5")


@table
def gate() -> Rows:
    yield ["Suite", "Tools", "Cases", *DEV_METRICS]
    for name, result in load_result("dev")["suites"].items():
        sizes = (f"{result[key]:,}" for key in ("tools", "cases"))
        yield [name, *sizes, *(percent(result[metric]) for metric in DEV_METRICS)]


@table
def speed() -> Rows:
    result = load_result("speed")
    yield ["", "ours", "classic (ratio)", "classic, tuned (ratio)"]
    for name, *path in (
        ("Warm `route`, median, ms", "plain", "median ms"),
        ("Warm `route`, p99, ms", "plain", "p99 ms"),
        ("With history, median, ms", "with history", "median ms"),
        ("Process start to first answer, s", "first answer s"),
        ("Peak memory, MB", "peak MB"),
    ):
        ours, *theirs = (
            functools.reduce(operator.getitem, path, result[system])
            for system in ("ours", "classic", "classic, tuned")
        )
        yield [name, f"{ours:,.1f}", *(f"{each:,.1f} ({each / ours:.2f})" for each in theirs)]
    ours = result["ours"]
    yield ["With context, median, ms", f"{ours['with context']['median ms']:.1f}", "–", "–"]
    long, short = (ours[name]["median ms"] for name in ("long task", "plain"))
    batch, loop = (ours[f"{name} per second"] for name in ("batch", "loop"))
    for name, value, ratio in (
        ("A 600-character task, median, ms (times a short request)", f"{long:.1f}", long / short),
        ("`route_batch`, requests a second (times a loop)", f"{batch:.0f}", batch / loop),
    ):
        yield [name, f"{value} ({ratio:.2f})", "–", "–"]


def _records(records: list[dict[str, Any]]) -> Rows:
    keys = dict.fromkeys(key for record in records for key in record)
    yield [key.replace("_", " ") for key in keys]
    for record in records:
        values = (record.get(key, "–") for key in keys)
        yield [v if isinstance(v, str) else f"{v:{',.0f' if v > 99 else '.3g'}}" for v in values]


def _by_size(heading: str, results: Any) -> Rows:
    return _records([{heading: int(size), **result} for size, result in results.items()])


@table
def scale() -> Rows:
    return _by_size("Tools", load_result("speed")["scale"])


@table
def fitting_speed() -> Rows:
    return _by_size("Traces", load_result("speed")["fitting"])


@table
def selection() -> Rows:
    shares = ("runs_with_no_miss", "tokens_saved")
    yield [
        *("Set", "Tools", "Selector", "Bill (worst run)", "First calls on offer"),
        *("Runs with no miss", "Tool tokens saved", "Tools on offer", "List changes"),
    ]
    for row in load_result("selection")["runs"]:
        yield [
            *(row[key] for key in ("set", "tools", "system")),
            f"{row['bill']:.2f} ({row['worst_bill']:.2f})",
            interval(**row["first_calls_on_offer"]),
            *(percent(row[key]) for key in shares),
            *(f"{row[key]:.1f}" for key in ("tools_offered", "list_changes")),
        ]


@table
def selection_plain() -> Rows:
    yield ["Selector", "Requests", "Tools on offer", "Needed tool on offer"]
    for name, row in load_result("selection")["plain"].items():
        yield [name, row["requests"], f"{row['tools_offered']:.1f}", interval(**row["on_offer"])]


@table
def gateway() -> Rows:
    result = load_result("gateway")
    return _records(
        [
            {
                "Transport": name,
                **{f"{kind}, median ms": result[name][kind]["p50 ms"] for kind in _GATEWAY_CALLS},
                "added ms": result[name]["added at the median ms"],
            }
            for name in ("stdio", "http")
        ]
    )


@table
def gateway_clients() -> Rows:
    result = load_result("gateway")["many clients"]
    return _records([{key: value for key, value in result.items() if not isinstance(value, dict)}])


@table
def serve() -> Rows:
    return _records(load_result("serve")["loads"])


@table
def failover() -> Rows:
    result = load_result("failover")
    keys = ("servable", "succeeded", "wasted_attempts", "repeated_side_effects")
    return _records(
        [
            {"Policy": policy.replace("_", " "), **{key: result[policy][key] for key in keys}}
            for policy in ("local_decider", "fixed_order")
        ]
    )


@table
def solver() -> Rows:
    result, groups = load_result("solver"), ("direct and keyword", "all single-tool kinds")
    yield ["", *(f"{group} ({result[group]['cases']:,})" for group in groups)]
    for key in result[groups[0]]:
        if key.endswith(("in shortlist", "no_tool_fits")):
            yield [key, *(interval(**result[group][key]) for group in groups)]


def filled(page: str) -> str:
    def markdown(found: re.Match[str]) -> str:
        heading, *rows = TABLES[found[1]]()
        lines = [f"| {' | '.join(map(str, row))} |" for row in (heading, *rows)]
        lines.insert(1, "|" + "---|" * len(heading))
        return "\n".join([f"<!-- {found[1]} -->", *lines, "<!-- end -->"])

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", markdown, page, flags=re.DOTALL)


def main() -> None:
    PAGE.write_text(filled(PAGE.read_text("utf-8")), "utf-8")
    figure = learning_curve(load_result("fitted")["gains"])
    PAGE.with_name("learning-curve.svg").write_text(figure, "utf-8")


if __name__ == "__main__":
    main()
