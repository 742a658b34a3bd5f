"""Where a router goes wrong: its worst tools, and the pairs that it confuses."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from agent_tool_router.evaluation.cases import Case
from agent_tool_router.evaluation.dataset import wording
from agent_tool_router.evaluation.results import Evaluation

_LISTED, _SAMPLES = 10, 3


@dataclass(frozen=True, slots=True)
class WeakTool:
    name: str
    needed: int
    missed: Mapping[str, int]
    """For each router, how often a tool that the request never needed came before this one."""
    lost_to: str | None


@dataclass(frozen=True, slots=True)
class Confusion:
    needed: str
    chosen: str
    counts: Mapping[str, int]
    """For each router."""
    samples: list[Case]


@dataclass(frozen=True, slots=True)
class Miss:
    router: str
    case: Case
    needed: str
    chosen: str | None


def worst_tools(evaluation: Evaluation) -> list[WeakTool]:
    """The tools with the most misses. Like `confusions`, sorted by the fitted router's first."""
    needed = Counter(name for case in evaluation.cases for name, _ in _needs(evaluation, case))
    by_tool = defaultdict(list)
    for miss in all_misses(evaluation):
        by_tool[miss.needed].append(miss)
    tools = []
    for name, misses in sorted(by_tool.items()):
        rivals = Counter(miss.chosen for miss in misses if miss.router == misses[0].router)
        counts = _counts(evaluation, misses)
        tools.append(WeakTool(name, needed[name], counts, rivals.most_common(1)[0][0]))
    return sorted(tools, key=lambda tool: [*tool.missed.values()], reverse=True)[:_LISTED]


def confusions(evaluation: Evaluation) -> list[Confusion]:
    by_pair = defaultdict(list)
    for miss in all_misses(evaluation):
        if miss.chosen is not None:
            by_pair[miss.needed, miss.chosen].append(miss)
    pairs = [
        Confusion(*pair, _counts(evaluation, misses), _samples(misses))
        for pair, misses in sorted(by_pair.items())
    ]
    return sorted(pairs, key=lambda pair: [*pair.counts.values()], reverse=True)[:_LISTED]


def _needs(evaluation: Evaluation, case: Case) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each need that the catalog can meet, with the name of its first tool in the catalog."""
    for need in case.gold:
        if known := [name for name in need if name in evaluation.tools]:
            yield known[0], need


def all_misses(evaluation: Evaluation) -> Iterator[Miss]:
    """Needs ranked below a wrong tool. A tool used at another step of the request is not wrong."""
    used: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for case in evaluation.cases:
        used[wording(case)].update(*case.gold)
    for router in evaluation.routers:
        for case, ranking in zip(
            evaluation.cases, evaluation.results[router].rankings, strict=True
        ):
            right = used[wording(case)]
            wrong = next((name for name in ranking if name not in right), None)
            ahead = ranking if wrong is None else ranking[: ranking.index(wrong)]
            for name, need in _needs(evaluation, case):
                if set(need).isdisjoint(ahead):
                    yield Miss(router, case, name, wrong)


def _counts(evaluation: Evaluation, misses: list[Miss]) -> dict[str, int]:
    return {name: sum(miss.router == name for miss in misses) for name in evaluation.routers}


def _samples(misses: list[Miss]) -> list[Case]:
    first: dict[str, Case] = {}
    for miss in misses:
        first.setdefault(miss.case.query, miss.case)
    return list(first.values())[:_SAMPLES]
