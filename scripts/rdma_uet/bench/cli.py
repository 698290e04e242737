# SPDX-License-Identifier: GPL-2.0-or-later
"""The `bench` command."""

import argparse
import dataclasses
import json
import platform
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from rdma_uet.bench import guests, measures, plots, report, targets, udp
from rdma_uet.bench.figures import (
    CONNECTX3,
    OURS,
    PLAIN_QEMU,
    RIVAL,
    SMALL_BUFFER,
    Results,
    Sample,
    Series,
)
from rdma_uet.bench.measures import Measure
from rdma_uet.bench.pair import Pair
from rdma_uet.build import tools
from rdma_uet.fabric import config, launch
from rdma_uet.program import Parser, UsageError, say

_MAX_ROUNDS = 100
_MAX_SECONDS = 60
# What net.core.rmem_max allows by default.
_SMALL_BUFFER = 212_992


def _parser() -> Parser:
    parser = Parser(
        description="Measure both cards beside Soft-RoCE and the host's UDP path.",
        epilog=f"The measures are {', '.join(measure.key for measure in measures.MEASURES)}.",
    )
    add = parser.add_argument
    add("--rounds", type=int, default=5, metavar="N", help="samples of each figure (default 5)")
    add("--seconds", type=int, default=1, metavar="N", help="length of a stream (default 1)")
    add(
        "--only",
        default="",
        metavar="TEXT,...",
        help="only the measures whose name, or whose figure's, contains one of the texts",
    )
    add("--no-peers", action="store_true", help="measure rdma-uet alone")
    add("--accel", default=config.Config.accel, metavar="KIND", help="as for fabric run")
    add("--device-opts", default="", metavar="K=V,...", help="for both cards")
    add("--json", type=Path, metavar="FILE", help="also write every sample here")
    add("--plots", type=Path, metavar="DIR", help="also sweep the sizes, and draw them here")
    return parser


def main(arguments: list[str]) -> int:
    """Measure and report. A missed target is a result, and no failure."""
    options = _parser().parse_args(arguments)
    chosen = measures.choose(options.only, bool(options.plots))
    config.check_range("--rounds", options.rounds, 1, _MAX_ROUNDS)
    config.check_range("--seconds", options.seconds, 1, _MAX_SECONDS)
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        raise UsageError(f"--json: cannot write {options.json}")
    fabrics = _fabrics(options, chosen)
    launch.make_folder("--plots", options.plots)

    setting = _setting(launch.platform(fabrics[OURS]).accel)
    if not options.no_peers and any(measure.on_host for measure in chosen):
        udp.program()
    with ExitStack() as stack:
        pairs = {}
        for name, fabric in fabrics.items():
            say(f"Booting {name}")
            pairs[name] = Pair(name, stack.enter_context(launch.boot(fabric)))
        results, clock_errors = _run(options, chosen, pairs)
    verdicts = list(targets.judge(results, clock_errors))

    swept = {figure for x in chosen if x.is_sweep and options.plots for figure in x.figures}
    print(f"Medians of {options.rounds}, ± half their range; {', '.join(setting.values())}")
    print(report.tables({x: y for x, y in results.items() if x not in swept}, verdicts))
    if options.json:
        method = {
            "rounds": options.rounds,
            "seconds": options.seconds,
            "soft_roce_commands": pairs[RIVAL].best_commands if RIVAL in pairs else {},
        }
        document = report.document(setting, results, verdicts) | {"method": method}
        options.json.write_text(json.dumps(document, indent=2) + "\n")
    if options.plots:
        plots.draw(results, options.plots)
    return 0


def _fabrics(options: argparse.Namespace, chosen: Sequence[Measure]) -> dict[str, config.Config]:
    """All pairs boot the same Debian system."""
    packages = tuple(package for measure in chosen for package in measure.packages)
    shared = {"accel": options.accel, "memory": guests.MEMORY, "packages": packages}
    fabrics = {OURS: config.Config(device_opts=options.device_opts, **shared)}
    peers = () if options.no_peers else {name for measure in chosen for name in measure.pairs}
    if CONNECTX3 in peers:
        fabrics[CONNECTX3] = dataclasses.replace(fabrics[OURS], nics=(CONNECTX3, CONNECTX3))
    if SMALL_BUFFER in peers:
        fabrics[SMALL_BUFFER] = dataclasses.replace(fabrics[OURS], socket_buffer=_SMALL_BUFFER)
    if PLAIN_QEMU in peers:
        # For two nodes the launcher sets no property of the card, so only the CPU differs.
        fabrics[PLAIN_QEMU] = dataclasses.replace(fabrics[CONNECTX3], cpu="qemu64")
    if RIVAL in peers:
        fabrics[RIVAL] = config.Config(nics=("rxe", "rxe"), wire="dgram", **shared)
    return fabrics


def _setting(accel: str) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{tools.JOBS} cores of {model[1] if model else platform.machine()}"
    return {"cpu": cpu, "accel": accel}


def _run(
    options: argparse.Namespace, chosen: Sequence[Measure], pairs: Mapping[str, Pair]
) -> tuple[Results, dict[str, float]]:
    """The samples, and how much each pair's clock gained on the host's, as a fraction."""
    results: Results = {}
    start = time.monotonic()
    offsets = {name: guests.clock_offset(pair) for name, pair in pairs.items()}

    for number in range(1, options.rounds + 1):
        say(f"Round {number} of {options.rounds}")
        for measure in chosen:
            for contender, samples in _take(measure, pairs, options, number):
                # The host has no samples for the sizes at the end of one sweep.
                for figure, sample in zip(measure.figures, samples, strict=contender in pairs):
                    taken = results.setdefault(figure, {})
                    taken.setdefault(contender, Series(figure)).add(sample)

    gains = {name: guests.clock_offset(pair) - offsets[name] for name, pair in pairs.items()}
    return results, {name: gain / (time.monotonic() - start) for name, gain in gains.items()}


def _take(
    measure: Measure, pairs: Mapping[str, Pair], options: argparse.Namespace, number: int
) -> Iterator[tuple[str, Sequence[Sample]]]:
    """The contenders follow each other at once, so that the host's load hits them alike."""
    for name in measure.pairs:
        if name in pairs and (number == 1 or name not in measure.once):
            yield name, measure.on_guests(pairs[name], options.seconds)
    if not options.no_peers:
        for name, take in measure.on_host.items():
            yield name, take(options.seconds)
