# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds and runs the libFuzzer targets of tests/fuzz."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rdma_uet.build import cache, host, host_tests, qemu, tools

TARGETS = (
    *("commands", "descriptors", "roce", "uet", "steering", "migration"),
    *(f"connectx3-{name}" for name in ("commands", "icm", "descriptors", "migration")),
)
PROGRAM = "tests/fuzz/rdma-uet-fuzz"

_LLVM = "19"
_FLAVOUR = host_tests.Flavour(
    "fuzzers", ("-Doptimization=1", "-Dc_args=-Wno-unknown-warning-option"), f"clang-{_LLVM}"
)
# The timeout is by the wall clock, so it allows for a host that is starved.
_LIMITS = ("-max_len=8192", "-timeout=300", "-malloc_limit_mb=64", "-print_funcs=0")
# Compared values include addresses, which differ from run to run.
_BRIEF = ("-seed=1", "-runs=3000", "-use_cmp=0", "-reload=0")
_LINES_SHOWN = 60


@dataclass(frozen=True)
class Result:
    """One run of one target. `finding` is empty if all went well."""

    target: str
    executions: int
    cpu_seconds: float
    edges: int
    finding: str


def corpus(target: str) -> Path:
    """Where long runs keep the inputs that reached something new."""
    return _folder("corpus", target)


def _folder(*names: str) -> Path:
    folder = cache.root().joinpath("fuzz", *names)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_seeds(program: Path, target: str, folder: Path) -> list[Path]:
    """Have a build of the program record valid traffic."""
    folder.mkdir(parents=True)
    tools.output([program, f"--fuzz-target={target}", f"--write-seeds={folder}"], _environment())
    return sorted(folder.iterdir())


def _environment() -> dict[str, str]:
    # This quarantine still holds all that one input frees.
    return tools.environment(
        G_SLICE="always-malloc",
        ASAN_OPTIONS="quarantine_size_mb=4:malloc_context_size=8",
        UBSAN_OPTIONS="print_stacktrace=1",
    )


@dataclass(frozen=True)
class Fuzzer:
    """A private copy of the program, so that a long run holds no lock."""

    folder: Path

    @property
    def program(self) -> Path:
        """The libFuzzer program."""
        return self.folder / Path(PROGRAM).name

    def explore(self, target: str, options: Sequence[str], kept: Path) -> Result:
        """Fuzz from the seeds and from `kept`, and add to the latter."""
        seeds = write_seeds(self.program, target, self.folder / "seeds" / target)
        findings = f"-artifact_prefix={_folder('findings')}/{target}-"
        listed = f"-seed_inputs={','.join(map(str, seeds))}"
        return self.run(target, [*options, findings, listed, str(kept)])

    def run(self, target: str, arguments: Sequence[str]) -> Result:
        """Run libFuzzer, with a log in the cache."""
        log = _folder("logs") / f"{target}.log"
        command = [str(self.program), f"--fuzz-target={target}", *_LIMITS, *arguments]
        command.append("-print_final_stats=1")
        with log.open("wb") as file:
            process = subprocess.Popen(command, env=_environment(), stdout=file, stderr=file)
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            process.kill()
            process.wait()
        text = log.read_text(errors="replace")
        return Result(
            target,
            _last_number(r"number_of_executed_units: (\d+)", text),
            usage.ru_utime + usage.ru_stime,
            _last_number(r" cov: (\d+)", text),
            _diagnosis(text, log) if status else "",
        )


def _last_number(pattern: str, text: str) -> int:
    return int([0, *re.findall(pattern, text)][-1])


def _diagnosis(text: str, log: Path) -> str:
    lines = [x[:200] for x in text.splitlines() if not re.match(r"#\d|INFO:|stat::|\s*0x\w+:", x)]
    saved = re.findall(r"Test unit written to .*", text)
    return "\n".join([*lines[:_LINES_SHOWN], *saved, f"The full log is {log}"])


@contextmanager
def built() -> Iterator[Fuzzer]:
    """Compile our own files with clang, and link them with the usual QEMU's libraries."""
    # llvm has the symbolizer, which puts names into the sanitizers' reports.
    host.require(f"clang-{_LLVM}", f"libclang-rt-{_LLVM}-dev", f"llvm-{_LLVM}")
    with tempfile.TemporaryDirectory(dir=_folder()) as folder:
        with host_tests.tree(qemu.REGULAR, _FLAVOUR) as tree:
            tree.make("Building the fuzzers", tree.out / PROGRAM)
            shutil.copy(tree.out / PROGRAM, folder)
        yield Fuzzer(Path(folder))


def run_briefly(targets: Sequence[str]) -> list[Result]:
    """A short run of each target from its seeds alone, which is the same every time."""
    with built() as fuzzer, ThreadPoolExecutor(tools.JOBS) as pool:

        def one(target: str) -> Result:
            (fuzzer.folder / target).mkdir()
            return fuzzer.explore(target, _BRIEF, fuzzer.folder / target)

        return list(pool.map(one, targets))
