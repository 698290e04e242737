# SPDX-License-Identifier: GPL-2.0-or-later
"""The Python tests that run on the host: unittest modules named test_NAME.py below tests/."""

import unittest
from functools import partial
from pathlib import Path
from typing import Any

from rdma_uet.program import CHECKOUT
from rdma_uet.suite.report import Report, Step


def steps(folder: str) -> list[Step]:
    """A step named FOLDER/NAME for each module."""
    modules = sorted((CHECKOUT / "tests" / folder).rglob("test_*.py"), key=lambda x: x.name)
    names = {f"{folder}/{path.stem.removeprefix('test_')}": path for path in modules}
    return [Step(name, partial(_run_module, name, path)) for name, path in names.items()]


def _case_name(step: str, test: unittest.TestCase) -> str:
    return f"{step}/{test.id().split('.')[-1].removeprefix('test_').rstrip(')')}"


class _Result(unittest.TestResult):
    """Passes each test's outcome on as soon as it is known."""

    def __init__(self, step: str, report: Report) -> None:
        super().__init__()
        self._step = step
        self._report = report
        self._skips_before = 0
        self._succeeded = False

    def startTest(self, test: unittest.TestCase) -> None:  # noqa: N802
        super().startTest(test)
        self._skips_before, self._succeeded = len(self.skipped), False

    def addSuccess(self, test: unittest.TestCase) -> None:  # noqa: N802
        self._succeeded = True

    def stopTest(self, test: unittest.TestCase) -> None:  # noqa: N802
        """Report the test, and blame it for every problem since the last one."""
        super().stopTest(test)
        name, skipped = _case_name(self._step, test), self.skipped[self._skips_before :]
        problems: list[tuple[Any, str]] = self.errors + self.failures
        if skipped and not problems:
            self._report.skip(name, skipped[0][1])
        else:
            # A test that a signal has interrupted has no problem, but has not succeeded either.
            detail = "".join(f"{x}\n{trace}" for x, trace in problems) or "the test ended early"
            self._report.case(name, self._succeeded and not problems, detail)
        del self.skipped[self._skips_before :], self.errors[:], self.failures[:]


def _flatten(suite: unittest.TestSuite) -> list[unittest.TestCase]:
    return [
        x
        for item in suite
        for x in ([item] if isinstance(item, unittest.TestCase) else _flatten(item))
    ]


def _run_module(step: str, path: Path, report: Report) -> None:
    found = _flatten(unittest.TestLoader().discover(str(path.parent), pattern=path.name))
    result = _Result(step, report)
    unittest.TestSuite(x for x in found if report.wants(_case_name(step, x))).run(result)
    # The set-up of a class or module can skip or fail outside any test.
    for _, reason in result.skipped:
        report.skip(step, reason)
    if result.errors or not found:
        report.case(step, False, "".join(trace for _, trace in result.errors) or "no tests")
