# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own test suite, without its vendors' tests.

The suite skips whatever a device lacks, so rdma-core-passes.txt lists the tests that must
pass, and a connectx3 has a list of its own. Every other test must be skipped. The full run holds
five runs to that list, since the suite picks many of its values at random. The lists are for one
release of rdma-core. In any other, each test must pass or be skipped, and enough must pass.
"""

# fabric short: --nodes 1 --timeout 1800
# fabric full: --nodes 1 --timeout 3600

import functools
import gc
import gzip
import importlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

from scenario import SkipError, check

INSTALLED = Path("/usr/share/doc/rdma-core/tests")
VENDORS = ("mlx5", "efa", "cuda")
ON_CONNECTX3 = os.environ["FABRIC_DEV"].startswith("mlx4")
PASSES = Path("connectx3" if ON_CONNECTX3 else "compatibility", "rdma-core-passes.txt")
HUGE_PAGES = 8
FULL_RUNS = 5
LISTED_RELEASE = "56"
FEWEST_PASSES = 60 if ON_CONNECTX3 else 100


def unpack(target: Path) -> None:
    """Make an importable package of the suite, of which Debian compresses the larger files."""
    target.mkdir()
    for source in INSTALLED.glob("*.py*"):
        if not source.name.startswith(tuple(f"test_{vendor}" for vendor in VENDORS)):
            data = source.read_bytes()
            plain = gzip.decompress(data) if source.suffix == ".gz" else data
            (target / source.name.removesuffix(".gz")).write_bytes(plain)


def load(package: Path) -> dict[str, unittest.TestCase]:
    """The suite's tests, aimed at the fabric's device, by MODULE/CLASS/METHOD."""
    sys.path[:0] = [str(package.parent), str(package)]
    sys.argv[1:] = ["--dev", os.environ["FABRIC_DEV"], "--gid", os.environ["FABRIC_GID"]]
    importlib.import_module("args_parser").parser.parse_args()
    pending: list[unittest.TestSuite | unittest.TestCase] = [
        unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module(package.name))
    ]
    tests = {}
    for item in pending:
        if isinstance(item, unittest.TestSuite):
            pending.extend(item)
        else:
            tests["/".join(item.id().split(".")[1:])] = item
    return tests


def attempt(test: unittest.TestCase | None) -> str | None:
    """Run a test, which must not fail. If it is skipped, return the reason."""
    assert test, "the suite has no such test"
    # Were an earlier test's objects freed during this one, that could change errno under pyverbs.
    gc.collect()
    result = unittest.TestResult()
    test.run(result)
    assert result.wasSuccessful(), "".join(text for _, text in result.errors + result.failures)
    return result.skipped[0][1] if result.skipped else None


def expect(test: unittest.TestCase | None, to_pass: bool) -> None:
    """Run a test, which must pass or else be skipped."""
    reason = attempt(test)
    if to_pass:
        assert reason is None, f"skipped: {reason}"
    else:
        assert reason is not None, "it passes now: add it to the list"
        raise SkipError(reason)


def run_unlisted(prefix: str, tests: dict[str, unittest.TestCase]) -> None:
    """Run the tests of a release for which there is no list."""
    passed = []

    def run(name: str) -> None:
        if (reason := attempt(tests.pop(name))) is not None:
            raise SkipError(reason)
        passed.append(name)

    def enough_pass() -> None:
        assert len(passed) >= FEWEST_PASSES, f"only {len(passed)} tests passed"

    for name in sorted(tests):
        check(prefix + name, functools.partial(run, name))
    check(f"{prefix}enough-pass", enough_pass)


def installed_release() -> str:
    """rdma-core's major version, from a name like libibverbs.so.1.14.56.1."""
    return Path("/usr/lib/x86_64-linux-gnu/libibverbs.so.1").resolve().name.split(".")[4]


def run_suite(prefix: str = "") -> None:
    """Run each test as a case."""
    warnings.simplefilter("ignore")
    # The suite hands a running test to its children, and Python 3.14 would try to pickle that.
    multiprocessing.set_start_method("fork")
    Path("/proc/sys/vm/nr_hugepages").write_text(str(HUGE_PAGES))
    package = Path(tempfile.mkdtemp(), "tests")
    unpack(package)
    tests = load(package)
    gc.freeze()  # This keeps each collection short.
    if installed_release() != LISTED_RELEASE:
        run_unlisted(prefix, tests)
        return

    lines = PASSES.read_text().splitlines()
    passes = [line for line in lines if not line.startswith("#")]
    for name in passes:
        check(prefix + name, functools.partial(expect, tests.pop(name, None), to_pass=True))
    for name in sorted(tests):
        check(f"{prefix}skipped/{name}", functools.partial(expect, tests.pop(name), to_pass=False))


def run_in_child(prefix: str) -> None:
    """Run the suite in a new process, which must reach its end too."""
    command = [sys.executable, __file__, prefix]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        finished = False
        for line in child.stdout:
            if line == b"# done testing\n":
                finished = True
            else:
                os.write(sys.stdout.fileno(), line)
    assert finished and not child.returncode, f"{prefix} ended early, status {child.returncode}"


if os.environ["SCENARIO_FULL"] and not sys.argv[1:]:
    for number in range(1, FULL_RUNS + 1):
        run_in_child(f"run-{number}/")
else:
    run_suite(*sys.argv[1:])
