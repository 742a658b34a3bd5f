"""The `bench` command."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from agent_tool_router.cli.bad_rows import BadRows
from agent_tool_router.cli.gates import DEFAULT_METRIC, GATE_FAILED, read_gate
from agent_tool_router.cli.options import (
    EncoderOption,
    HintsOption,
    JsonOption,
    ModelOption,
    SkipBadRowsOption,
    ToolsOption,
    hinted,
    load_hints,
    load_router,
)
from agent_tool_router.cli.outputs import check_can_write
from agent_tool_router.cli.terminal import note, print_json, print_table, printable, progress_bars
from agent_tool_router.common.atomic import write_atomically
from agent_tool_router.errors import InputError
from agent_tool_router.evaluation import summary
from agent_tool_router.evaluation.advice import advise
from agent_tool_router.evaluation.metrics import Estimate
from agent_tool_router.evaluation.results import TARGET_RECALL, Evaluation
from agent_tool_router.evaluation.sample import MAX_STEPS
from agent_tool_router.evaluation.settings import Comparison, compare_settings


def bench(
    sources: Annotated[
        list[str],
        typer.Option(
            "--traces",
            "--cases",
            metavar="FILE",
            help="A log, or a file of rows with 'query' and 'gold'. Repeat it for more.",
        ),
    ],
    tools: ToolsOption = None,
    model: ModelOption = None,
    encoder: EncoderOption = None,
    hints_file: HintsOption = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report as one page.")
    ] = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[METRIC=]PERCENT",
            help=f"Exit with status {GATE_FAILED} if the first router in the table scores less. "
            f"METRIC is {DEFAULT_METRIC} if left out. Repeat it for more.",
        ),
    ] = None,
    fit: Annotated[
        bool, typer.Option(help="With logs, also score a router fitted on them.")
    ] = True,
    max_steps: Annotated[
        int, typer.Option(min=1, help="About how many steps of a log to score and replay.")
    ] = MAX_STEPS,
    skip_bad_rows: SkipBadRowsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Measure routing on your tools and requests, beside BM25, TF-IDF and the encoder alone.

    Logs are split by task, to show what fitting on them gains. They are also replayed through the
    selector, to show what it would save and which setting to use.

    \b
    Example:
      agent-tool-router bench --tools tools.json --traces logs.jsonl --report report.html
    """
    from agent_tool_router.evaluation.dataset import read_dataset
    from agent_tool_router.evaluation.replay_runs import runs_to_replay
    from agent_tool_router.evaluation.report import render_report
    from agent_tool_router.evaluation.run import evaluate, with_logged_tools

    gates = [read_gate(text) for text in fail_under or ()]
    if report is not None:
        report = _checked_report(report.expanduser())
    hints = load_hints(hints_file)
    has_catalog = model is not None or tools is not None
    router = load_router(model, tools, encoder, bundled=False)
    bad_rows = BadRows(skip_bad_rows)
    with progress_bars() as progress:
        progress("Reading", 0, 0)
        dataset = read_dataset(sources, bad_rows, lambda n: progress("Reading", n, 0), max_steps)
        requests = len(dataset.cases) + len(dataset.traces)
        progress("Reading", requests, requests)
    if not requests:
        raise InputError(f"{', '.join(sources)}: there is no request to score")
    if not has_catalog and dataset.traces:
        router = with_logged_tools(router, dataset)
    elif not has_catalog:
        router = load_router(None, None, encoder)
    router = hinted(router, hints)
    with progress_bars() as progress:
        evaluation = evaluate(router, dataset, fit=fit, max_steps=max_steps, progress=progress)
        runs = runs_to_replay(router, dataset, max_steps)
        own_router = any(option is not None for option in (model, encoder, hints))
        selection = compare_settings(router, runs, own_router=own_router, progress=progress)
    evaluation = dataclasses.replace(evaluation, selection=selection)
    if bad_rows.count:
        skipped = f"the figures leave out {summary.counted(bad_rows.count, 'bad row')}"
        evaluation = dataclasses.replace(evaluation, warnings=[*evaluation.warnings, skipped])
    for warning in evaluation.warnings:
        note("warning", warning)
    if report is not None:
        report.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(report.resolve(), render_report(evaluation).encode(errors="replace"))

    result = evaluation.results[evaluation.subject]
    if as_json:
        verdicts = [
            dataclasses.asdict(g) | {"value": result.figure(g.metric), "passed": g.passes(result)}
            for g in gates
        ]
        print_json(summary.as_json(evaluation) | {"gates": verdicts})
    else:
        _print_results(evaluation, report)
        if selection:
            _print_selection(selection)
    if failed := [gate for gate in gates if not gate.passes(result)]:
        for gate in failed:
            figure = f"{gate.metric} is {result.figure(gate.metric):.2%}"
            note("failed", f"the {evaluation.subject}'s {figure}, under {gate.least * 100:g}%")
        raise typer.Exit(GATE_FAILED)


def _checked_report(path: Path) -> Path:
    # This also stops a typo from overwriting a log with the report.
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report must name an .html file, got {str(path)!r}")
    check_can_write(path, "--report", folder=False)
    return path


def _print_results(evaluation: Evaluation, report: Path | None) -> None:
    results = evaluation.results.values()
    first = evaluation.results[evaluation.subject]
    rows = [["", *evaluation.results]]
    rows += [[name, *(_cell(r.metrics[name]) for r in results)] for name in first.metrics]
    if first.no_tool_auc:
        rows.append(["no-tool AUC", *(_cell(result.no_tool_auc) for result in results)])
    reached = [(result, result.k_for_target) for result in results]
    rows.append([f"k for {TARGET_RECALL:.0%}", *(str(k or "-") for _, k in reached)])
    rows.append(["its tokens", *(f"{r.tokens[k - 1]:,.0f}" if k else "-" for r, k in reached)])
    print(summary.describe(evaluation), end="\n\n")
    print_table(rows)
    whole = sum(evaluation.tokens.values())
    print(f"\nIn per cent, with 95% intervals. The whole catalog is about {whole:,} tokens.")
    if report is not None:
        print(f"Wrote {printable(str(report))}.")


def _print_selection(comparison: Comparison) -> None:
    advice = advise(comparison)
    print(f"\n{summary.describe_replay(comparison)}\n")
    # A column for each setting, like the table above, so that it fits a terminal.
    print_table([*zip(summary.SELECTION_COLUMNS, *summary.selection_rows(comparison), strict=True)])
    print(f"\n{advice.reason}\n{advice.headline}")


def _cell(estimate: Estimate | None) -> str:
    return f"{estimate.mean * 100:.1f} ({summary.interval(estimate)})" if estimate else "-"
