# SPDX-License-Identifier: GPL-2.0-or-later
"""Bandwidth and latency against message size, as SVG with logarithmic axes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape

from rdma_uet.bench import figures
from rdma_uet.bench.figures import HOST, HOST_GSO, OURS, RIVAL, SWEEP_SIZES, Figure, Results, Series

_WIDTH, _HEIGHT = 720, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 690, 66, 366
_LEGEND_STEP = 140
# Colours that stay apart for colour-blind readers. The host's lines are dashed.
_STYLES = {
    OURS: ("#0072b2", "none"),
    RIVAL: ("#d55e00", "none"),
    HOST: ("#666666", "6 4"),
    HOST_GSO: ("#009e73", "2 4"),
}


@dataclass(frozen=True)
class _Axes:
    """A chart's axes. The vertical axis spans whole powers of ten."""

    decades: range

    def x(self, size: int) -> float:
        along = math.log(size / SWEEP_SIZES[0], SWEEP_SIZES[-1] / SWEEP_SIZES[0])
        return round(_LEFT + along * (_RIGHT - _LEFT), 1)

    def y(self, value: float) -> float:
        along = (math.log10(value) - self.decades[0]) / (len(self.decades) - 1)
        return round(_BOTTOM - along * (_BOTTOM - _TOP), 1)


def draw(results: Results, folder: Path) -> None:
    """Write bandwidth.svg and latency.svg."""
    for name, title, unit, sweep in (
        ("bandwidth", "RDMA write bandwidth", "MiB/s", figures.BANDWIDTH_SWEEP),
        ("latency", "Send latency, half a round trip", "µs", figures.LATENCY_SWEEP),
    ):
        parts = _chart(f"{title}: median and range", unit, _curves(results, sweep))
        (folder / f"{name}.svg").write_text("\n".join(parts) + "\n", encoding="utf-8")


def _curves(results: Results, sweep: Mapping[int, Figure]) -> dict[str, dict[int, Series]]:
    curves: dict[str, dict[int, Series]] = {}
    for size, figure in sweep.items():
        for contender, series in results[figure].items():
            curves.setdefault(contender, {})[size] = series
    return curves


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}"{more}>{escape(text)}</text>'


def _chart(title: str, unit: str, curves: dict[str, dict[int, Series]]) -> Iterator[str]:
    values = [x for curve in curves.values() for series in curve.values() for x in series.values]
    lowest, highest = (math.floor(math.log10(pick(values))) for pick in (min, max))
    axes = _Axes(range(lowest, highest + 2))

    yield "<!-- SPDX-License-Identifier: GPL-2.0-or-later -->"
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}"'
        f' viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" font-size="13">'
    )
    yield f"<title>{escape(title)}</title>"
    yield f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>'
    yield _text(_LEFT, 24, title, "start", ' font-size="16" font-weight="bold"')
    yield from _grid(axes, unit)
    for place, (contender, curve) in enumerate(curves.items()):
        yield from _curve(axes, contender, curve, _LEFT + place * _LEGEND_STEP)
    yield "</svg>"


def _grid(axes: _Axes, unit: str) -> Iterator[str]:
    for decade in axes.decades:
        y = axes.y(10**decade)
        yield f'<path d="M{_LEFT} {y}H{_RIGHT}" stroke="#dddddd"/>'
        yield _text(_LEFT - 10, y + 4, f"{10**decade:,}", "end")
    for size in SWEEP_SIZES:
        yield f'<path d="M{axes.x(size)} {_TOP}V{_BOTTOM}" stroke="#dddddd"/>'
        yield _text(axes.x(size), _BOTTOM + 20, figures.size_name(size))
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 42, "Message size")
    yield _text(-(_TOP + _BOTTOM) / 2, 16, unit, more=' transform="rotate(-90)"')


def _curve(axes: _Axes, contender: str, curve: dict[int, Series], legend: int) -> Iterator[str]:
    colour, dashes = _STYLES[contender]
    pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
    points = " ".join(f"{axes.x(size)},{axes.y(x.summary)}" for size, x in curve.items())
    yield f'<path d="M{legend} 46h26" {pen}/>'
    yield _text(legend + 32, 50, contender, "start")
    yield f'<polyline points="{points}" {pen}/>'
    for size, series in curve.items():
        x, low, high = axes.x(size), axes.y(min(series.values)), axes.y(max(series.values))
        yield f'<path d="M{x} {low}V{high}" stroke="{colour}"/>'
        yield f'<circle cx="{x}" cy="{axes.y(series.summary)}" r="3" fill="{colour}"/>'
