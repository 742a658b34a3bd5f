"""Recall curves as inline SVG. Colours come from the report's style sheet."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from agent_tool_router.evaluation.markup import el
from agent_tool_router.evaluation.results import TARGET_RECALL

_WIDTH, _HEIGHT = 480, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 462, 12, 274


@dataclass(frozen=True)
class Series:
    name: str
    style: str
    """A CSS class."""
    costs: Sequence[float]
    recall: Sequence[float]
    tips: Sequence[str]
    marked: int | None = None
    """The k to highlight."""


def recall_chart(series: Sequence[Series], axis: str) -> Element:
    """Recall against a cost, on a logarithmic axis because the first few tools matter most."""
    costs = [max(cost, 1) for line in series for cost in line.costs]
    least, most = min(costs), max(*costs, 2 * min(costs))
    floor = min(math.floor(10 * min(line.recall[0] for line in series)), 5)

    def x(cost: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * math.log(max(cost, 1) / least) / math.log(most / least)

    def y(recall: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (10 * recall - floor) / (10 - floor)

    def rule(style: str, recall: float) -> Element:
        return el(f"line.{style}", x1=_LEFT, x2=_RIGHT, y1=y(recall), y2=y(recall))

    chart = el("svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=f"Recall by {axis}")
    for tenth in range(floor, 11):
        chart.append(rule("grid", tenth / 10))
        chart.append(el("text.end", f"{tenth * 10}%", x=_LEFT - 8, y=y(tenth / 10) + 4))
    for tick in _ticks(least, most):
        chart.append(el("line.grid", x1=x(tick), x2=x(tick), y1=_TOP, y2=_BOTTOM))
        chart.append(el("text.middle", f"{tick:,}", x=x(tick), y=_BOTTOM + 18))
    chart.append(el("text.middle", axis, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6))
    chart.append(rule("target", TARGET_RECALL))
    chart.append(el("text", f"{TARGET_RECALL:.0%}", x=_LEFT + 4, y=y(TARGET_RECALL) - 2))
    for line in reversed(series):
        points = [(x(c), y(r)) for c, r in zip(line.costs, line.recall, strict=True)]
        group = el(f"g.series.{line.style}", data_name=line.name)
        group.append(el("polyline", points=" ".join(f"{px:.1f},{py:.1f}" for px, py in points)))
        for k, ((px, py), tip) in enumerate(zip(points, line.tips, strict=True), 1):
            style = "marked" if k == line.marked else "dot" if k <= 10 else "unseen"
            size = 5 if k == line.marked else 2.5
            group.append(el(f"circle.{style}", el("title", tip), cx=px, cy=py, r=size))
        chart.append(group)
    return chart


def _ticks(least: float, most: float) -> Iterator[int]:
    steps = (1, 2, 3, 5) if most / least <= 60 else (1, 3)
    ticks = (step * 10**power for power in range(int(math.log10(most)) + 1) for step in steps)
    return (tick for tick in ticks if least <= tick <= most)
