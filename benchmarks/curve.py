"""Draw the learning curve as SVG."""

import math
from typing import Any

_COLOURS = ("#0b6bcb", "#d9480f", "#2b8a3e", "#862e9c", "#5c5f66")
_LEFT, _BOTTOM, _DECADE, _HEIGHT = 50, 290, 105, 260


def _point(traces: float, share: float) -> tuple[int, int]:
    return round(_LEFT + _DECADE * math.log10(traces + 1)), round(_BOTTOM - _HEIGHT * share)


def learning_curve(gains: dict[str, Any]) -> str:
    """Top-1 against the number of traces, one line a corpus."""
    parts = ['<rect width="680" height="335" fill="white"/><text x="12" y="16">Top-1, %</text>']
    for share in range(0, 101, 20):
        x, y = _point(0, share / 100)
        parts.append(f'<path d="M{x} {y}h470" stroke="#ddd"/>')
        parts.append(f'<text x="{x - 8}" y="{y + 4}" text-anchor="end">{share}</text>')
    for traces in (0, 10, 100, 1000, 10_000):
        x, y = _point(traces, 0)
        parts.append(f'<text x="{x}" y="{y + 18}" text-anchor="middle">{traces:,}</text>')
    parts.append('<text x="285" y="328" text-anchor="middle">Traces fitted on</text>')
    for row, ((name, result), colour) in enumerate(zip(gains.items(), _COLOURS, strict=True)):
        points = [_point(traces, top_1) for traces, top_1, _ in result["curve"]]
        line = " ".join(f"{x},{y}" for x, y in points)
        parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in points]
        parts.append(f'<text x="540" y="{50 + 22 * row}" fill="{colour}">{name}</text>')
    opening = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 335" font-family="sans-serif"'
    return "\n".join([f'<svg {opening} font-size="13">', *parts, "</svg>\n"])
