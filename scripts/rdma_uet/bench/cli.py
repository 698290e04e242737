# SPDX-License-Identifier: GPL-2.0-or-later
"""The `bench` command."""

import json
import platform
import re
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from rdma_uet.bench import measures
from rdma_uet.bench.measures import MEASURES, Measure
from rdma_uet.build import tools
from rdma_uet.fabric import config, launch
from rdma_uet.program import Parser, UsageError, say

# For each measure, each contender's samples.
Samples = dict[Measure, dict[str, list[float]]]

_OURS, _RIVAL, _CEILING = "rdma-uet", "Soft-RoCE", "host UDP"
_NICS = {_OURS: "rdma-uet", _RIVAL: "rxe"}
_MAX_ROUNDS = 100
_MAX_SECONDS = 60


def _parser() -> Parser:
    parser = Parser(description="Measure this device beside Soft-RoCE and the host's UDP path.")
    add = parser.add_argument
    add("--rounds", type=int, default=3, metavar="N", help="samples of each figure (default 3)")
    add("--seconds", type=int, default=2, metavar="N", help="length of a stream (default 2)")
    add("--only", default="", metavar="TEXT", help="only measures whose name contains the text")
    add("--accel", default=config.Config.accel, metavar="KIND", help="as for fabric run")
    add("--json", type=Path, metavar="FILE", help="also write every sample here")
    return parser


def main(arguments: list[str]) -> int:
    """Take turns between the contenders, so that a change in the host's load hits them alike."""
    options = _parser().parse_args(arguments)
    chosen = [measure for measure in MEASURES if options.only in measure.name]
    if not chosen:
        raise UsageError(f"--only: no measure's name contains {options.only!r}")
    config.check_range("--rounds", options.rounds, 1, _MAX_ROUNDS)
    config.check_range("--seconds", options.seconds, 1, _MAX_SECONDS)
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        raise UsageError(f"--json: cannot write {options.json}")

    timeout = len(chosen) * (options.seconds + 60)
    fabrics = {
        name: config.Config(nics=(nic, nic), accel=options.accel, timeout=timeout)
        for name, nic in _NICS.items()
    }
    contenders: dict[str, Callable[[Sequence[Measure], int], dict[Measure, float]]] = {
        name: partial(measures.on_fabric, fabric) for name, fabric in fabrics.items()
    }
    contenders[_CEILING] = measures.on_host
    setting = _setting(launch.platform(fabrics[_OURS]).accel)

    samples: Samples = {measure: {name: [] for name in contenders} for measure in chosen}
    for number in range(1, options.rounds + 1):
        for name, take in contenders.items():
            say(f"Round {number} of {options.rounds}: {name}")
            for measure, value in take(chosen, options.seconds).items():
                samples[measure][name].append(value)

    print(f"Medians of {options.rounds}; {', '.join(setting.values())}")
    print(_table(samples))
    if options.json:
        results = [_record(measure, taken) for measure, taken in samples.items()]
        options.json.write_text(
            json.dumps({"setting": setting, "results": results}, indent=2) + "\n"
        )
    return 0


def _setting(accel: str) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{tools.JOBS} cores of {model[1] if model else platform.machine()}"
    return {"cpu": cpu, "accel": accel}


def _speed_up(measure: Measure, taken: dict[str, list[float]]) -> float:
    ours, rival = (statistics.median(taken[name]) for name in (_OURS, _RIVAL))
    better, worse = (rival, ours) if measure.is_latency else (ours, rival)
    return better / worse if worse else float("inf")


def _table(samples: Samples) -> str:
    lines = [f"{'':32}{_OURS:>12}{_RIVAL:>12}{_CEILING:>12}{'speed-up':>12}"]
    for measure, taken in samples.items():
        medians = "".join(f"{statistics.median(values):12,.1f}" for values in taken.values())
        lines.append(
            f"{measure.name:26}{measure.unit:6}{medians}{_speed_up(measure, taken):11.1f}x"
        )
    return "\n".join(lines)


def _record(measure: Measure, taken: dict[str, list[float]]) -> dict[str, object]:
    return {
        "measure": measure.name,
        "unit": measure.unit,
        "median": {name: statistics.median(values) for name, values in taken.items()},
        "speed_up": _speed_up(measure, taken),
        "samples": taken,
    }
