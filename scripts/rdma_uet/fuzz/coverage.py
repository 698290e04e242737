# SPDX-License-Identifier: GPL-2.0-or-later
"""The `coverage` command: which lines of the device the host's tests and the fuzzers run."""

import json
import os
import re
import shlex
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rdma_uet.build import cache, host_tests, meson, qemu, sources, tools
from rdma_uet.fuzz import fuzzer
from rdma_uet.program import CHECKOUT, Error, Parser, say

_DEVICE = "hw/rdma-uet"
_REQUIRED_PERCENT = 90
_FLAVOUR = host_tests.Flavour("coverage", ("-Db_coverage=true", "-Doptimization=g"))
_INPUTS_PER_RUN = 1000
# QEMU builds these only in place of the cable, and of ISA-L.
_NOT_BUILT = ("cable/stubs.c", "core/crc-portable.c")

# For each file, its lines that have code, and whether each has run.
Lines = dict[str, dict[int, bool]]


def main(arguments: list[str]) -> int:
    """Measure, and print a table."""
    parser = Parser(description=f"Measure the line coverage of {_DEVICE}/.")
    parser.add_argument("--lines", action="store_true", help="also name the lines that never ran")
    options = parser.parse_args(arguments)
    with host_tests.tree(qemu.REGULAR, _FLAVOUR) as tree:
        tree.make("Building the tests", tree.out / fuzzer.PROGRAM, *(x.path for x in tree.tests()))
        tree.provide_emulator(_instrumented_emulator(tree))
        for counts in tree.top.rglob("*.gcda"):
            counts.unlink()
        test = [*meson.command(), "test", "--no-rebuild", "--print-errorlogs", f"-j{tools.JOBS}"]
        tools.step("Running the tests", [*test, "-t4"], tree.out, meson.environment())
        tested = _read_counts(tree)
        _replay_fuzzers(tree)
        together = _read_counts(tree)

    _show(tested, together, options.lines)
    if _percent(together) < _REQUIRED_PERCENT:
        raise Error(f"less than {_REQUIRED_PERCENT}% of the lines ran")
    return 0


def _instrumented_emulator(tree: host_tests.Tree) -> Path:
    """Link the usual QEMU with the tests' core, and with the rest of the device compiled again."""
    folder = tree.top / "emulator"
    cache.remove(folder)
    folder.mkdir()
    (folder / "qemu-bundle").symlink_to(qemu.binary().parent / "qemu-bundle")
    with qemu.tree(tree.variant, tree.device) as base:
        base.make("Building qemu", qemu.BINARY)
        database = tools.output(["ninja", "-C", base.build, "-t", "compdb", "-x"])
        commands = {x["output"]: shlex.split(x["command"]) for x in json.loads(database)}
        link = commands[qemu.BINARY]
        ours = {x: folder / Path(x).name for x in link if re.search(r"hw_rdma-uet_.*\.o$", x)}
        core = {x.name.lstrip("._"): x for x in tree.out.glob("tests/librdma-uet-core.a.p/*.o")}
        shared = {x: core[path.name] for x, path in ours.items() if path.name in core}

        def run(command: list[str]) -> None:
            tools.output(["env", f"--chdir={base.build}", *command, "--coverage"])

        def compile_again(name: str) -> None:
            renamed = {name: str(ours[name]), f"{name}.d": f"{ours[name]}.d"}
            run([*(renamed.get(word, word) for word in commands[name]), "-Og", "-Wno-error"])

        say("Instrumenting the device")
        with ThreadPoolExecutor(tools.JOBS) as pool:
            list(pool.map(compile_again, ours.keys() - shared.keys()))
        replaced = ours | shared | {qemu.BINARY: folder / qemu.BINARY}
        run([str(replaced.get(word, word)) for word in link])
    return folder / qemu.BINARY


def _replay_fuzzers(tree: host_tests.Tree) -> None:
    program = tree.out / fuzzer.PROGRAM
    cache.remove(tree.top / "seeds")
    for target in fuzzer.TARGETS:
        inputs = fuzzer.write_seeds(program, target, tree.top / "seeds" / target)
        inputs += fuzzer.corpus(target).iterdir()
        say(f"Replaying {len(inputs)} inputs of {target}")
        for first in range(0, len(inputs), _INPUTS_PER_RUN):
            some = inputs[first : first + _INPUTS_PER_RUN]
            tools.output([program, f"--fuzz-target={target}", *some])


def _read_counts(tree: host_tests.Tree) -> Lines:
    """A header's line has run if it did in any file that includes it."""
    notes = list(tree.top.rglob("*hw_rdma-uet_*.gcno"))
    lines: Lines = defaultdict(dict)
    for report in tools.output(["gcov", "--json-format", "--stdout", *notes]).splitlines():
        for file in json.loads(report)["files"]:
            path = os.path.normpath(file["file"])
            above, found, name = path.rpartition(f"/{_DEVICE}/")
            if found and not above.endswith("/include") and name.endswith((".c", ".h")):
                for line in file["lines"]:
                    ran = lines[name].get(line["line_number"], False)
                    lines[name][line["line_number"]] = ran or line["count"] > 0
    for source in sources.walk(_DEVICE):
        name = str(source.relative_to(CHECKOUT / _DEVICE))
        if source.suffix == ".c" and name not in lines and name not in _NOT_BUILT:
            raise Error(f"{source} was not measured")
    return {name: lines[name] for name in sorted(lines) if lines[name]}


def _percent(lines: Lines) -> float:
    marks = [ran for file in lines.values() for ran in file.values()]
    return 100 * sum(marks) / len(marks)


def _show(tested: Lines, together: Lines, missed: bool) -> None:
    def row(title: str, names: list[str]) -> str:
        count = sum(len(together[name]) for name in names)
        alone, both = (_percent({name: x[name] for name in names}) for x in (tested, together))
        return f"{title:28}{count:6}{alone:8.1f}%{both:13.1f}%"

    print(f"{'File':28}{'Lines':>6}{'Tests':>9}{'With fuzzers':>14}")
    for name, file in together.items():
        numbers = [str(number) for number in sorted(file) if missed and not file[number]]
        print(row(name, [name]), *numbers)
    print(row("Total", list(together)))
