"""Other languages than English, beside the same router with only its English encoder.

With `--dev` it scores the dev splits, and saves nothing.
"""

import argparse
import dataclasses
import json
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

from agent_tool_router import Router, Tool
from agent_tool_router.encoding.multilingual import MultilingualEncoder
from agent_tool_router.evaluation.cases import Case, request_cases, step_cases
from agent_tool_router.evaluation.metrics import estimate, recall
from agent_tool_router.hints.hints import example_key
from agent_tool_router.text.passages import STATE_TEXT_CHARS, result_text, tool_text
from benchmarks.agents import sets
from benchmarks.record import save_result
from benchmarks.speed import in_child, medians
from benchmarks.speed_child import long_tasks, queries
from benchmarks.suites import held_out_servers, untrained
from benchmarks.systems import routed
from training.corpora import home_assistant
from training.corpora.apis import apis
from training.corpora.hints import taught
from training.corpora.requests import as_trace, requests
from training.corpora.runs import catalogs
from training.corpora.translations import Translation, translations
from training.renaming import as_functions, renamed

Use = tuple[str, Router, Sequence[Case]]
ENGLISH = Translation("en", {})
_START_UP_ROUNDS, _FEW_CASES = 15, 20


def english_only(base: Router) -> Router:
    """The router as it would be without its other encoder."""
    model, encoder = base._model, base.encoder
    assert isinstance(encoder, MultilingualEncoder)
    ranker = dataclasses.replace(model.ranker, tuned_for=encoder.english.identity)
    parts: dict[str, Any] = {"ranker": ranker, "multilingual_ranker": None}
    return Router(dataclasses.replace(model, encoder=encoder.english, **parts))


def measured(router: Router, cases: Sequence[Case]) -> dict[str, Any]:
    """Recall@5, and how often `no_tool_fits` is true of requests that need a tool or none."""
    found, tasks = [], []
    refused: dict[bool, list[bool]] = {True: [], False: []}
    for case in cases:
        ranking = router.rank(
            case.query, 5, case.history, context=case.context, state=case.state, signals=False
        )
        refused[bool(case.gold)].append(ranking.no_tool_fits)
        if case.gold:
            found.append(recall([match.name for match in ranking], case.gold, 5))
            tasks.append(case.task or case.query)
    return {
        "requests": len(found),
        "recall@5": dataclasses.astuple(estimate(found, tasks)),
        "wrongly refused": statistics.mean(refused[True]),
        "none told": statistics.mean(refused[False]) if refused[False] else None,
    }


def _both(base: Router, tools: Sequence[Tool], cases: Sequence[Case]) -> dict[str, Any]:
    before = measured(english_only(base).for_tools(tools), cases)["recall@5"][0]
    return measured(base.for_tools(tools), cases) | {"English encoder": before}


def by_people(base: Router) -> dict[str, Any]:
    tools, parts = home_assistant.intents(), (*translations("train"), *translations("ranker"))
    trained = {example_key(text) for one in parts for text in one.texts.values()}
    return {
        language: _both(base, tools, [c for c in cases if example_key(c.query) not in trained])
        for language, cases in home_assistant.sentences().items()
    }


def held_out(base: Router, part: str) -> dict[str, Any]:
    suite = held_out_servers(part)[0]
    cases = [*suite.cases, *(case for case in untrained(requests(part)) if case.kind == "none")]
    languages = [one for one in translations(part) if len(one.covered(cases)) > _FEW_CASES]
    for translation in languages:
        cases = translation.covered(cases)
    return {
        one.language: _both(base, suite.tools, list(map(one.of_case, cases)))
        for one in (ENGLISH, *languages)
    }


def other_uses(base: Router) -> dict[str, Any]:
    """Tools, runs, hints and logs in the languages that the dev split has them in."""
    descriptions = {tool.description for tool in apis("dev")[0]}
    languages = [one for one in translations("dev") if descriptions & one.texts.keys()]
    results: dict[str, Any] = defaultdict(dict)
    for one in (ENGLISH, *languages):
        uses = (*_described(base, one, languages[0]), *_runs(base, one, languages[0]))
        for name, group in groupby(sorted(uses, key=itemgetter(0)), itemgetter(0)):
            found = [value for _, router, cases in group for value in _recalls(router, cases)]
            results[name] |= {"cases": len(found), one.language: statistics.mean(found)}
    return results


def _recalls(router: Router, cases: Sequence[Case]) -> Iterator[float]:
    return map(recall, routed(router, cases), (case.gold for case in cases), repeat(5))


def _described(base: Router, one: Translation, translated: Translation) -> Iterator[Use]:
    tools = [tool for tool in apis("dev")[0] if tool.description in translated.texts]
    names = {tool.name: f"tool_{number}" for number, tool in enumerate(tools)}
    cases = [c for c in untrained(apis("dev")[1]) if c.gold and c.kind != "foreign"]
    cases = [c for c in cases if not c.context and names.keys() >= set(as_trace(c).tools)]
    functions, asked = as_functions(list(map(one.of_tool, tools)), cases)
    yield "Translated descriptions", base.for_tools(functions), asked
    unnamed = base.for_tools([Tool(names[t.name], one.of_text(t.description)) for t in tools])
    yield (
        "Translated descriptions, numbers for names",
        unnamed,
        renamed(cases, names),
    )


def _runs(base: Router, one: Translation, translated: Translation) -> Iterator[Use]:
    for each in taught("dev"):
        traces = each.catalog.traces
        own = [one.of_trace(trace) for trace in traces if trace.query in translated.texts]
        if not own:
            continue
        router, tasks = base.for_tools(each.catalog.tools), request_cases(own)
        logs = [trace for trace in traces if trace.query not in translated.texts]
        yield "Translated runs: each step", router, step_cases(own)
        yield "Translated tasks", router, tasks
        yield "Translated tasks, English hints", router.with_hints(each.hints.to_dict()), tasks
        yield "Translated tasks, fitted on English logs", router.fit(logs), tasks


def misread(base: Router, part: str) -> dict[str, Any]:
    """How many texts go to the wrong encoder."""
    tools = (tool for catalog in catalogs(part) if catalog.is_rest for tool in catalog.tools)
    runs = (run for job in sets.recorded_runs() for run in job.runs)
    results = (message["content"] for run in runs for message in run if message["role"] == "tool")
    english = {
        "English requests": {case.query for case in held_out_servers(part)[0].cases},
        "English tools": set(map(tool_text, tools)),
        "English results": {result_text(text[:STATE_TEXT_CHARS], None) for text in results},
    }
    others = {text for one in translations(part) for en, text in one.texts.items() if text != en}
    return {
        name: {
            "texts": len(texts),
            "misread": sum(base.encoder.reads_as_english(t) != (name in english) for t in texts),
        }
        for name, texts in (english | {"Translated requests": others}).items()
    }


def english_costs() -> dict[str, Any]:
    """What English text costs, over what it does with the English encoder alone."""
    bundled = Router.from_pretrained()
    with tempfile.TemporaryDirectory() as folder:
        english_only(bundled).save(folder)
        rounds = [
            {"alone": in_child("start_up", folder), "ours": in_child("start_up")}
            for _ in range(_START_UP_ROUNDS)
        ]
    alone, ours = medians(rounds).values()
    routers = bundled, english_only(bundled)
    return {key: ours[key] / alone[key] for key in ours} | {
        name: _time_ratio(*((router, texts) for router in routers))
        for name, texts in (("short request", queries(1000)), ("long task", long_tasks(100)))
    }


def _time_ratio(*sides: tuple[Router, Sequence[str]]) -> float:
    """The first side's median time over the second's. They take turns, and nothing is cached."""
    times: list[list[float]] = [[], []]
    for at in range(len(sides[0][1])):
        for side in (at % 2, 1 - at % 2):
            router, texts = sides[side]
            router.encoder.embed_message.cache_clear()
            start = time.perf_counter()
            router.route(texts[at])
            times[side].append(time.perf_counter() - start)
    return statistics.median(times[0]) / statistics.median(times[1])


def other_costs() -> dict[str, float]:
    """For each language, a request's time over that of the same request in English."""
    router = Router.from_pretrained()
    return {
        one.language: _time_ratio((router, list(one.texts.values())), (router, list(one.texts)))
        for one in translations("test")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--model", help="With --dev, a saved model in place of the bundled one.")
    options = parser.parse_args()
    if options.model and not options.dev:
        parser.error("--model needs --dev")
    base, part = Router.from_tools([], encoder=options.model), "dev" if options.dev else "test"
    results = {"held-out servers": held_out(base, part), "uses": other_uses(base)}
    results["misread"] = misread(base, part)
    if options.dev:
        print(json.dumps(results, indent=1))
        return
    results["home assistant"] = by_people(base)
    results["costs"] = {"English": english_costs(), "others": other_costs()}
    save_result("languages", results)


if __name__ == "__main__":
    main()
