# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the guest's scenarios again, on another version of Linux or QEMU."""

import contextlib
import io
import unittest
from collections.abc import Iterable

from rdma_uet.suite import scenarios
from rdma_uet.suite.report import Report


def assert_scenarios(test: unittest.TestCase, names: Iterable[str], *options: str) -> None:
    """Each of these steps below guest/ passes, with more options for the launcher."""
    steps = {step.name: step for step in scenarios.steps(*options)}
    for name in names:
        report, shown = Report([]), io.StringIO()
        with contextlib.redirect_stdout(shown):
            steps[f"guest/{name}"].run(report)
        complaints = [
            x for x in shown.getvalue().splitlines() if not x.startswith(("ok ", "skip "))
        ]
        with test.subTest(name):
            test.assertFalse(report.failed, "\n".join(complaints))
