# SPDX-License-Identifier: GPL-2.0-or-later
"""Draws a fabric's rates, queues and congestion signals against time, as SVG."""

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from xml.sax.saxutils import escape

_WIDTH, _LEFT, _RIGHT = 860, 70, 670
_TOP, _GAP, _BOTTOM_MARGIN = 62, 36, 12
_LEGEND_ROW = 16
_TITLE_LETTERS = 90
# Colours that stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999933")
_SIGNAL_COLOURS = _COLOURS[5:0:-1]
_GREY = "#666666"
# A port with less than this part of the busiest one's traffic sends only acknowledgements.
_QUIET = 0.04
_MARGIN_SECONDS = 0.3
_SIGNALS = {
    "marks": "ECN marks",
    "cnps": "CNPs",
    "pauses": "Pause frames",
    "trims": "Trims",
    "drops": "Drops",
}


@dataclass(frozen=True)
class Sample:
    """A row of the CSV file: one port, in the interval that ends at `seconds`."""

    seconds: float
    node: int
    port: int
    link_mbit: float
    tx_mbit: float
    rx_mbit: float
    queue_bytes: int
    buffer_bytes: int
    marks: int
    cnps: int
    pauses: int
    trims: int
    drops: int


_Ports = dict[str, list[Sample]]


@dataclass(frozen=True)
class _Curve:
    label: str
    colour: str
    points: list[tuple[float, float]]
    dashed: bool = False


@dataclass(frozen=True)
class _Panel:
    title: str
    height: int
    curves: list[_Curve]


def draw(title: str, samples: Sequence[Sample]) -> str:
    """The picture of the time in which there was traffic."""
    shown = _busy_part(samples)
    span = (shown[0].seconds, shown[-1].seconds) if shown else (0, 1)
    span = span[0], max(span[1], span[0] + _MARGIN_SECONDS)
    parts: list[str] = []
    top = _TOP
    for panel in _panels(_by_port(shown)):
        parts += _draw_panel(panel, top, span)
        top += panel.height + _GAP
    top -= _GAP
    for tick in _ticks(span[1], (span[1] - span[0]) / 8):
        if span[0] <= tick <= span[1]:
            parts.append(_text(_x(tick, span), top + 18, f"{tick:g}", "middle"))
    parts.append(_text((_LEFT + _RIGHT) / 2, top + 36, "Seconds since the links came up", "middle"))
    height = top + 36 + _BOTTOM_MARGIN
    title = "".join(x if x.isprintable() else "?" for x in title)
    heading = textwrap.shorten(title, _TITLE_LETTERS, placeholder=" ...")
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}"'
        f' viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="12">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
        _text(_LEFT, 24, heading, more=' font-size="15" font-weight="bold"'),
    ]
    return "\n".join([*head, *parts, "</svg>\n"])


def _busy_part(samples: Sequence[Sample]) -> list[Sample]:
    fastest = max((x.tx_mbit for x in samples), default=0)
    busy = [x.seconds for x in samples if x.tx_mbit > fastest / 100 or x.pauses or x.drops]
    first, last = (busy[0], busy[-1]) if busy else (0, math.inf)
    return [x for x in samples if first - _MARGIN_SECONDS <= x.seconds <= last + _MARGIN_SECONDS]


def _by_port(samples: Sequence[Sample]) -> _Ports:
    several = any(x.port > 1 for x in samples)
    ports: _Ports = {}
    for x in sorted(samples, key=lambda x: (x.node, x.port)):
        ports.setdefault(f"node{x.node}" + f" port {x.port}" * several, []).append(x)
    return ports


def _notable(ports: _Ports, value: Callable[[Sample], float]) -> _Ports:
    peaks = {name: max(map(value, samples)) for name, samples in ports.items()}
    return {name: ports[name] for name, x in peaks.items() if x > _QUIET * max(peaks.values())}


def _panels(ports: _Ports) -> Iterator[_Panel]:
    colours = dict(zip(ports, cycle(_COLOURS), strict=False))

    def curves(value: Callable[[Sample], float]) -> list[_Curve]:
        return [
            _Curve(name, colours[name], [(x.seconds, value(x)) for x in samples])
            for name, samples in _notable(ports, value).items()
        ]

    rates, queues = curves(lambda x: x.tx_mbit), curves(lambda x: x.queue_bytes / 1024)
    if ports:
        name = max(ports, key=lambda name: sum(x.rx_mbit for x in ports[name]))
        busiest = ports[name]
        rates.append(_Curve(f"into {name}", _GREY, [(x.seconds, x.rx_mbit) for x in busiest]))
        if limited := [x for x in busiest if x.link_mbit]:
            rates.append(_Curve("link", _GREY, [(x.seconds, x.link_mbit) for x in limited], True))
            limits = [(x.seconds, x.buffer_bytes / 1024) for x in limited]
            queues.append(_Curve("buffer", _GREY, limits, True))
    yield _Panel("Rate sent, Mbit/s", 190, rates)
    yield _Panel("Queue at the last hop, KiB", 120, queues)
    yield _Panel("Signals so far, on all ports", 120, list(_signals(ports)))


def _signals(ports: _Ports) -> Iterator[_Curve]:
    samples = sorted((x for each in ports.values() for x in each), key=lambda x: x.seconds)
    for (name, label), colour in zip(_SIGNALS.items(), _SIGNAL_COLOURS, strict=True):
        points = [(x.seconds, 0.0) for x in samples[:1]]
        total = 0
        for index, sample in enumerate(samples, 1):
            total += getattr(sample, name)
            if index % len(ports) == 0 or index == len(samples):
                points.append((sample.seconds, total))
        # Each mark draws a CNP, so one line would hide the other.
        yield _Curve(f"{label}: {total:,}", colour, points if total else [], name == "cnps")


def _ticks(highest: float, least_step: float) -> list[float]:
    """Round numbers from 0 to the first at or above `highest`."""
    power = 10 ** math.floor(math.log10(least_step))
    step = next(power * x for x in (1, 2, 5, 10) if power * x >= least_step)
    return [round(step * x, 9) for x in range(math.ceil(highest / step) + 1)]


def _x(seconds: float, span: tuple[float, float]) -> float:
    return round(_LEFT + (seconds - span[0]) / (span[1] - span[0]) * (_RIGHT - _LEFT), 1)


def _text(x: float, y: float, text: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{more}>{escape(text)}</text>'


def _draw_panel(panel: _Panel, top: int, span: tuple[float, float]) -> Iterator[str]:
    highest = max((value for curve in panel.curves for _, value in curve.points), default=0) or 1
    ticks = _ticks(highest, highest / 5)

    def y(value: float) -> float:
        return round(top + panel.height * (1 - value / ticks[-1]), 1)

    yield _text(_LEFT, top - 10, panel.title, more=' font-weight="bold"')
    for tick in ticks:
        yield f'<path d="M{_LEFT} {y(tick)}H{_RIGHT}" stroke="#dddddd"/>'
        yield _text(_LEFT - 8, y(tick) + 4, f"{tick:,.10g}", "end")
    rows = panel.height // _LEGEND_ROW + 1
    for row, curve in enumerate(panel.curves):
        pen = f'fill="none" stroke="{curve.colour}" stroke-width="1.5"'
        pen += ' stroke-dasharray="5 4"' * curve.dashed
        if points := " ".join(f"{_x(seconds, span)},{y(value)}" for seconds, value in curve.points):
            yield f'<polyline points="{points}" {pen}><title>{curve.label}</title></polyline>'
        level = top + 4 + row * _LEGEND_ROW
        if row < rows - 1 or len(panel.curves) == rows:
            yield f'<path d="M{_RIGHT + 10} {level}h18" {pen}/>'
            yield _text(_RIGHT + 33, level + 4, curve.label)
        elif row == rows - 1:
            yield _text(_RIGHT + 33, level + 4, f"and {len(panel.curves) - row} more")
