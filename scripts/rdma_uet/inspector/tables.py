# SPDX-License-Identifier: GPL-2.0-or-later
"""Reports as text."""

import re
from collections import Counter
from collections.abc import Iterator

from rdma_uet.qmp import Json

# The members that a table shows, as HEADING=PATH or PATH. Other reports show them all.
_COLUMNS = {
    "qps": "handle context type state remote remote-qp job send recv waits-for=send.waits-for "
    "unacked=requester.unacked-psn next=requester.next-psn expected=responder.expected-psn "
    "tx=counters.tx_packets rx=counters.rx_packets resent=counters.retransmits",
    "cqs": "handle context users state eq armed ring entries=ring.entries",
    "pdcs": "id remote-id role mode state job qp remote remote-qp unacked=sender.unacked-psn "
    "next=sender.next-psn expected=receiver.expected-psn strikes=sender.strikes "
    "window=congestion.window rtt=congestion.rtt-ns",
    "errors": "time=time-ns count kind text",
}
# Handles, keys, addresses and PSNs, which logs and traces give in hexadecimal too.
_HEX = re.compile(
    "handle|context|pd|cq|eq|qps?|mr|srq|wqs|xrcd|parent|stat-set|rss-table|flow-counters|"
    "(ru-)?number|remote-qp|(remote-)?id|pdcs|(uet-|q)?key|iova|tag|rss-fields|.*-psn"
)


def _duration(nanoseconds: int) -> str:
    for unit, scale in (("s", 10**9), ("ms", 10**6), ("us", 10**3)):
        if nanoseconds >= scale:
            return f"{nanoseconds / scale:.3f}{unit}"
    return f"{nanoseconds}ns"


def _text(name: str, value: Json) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        counts = Counter(_text(name, element) for element in value)
        return ",".join(text if n == 1 else f"{text}*{n}" for text, n in counts.items()) or "-"
    if isinstance(value, dict):
        if "producer" in value:
            return f"{value['producer']}/{value['consumer']}"
        return " ".join(f"{key}={_text(key, value[key])}" for key in sorted(value)) or "-"
    if isinstance(value, int) and name.endswith("-ns"):
        return _duration(value)
    if isinstance(value, int) and _HEX.fullmatch(name):
        return f"{value:#x}"
    return str(value)


def _cell(entry: Json, path: str) -> str:
    for name in path.split("."):
        entry = entry.get(name) if entry else None
    return _text(name, entry)


def _order(name: str) -> tuple[int, str]:
    """QMP keeps no order, so what identifies an entry is put first."""
    first = ("handle", "id", "rule", "matched", "context", "job", "port", "type", "state")
    return first.index(name) if name in first else len(first), name


def _columns(report: str, entries: list[Json]) -> Iterator[list[str]]:
    members = sorted({name for entry in entries for name in entry} - {"counters"}, key=_order)
    for column in _COLUMNS[report].split() if report in _COLUMNS else members:
        cells = [_cell(entry, column.split("=")[-1]) for entry in entries]
        if set(cells) != {"-"}:
            cells.insert(0, column.split("=")[0].upper())
            width = max(map(len, cells))
            yield [cell.ljust(width) for cell in cells]


def table(report: str, entries: list[Json]) -> Iterator[str]:
    """A line for each entry, and under it the counters that are not zero."""
    if not entries:
        yield "none"
        return
    cells = zip(*_columns(report, entries), strict=True)
    heading, *rows = ("  ".join(row).rstrip() for row in cells)
    yield heading
    for entry, row in zip(entries, rows, strict=True):
        yield row
        if report not in _COLUMNS:
            counters = {name: n for name, n in entry.get("counters", {}).items() if n}
            yield from (f"    {line}" for line in details(counters))


def details(entry: dict[str, Json]) -> Iterator[str]:
    """A line for each member, the nested ones last."""
    nested = sorted(name for name in entry if isinstance(entry[name], dict))
    plain = sorted(entry.keys() - nested, key=_order)
    width = max(map(len, plain), default=0)
    for name in plain:
        yield f"{name:{width}}  {_text(name, entry[name])}"
    for name in nested:
        yield f"{name}:"
        # The members of this report are named like lists of handles, but are counts.
        inner = {k: str(n) for k, n in entry[name].items()} if name == "objects" else entry[name]
        yield from (f"    {line}" for line in details(inner))
