# SPDX-License-Identifier: GPL-2.0-or-later
"""The `fuzz` command."""

from pathlib import Path

from rdma_uet.fuzz import fuzzer
from rdma_uet.program import Parser, UsageError, say


def main(arguments: list[str]) -> int:
    """Fuzz each target in turn. The status is 1 if any had a finding."""
    parser = Parser(description="Fuzz the device, going on from the corpus of earlier runs.")
    parser.add_argument(
        "targets", nargs="*", metavar="TARGET", help=f"{', '.join(fuzzer.TARGETS)} (default: all)"
    )
    parser.add_argument(
        "--seconds", type=int, default=60, metavar="N", help="for each target (default: 60)"
    )
    parser.add_argument(
        "--replay", type=Path, metavar="FILE", help="only give this input to one target"
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.targets if name not in fuzzer.TARGETS]:
        raise UsageError(f"unknown target {unknown[0]!r}; choose from {', '.join(fuzzer.TARGETS)}")
    if options.seconds < 1:
        raise UsageError("--seconds must be at least 1")
    if options.replay and (len(options.targets) != 1 or not options.replay.is_file()):
        raise UsageError("--replay needs a file, and one target")

    failed = False
    with fuzzer.built() as program:
        for target in dict.fromkeys(options.targets or fuzzer.TARGETS):
            if options.replay:
                result = program.run(target, [str(options.replay.resolve())])
                print(result.finding or f"{target}: no finding")
            else:
                say(f"Fuzzing {target} for {options.seconds} s")
                limit = [f"-max_total_time={options.seconds}", "-entropic_scale_per_exec_time=1"]
                result = program.explore(target, limit, fuzzer.corpus(target))
                _show(result)
            failed |= bool(result.finding)
    return int(failed)


def _show(result: fuzzer.Result) -> None:
    if result.finding:
        print(result.finding)
    print(
        f"{result.target}: {result.executions} executions in {result.cpu_seconds:.0f} s of CPU, "
        f"{result.edges} edges, {'a finding' if result.finding else 'no finding'}",
        flush=True,
    )
