# SPDX-License-Identifier: GPL-2.0-or-later
"""The results as tables and as JSON."""

import math
import statistics
from collections.abc import Mapping, Sequence

from rdma_uet.bench.figures import CONTENDERS, HEADLINES, OURS, RIVAL, Figure, Results, Series
from rdma_uet.bench.targets import Verdict, ratio


def tables(results: Results, verdicts: Sequence[Verdict]) -> str:
    """The figures, their cost in CPU time, and the targets."""
    present = [x for x in CONTENDERS if any(x in taken for taken in results.values())]
    figures = [["", "", *present, "speed-up"]]
    costs = [["Host CPU time", "", *present]]
    for figure, taken in results.items():
        speed_up = _speed_up(figure, taken)
        cells = [_with_spread(taken[x]) if x in taken else "" for x in present]
        figures.append([figure.name, figure.unit, *cells, _number(speed_up, "x")])
        if cost := _costs(taken):
            costs.append([figure.name, "ns/B", *(_number(cost.get(x)) for x in present)])

    targets = [["Targets", "", "figure", "target", ""]]
    for verdict in verdicts:
        bound = f"{verdict.relation} {verdict.bound:g}"
        outcome = "met" if verdict.met else "MISSED"
        targets.append([verdict.name, verdict.unit, _number(verdict.value), bound, outcome])
    return "\n\n".join(_aligned(rows) for rows in (figures, costs, targets) if rows[1:])


def document(
    setting: Mapping[str, object], results: Results, verdicts: Sequence[Verdict]
) -> dict[str, object]:
    """Everything, for json.dump()."""
    return {
        "setting": setting,
        "results": [_record(x, results[x]) for x in HEADLINES if x in results],
        "more_results": [_record(x, results[x]) for x in results if x not in HEADLINES],
        "targets": [
            {
                "name": verdict.name,
                "unit": verdict.unit,
                "figure": _finite(verdict.value),
                "relation": verdict.relation,
                "target": verdict.bound,
                "met": verdict.met,
            }
            for verdict in verdicts
        ],
    }


def _record(figure: Figure, taken: Mapping[str, Series]) -> dict[str, object]:
    return {
        "measure": figure.name,
        "unit": figure.unit,
        "median": {name: statistics.median(x.values) for name, x in taken.items()},
        "spread": {name: x.spread for name, x in taken.items()},
        "speed_up": _finite(_speed_up(figure, taken)),
        "cpu_ns_per_byte": _costs(taken),
        "samples": {name: x.values for name, x in taken.items()},
    }


def _speed_up(figure: Figure, taken: Mapping[str, Series]) -> float | None:
    if RIVAL not in taken or not (figure.is_time or figure.unit.endswith("/s")):
        return None
    ours, rival = taken[OURS].summary, taken[RIVAL].summary
    return ratio(rival, ours) if figure.is_time else ratio(ours, rival)


def _costs(taken: Mapping[str, Series]) -> dict[str, float]:
    return {name: x.cost for name, x in taken.items() if x.costs}


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _number(value: float | None, suffix: str = "") -> str:
    if value is None:
        return ""
    decimals = 0 if abs(value) >= 100 or value == 0 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{decimals}f}{suffix}"


def _with_spread(series: Series) -> str:
    spread = f"±{series.spread:.0%}" if series.values[1:] else ""
    return f"{_number(series.summary)} {spread:>4}"


def _aligned(rows: list[list[str]]) -> str:
    """Align the name and the unit to the left, and the other columns to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if number < 2 else cell.rjust(width)
            for number, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
