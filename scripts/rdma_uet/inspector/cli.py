# SPDX-License-Identifier: GPL-2.0-or-later
"""The `inspect` command."""

import argparse
import json

from rdma_uet.inspector import tables
from rdma_uet.inspector.card import Card
from rdma_uet.program import Error, Parser, UsageError
from rdma_uet.qmp import Json, Monitor

_SUMMARY = ("state", "port-states", "qps", "cqs", "pdcs", "fault-counts", "errors")
_TIMEOUT = 10


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        description="Show what a running VM's card holds, and inject faults into it.",
        epilog="docs/debugging.md lists the reports, and docs/faults.md the rules.",
    )
    add = parser.add_argument
    add("socket", metavar="SOCKET", help="QEMU's QMP socket")
    add(
        "what",
        nargs="*",
        default=[],
        metavar="WHAT",
        help="a report such as qps, a handle or a PDC's id, or 'all' (default: a summary)",
    )
    add("--device", metavar="ID", help="which card, if the VM has several")
    add("--json", action="store_true", help="print one JSON object, in place of tables")
    add("--seed", type=int, metavar="N", help="decide which faults a rate picks")
    change = parser.add_mutually_exclusive_group().add_argument
    change("--faults", metavar="RULES", help="replace all fault rules")
    change("--add-faults", dest="fault-add", metavar="RULES", help="add to them")
    change("--remove-faults", dest="fault-remove", metavar="RULES", help="remove some")
    change("--clear-faults", dest="faults", action="store_const", const="", help="remove all")
    options = parser.parse_intermixed_args(arguments)
    if options.seed is not None and not 0 <= options.seed < 2**64:
        raise UsageError("--seed must be from 0 to 2^64 - 1")
    return options


def _change(card: Card, options: argparse.Namespace) -> bool:
    """Do what the options ask. A refused rule leaves the seed as it was."""
    changes = {name: vars(options)[name] for name in ("faults", "fault-add", "fault-remove")}
    seed = card.seed()
    if options.seed is not None:
        card.set("fault-seed", options.seed)
    try:
        for name, rules in changes.items():
            if rules is not None:
                card.set(name, rules)
    except Error:
        card.set("fault-seed", seed)
        raise
    return any(value is not None for value in (options.seed, *changes.values()))


def _gather(card: Card, names: list[str]) -> dict[str, Json]:
    gathered: dict[str, Json] = {}
    for name in names:
        if name == "all":
            gathered |= {report: card.get(report) for report in card.reports}
        elif name[:1].isdigit():
            try:
                number = int(name, 0)
            except ValueError:
                raise UsageError(f"{name!r} is not a number") from None
            gathered |= {f"{kind} {number:#x}": x for kind, x in card.find(number).items()}
        else:
            gathered[name] = card.get(name)
    return gathered


def _connect(path: str) -> Monitor:
    try:
        return Monitor(path, _TIMEOUT)
    except TimeoutError as error:
        raise Error(f"{error}; has the socket another client?") from None
    except OSError as error:
        raise Error(f"{path}: {error.strerror}" if error.strerror else str(error)) from None


def main(arguments: list[str]) -> int:
    """Run `inspect SOCKET [OPTIONS] [WHAT...]`."""
    options = _parse(arguments)
    with _connect(options.socket) as monitor:
        card = Card(monitor, options.device)
        # A wrong name is refused before anything has changed.
        _gather(card, [name for name in options.what if name not in (*card.reports, "all")])
        summary = [name for name in _SUMMARY if name in card.reports]
        default = ["fault-counts"] if _change(card, options) else summary
        reports = _gather(card, options.what or default)
    if options.json:
        print(json.dumps(reports, indent=2, sort_keys=True))
        return 0
    if not options.what:
        reports = {name: report for name, report in reports.items() if report} or reports
    for index, (name, report) in enumerate(reports.items()):
        if len(reports) > 1:
            print(f"[{name}]" if index == 0 else f"\n[{name}]")
        lines = tables.table(name, report) if isinstance(report, list) else tables.details(report)
        print(*lines, sep="\n")
    return 0
