# SPDX-License-Identifier: GPL-2.0-or-later
"""The C tests that run on the host, through `meson test`: plain, and with sanitizers."""

import json
import os
import re
import subprocess
from functools import partial
from typing import Any

from rdma_uet.build import host_tests, meson, qemu, tools
from rdma_uet.build.sources import Snapshot
from rdma_uet.fuzz import fuzzer
from rdma_uet.program import Error
from rdma_uet.suite.report import Report, Step, check

_SUITES = ("unit", "sim", "qtest")
_TAP_RESULT = re.compile(r"(ok|not ok) \d+ /?(\S+)(?:.*# SKIP(.*))?")
_LINES_SHOWN = 80


def steps() -> list[Step]:
    """A step for each suite in each variant."""
    suites = [
        Step(prefix + suite, partial(_run_suite, prefix + suite, suite, variant))
        for prefix, variant in (("", qemu.REGULAR), ("sanitized/", qemu.SANITIZED))
        for suite in _SUITES
    ]
    return [*suites, Step("fuzz", _fuzz), check("graft", _build_grafted_qtests)]


def _fuzz(report: Report) -> None:
    targets = [name for name in fuzzer.TARGETS if report.wants(f"fuzz/{name}")]
    for result in fuzzer.run_briefly(targets):
        report.case(f"fuzz/{result.target}", not result.finding, result.finding)


def _build_grafted_qtests() -> None:
    """Our qtests must also build as part of QEMU's own tree."""
    with qemu.tree(qemu.REGULAR, Snapshot.of(*qemu.DEVICE_SOURCES)) as tree:
        tree.make_qtests()


def _run_suite(step: str, suite: str, variant: qemu.Variant, report: Report) -> None:
    with host_tests.tree(variant) as tree:
        tests = [x for x in tree.tests() if x.suite == suite and report.wants(f"{step}/{x.name}")]
        if not tests:
            raise Error("there is no such test program")
        tree.make(f"Building the {suite} tests", *(test.path for test in tests))
        if suite == "qtest":
            tree.provide_emulator()
        log = tree.out / "meson-logs/testlog.json"
        log.unlink(missing_ok=True)
        command = [*meson.command(), "test", "--no-rebuild", f"-j{tools.JOBS}", f"--suite={suite}"]
        if len(tests) == 1:
            paths = report.chosen_within(f"{step}/{tests[0].name}")
            command += [f"--test-args=-p /{path}" for path in paths]
        command += [test.name for test in tests]
        seeds = {k: v for k, v in os.environ.items() if k.startswith("RDMA_UET_SIM_SEED")}
        done = subprocess.run(
            command, cwd=tree.out, env=meson.environment() | seeds, capture_output=True, check=False
        )
        results = log.read_text().splitlines() if log.exists() else []
        if len(results) != len(tests):
            raise Error(
                "meson test broke off", (done.stdout + done.stderr).decode(errors="replace")
            )
    for result in map(json.loads, results):
        _report_program(f"{step}/{result['name'].split()[-1]}", result, report)


def _report_program(program: str, result: dict[str, Any], report: Report) -> None:
    """Count each case of a program, and the program itself if it failed outside them all."""
    stdout: list[str] = result.get("stdout", "").splitlines()
    stderr: list[str] = result.get("stderr", "").splitlines()
    ending = f"{result['result']}, status {result['returncode']}: {result['command'][0]}"
    detail = "\n".join([*stdout[-10:], *stderr[-_LINES_SHOWN:], ending])
    cases = [match for line in stdout if (match := _TAP_RESULT.match(line))]
    for verdict, name, skipped in (match.groups() for match in cases):
        if skipped is not None:
            report.skip(f"{program}/{name}", skipped.strip())
        else:
            report.case(f"{program}/{name}", verdict == "ok", detail)
    blamed = any(match[1] != "ok" for match in cases)
    if not cases or (result["result"] not in ("OK", "SKIP") and not blamed):
        report.case(program, False, detail)
